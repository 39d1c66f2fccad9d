import random
import re
from itertools import permutations

import networkx as nx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import propter
from propter import Example
from propter.models.recurrent_gnn import RecurrentGNN, RecurrentGNNConfig

BUNDLED_MODEL = propter.load("transitivity")

suites = st.sampled_from(["flipped-12", "branching-2-10", "chain-30"])
seeds = st.integers(0, 10**6)


def build_untrained_model(**settings):
    torch.manual_seed(0)
    return RecurrentGNN(RecurrentGNNConfig(**settings), BUNDLED_MODEL.keywords)


def rename_and_shuffle(example, seed):
    rng, new_names = random.Random(seed), {}

    def rename_match(match):
        if match[0] in ("causes", "cause", "Does"):
            return match[0]
        return new_names.setdefault(match[0], f"größe {rng.random()}")

    sentences = [
        re.sub(r"\w+", rename_match, sentence) for sentence in re.findall(r"\w[^.]+\.", example.premise)
    ]
    rng.shuffle(sentences)
    return Example(" ".join(sentences), re.sub(r"\w+", rename_match, example.hypothesis))


@pytest.mark.parametrize("model", [BUNDLED_MODEL, build_untrained_model()], ids=["bundled", "untrained"])
@given(suites, seeds)
def test_predictions_are_invariant_to_names_and_sentence_order(model, suite, seed):
    examples = propter.generate(suite, count=2, seed=seed)
    transformed = [rename_and_shuffle(example, seed) for example in examples]
    assert model.predict(transformed) == pytest.approx(model.predict(examples), abs=1e-4)


def test_batched_and_single_predictions_agree():
    examples = [*propter.generate("chain-40", count=4), *propter.generate("ts2", count=8)]
    expected = [BUNDLED_MODEL.predict([example])[0] for example in examples]
    assert BUNDLED_MODEL.predict(examples) == pytest.approx(expected, abs=1e-4)


def test_predictions_depend_on_weights_and_not_on_labels():
    examples = propter.generate("flipped-9", count=200)
    mislabeled = [Example(example.premise, example.hypothesis, not example.label) for example in examples]
    assert BUNDLED_MODEL.predict(mislabeled) == BUNDLED_MODEL.predict(examples)
    assert propter.evaluate(build_untrained_model(), examples).results[0].scores.accuracy < 0.7


# The untrained model's logits span less than 0.1.
@pytest.mark.parametrize(
    ("model", "atol"), [(BUNDLED_MODEL, 0.1), (build_untrained_model(), 1e-3)], ids=["bundled", "untrained"]
)
def test_sparse_updates_equal_dense_updates(model, atol):
    batch = [model.encode(example) for example in propter.generate("dag-50", count=10)]
    graphs = model.batch_graphs(batch)
    state = graphs.features.new_zeros(len(graphs.node_types), 2 * model.config.width)
    with torch.no_grad():
        for layer, gates, groups in model.get_layers(graphs) * 100:
            state = layer(
                state, gates, graphs.node_types, groups.ids, len(groups.sizes), model.config.threshold
            )
        expected = model.readout(*graphs.get_readout_inputs(state))
        torch.testing.assert_close(model.compute_logits(batch), expected, atol=atol, rtol=0)


@given(st.lists(st.tuples(*[st.sampled_from("abcdefg")] * 2), min_size=1, max_size=12))
def test_bundled_model_computes_reachability_in_cyclic_graphs(edges):
    graph = nx.DiGraph(edges)
    premise = " ".join(f"{cause} causes {effect}." for cause, effect in edges)
    pairs = list(permutations(graph, 2))
    p_yes = BUNDLED_MODEL.predict(
        [Example(premise, f"Does {cause} cause {effect}?") for cause, effect in pairs]
    )
    assert [probability > 0.5 for probability in p_yes] == [nx.has_path(graph, *pair) for pair in pairs]


def test_bundled_model_generalizes_to_larger_graphs():
    data = [propter.generate(name, count=60, seed=99) for name in ["flipped-15", "dag-100", "chain-300"]]
    assert [result.scores.accuracy for result in propter.evaluate(BUNDLED_MODEL, *data).results] == [1, 1, 1]


def test_bundled_model_passes_every_published_file(published):
    results = propter.evaluate(BUNDLED_MODEL, published).results
    assert len(results) == 34
    assert min(result.solver_scores.accuracy for result in results) >= 0.99
