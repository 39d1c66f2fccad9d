import json
from itertools import combinations, permutations
from pathlib import Path

import networkx as nx
import pytest
import torch
from huggingface_hub import try_to_load_from_cache
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import save_tiny_model

import propter
from propter import Example, InputError, recipes
from propter.data.files import write_examples
from propter.example import expand_paraphrases
from propter.models import list_bundled_models
from propter.models.seq2seq import Seq2Seq, Seq2SeqConfig
from propter.models.span_pair import calibration, imputation
from propter.models.span_pair.classifier import SpanPairClassifier, SpanPairConfig
from propter.models.span_pair.imputation import UNKNOWN
from propter.tasks import plans, preconditions
from propter.training.recipe_loader import read_recipe

RECIPES = {name: read_recipe(path) for name, path in recipes.list_recipes().items()}
TRANSFER_RECIPES = [name for name, recipe in RECIPES.items() if recipe.model.kind in ("spans", "seq2seq")]
PROCEDURES = propter.generate("procedures", count=24, settings={"steps": 4})


def generate_event_examples(nouns):
    """What follows "because" is a precondition of what comes before it."""
    for effect, cause in permutations(nouns.split(), 2):
        sentence = f"the {effect} because the {cause}"
        yield preconditions.build_example(sentence, (4, 5), (1, 2), True, {})
        yield preconditions.build_example(sentence, (1, 2), (4, 5), False, {})


def compute_log_loss(run, path):
    rows = propter.predict(run, path)
    likelihoods = torch.tensor([row["p_yes"] if row["label"] == "Yes" else 1 - row["p_yes"] for row in rows])
    return -likelihoods.log().mean().item()


@pytest.fixture(scope="module")
def t5(tmp_path_factory):
    return save_tiny_model("t5", tmp_path_factory.mktemp("t5"))


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return save_tiny_model("bert", tmp_path_factory.mktemp("bert"))


@pytest.fixture
def data():
    for split, nouns in [("train", "rice wax clay"), ("validation", "lid paint"), ("test", "beans cream")]:
        propter.generate(
            "procedures", count=12, settings={"steps": 3}, split=split, output=f"plans/{split}.jsonl"
        )
        write_examples(generate_event_examples(nouns), Path(f"preconditions/{split}.jsonl"))
    return {"plans": "plans", "preconditions": "preconditions", "procedures": "plans", "everyday": "plans"}


@pytest.mark.parametrize("name", TRANSFER_RECIPES)
def test_transfer_recipe_trains_and_evaluates(name, t5, data):
    recipe = RECIPES[name]
    data = {source: data[source] for source in recipe.sources}
    settings = {"pretrained": t5, "epochs": 1, "precision": "fp32"}
    run = propter.train(name, data=data, settings=settings)
    assert [epoch["stage"] for epoch in run.metrics["epochs"]] == list(range(1, len(recipe.stages) + 1))
    row_counts = {"plans.test": 24, "everyday.test": 24, "preconditions.test": 4}  # plans have 2 paraphrases
    expected = [row_counts[suite] for suite in recipe.suites]
    assert [result.rows for result in run.evaluation.results] == expected
    assert len(propter.predict(run, "plans/test.jsonl")) == 12


@pytest.mark.parametrize(("encoder", "lora_rank"), [("t5", 0), ("t5", 2), ("bert", 2)])
def test_spans_fits_training_set_and_saves_validated_weights(request, encoder, lora_rank, data):
    settings = {"pretrained": request.getfixturevalue(encoder), "lora_rank": lora_rank, "precision": "fp32"}
    run = propter.train(
        "preconditions",
        data="preconditions",
        settings=settings | {"epochs": 40, "lr": 0.01, "dropout": 0, "warmup_steps": 0, "calibrated": False},
    )
    assert propter.evaluate(run, "preconditions/train.jsonl").results[0].scores.accuracy == 1
    loss = compute_log_loss(run, "preconditions/validation.jsonl")
    assert loss == pytest.approx(run.metrics["epochs"][-1]["validation"]["loss"], abs=1e-6)
    saved_names = [name for name in propter.load(run).trainable_state_dict() if name.startswith("backbone")]
    assert saved_names
    assert all(("lora" in name) == bool(lora_rank) for name in saved_names)


def test_calibration_recovers_scale_and_shift():
    torch.manual_seed(0)
    expected = 2 * torch.randn(20_000)
    logits = 3 * expected + 2
    fitted = calibration.fit_calibration(logits, expected.sigmoid().bernoulli())
    torch.testing.assert_close(calibration.apply_calibration(logits, fitted), expected, atol=0.1, rtol=0.05)


def test_calibration_lowers_validation_loss(t5, data):
    settings = {"pretrained": t5, "epochs": 1, "precision": "fp32"}
    run = propter.train("plans", data="plans", settings=settings, evaluate=False)
    loss = compute_log_loss(run, "plans/validation.jsonl")
    assert loss < run.metrics["epochs"][-1]["validation"]["loss"] - 0.01


def test_seq2seq_fits_training_set(t5):
    examples = [
        Example(example.premise, example.hypothesis, "after" in example.hypothesis)
        for example in expand_paraphrases(PROCEDURES)
    ]
    write_examples(examples, Path("train.jsonl"))
    settings = {
        "pretrained": t5,
        "lr": 0.02,
        "epochs": 60,
        "patience": None,
        "instruction": "none",
        "precision": "fp32",
    }
    run = propter.train("seq2seq-base-plans", data="train.jsonl", settings=settings)
    assert propter.evaluate(run, examples).results[0].scores.accuracy == 1


def test_seq2seq_probability_matches_t5_first_token_loss(t5):
    model = Seq2Seq(Seq2SeqConfig(t5)).eval()
    for example, p_yes in zip(PROCEDURES, model.predict(PROCEDURES), strict=True):
        ids = torch.tensor([model.encode(example)])
        yes_loss = model.backbone(ids, labels=torch.tensor([[model.yes_id]])).loss
        no_loss = model.backbone(ids, labels=torch.tensor([[model.no_id]])).loss
        assert p_yes == pytest.approx((no_loss - yes_loss).sigmoid().item(), abs=1e-5)


def test_seq2seq_instruction_changes_only_the_prefix(t5):
    models = [Seq2Seq(Seq2SeqConfig(t5, instruction=name)) for name in ("standard", "alternate", "none")]
    standard, alternate, question_ids = (model.encode(PROCEDURES[0]) for model in models)
    assert standard != alternate
    assert standard[-len(question_ids) :] == alternate[-len(question_ids) :] == question_ids != standard


@pytest.mark.parametrize("seed", range(5))
def test_spans_satisfies_plan_axioms_with_random_weights(t5, seed):
    model = SpanPairClassifier(SpanPairConfig(t5))
    torch.manual_seed(seed)
    torch.nn.init.normal_(model.head.readout.weight)
    plan = propter.generate("procedures", count=1, seed=seed, settings={"steps": 9})[0].premise
    pairs = list(permutations(range(9), 2))
    p_yes = model.predict(expand_paraphrases(plans.build_example(plan, *pair, None, {}) for pair in pairs))
    assert p_yes[::2] == p_yes[1::2]
    p = dict(zip(pairs, p_yes[::2], strict=True))
    assert all(p[later, earlier] < 1e-6 for earlier, later in combinations(range(9), 2))
    assert all(p[a, c] >= min(p[a, b], p[b, c]) for a, b, c in combinations(range(9), 3))


def test_spans_encodes_a_text_once_and_matches_single_predictions(bert):
    model = SpanPairClassifier(SpanPairConfig(bert))
    sentence = "the rice because the wax because the clay"
    examples = [
        *PROCEDURES,
        *(
            preconditions.build_example(sentence, (a, a + 1), (b, b + 1), None, {})
            for a, b in [(1, 4), (7, 4)]
        ),
    ]
    encoder_outputs = []
    model.backbone.register_forward_hook(
        lambda _, __, output: encoder_outputs.extend(output.last_hidden_state)
    )
    batched = model.predict(examples)
    assert len(encoder_outputs) == len({example.premise for example in examples})
    assert batched == pytest.approx([model.predict([example])[0] for example in examples], abs=1e-5)


@pytest.mark.parametrize("encoder", ["t5", "bert"])
def test_long_plan_is_fully_encoded_or_rejected(request, encoder):
    def build_last_pair(last_step, steps=150):
        plan = plans.format_plan(["Wash the rice."] * (steps - 1) + [last_step])
        return [plans.build_example(plan, steps - 2, steps - 1, None, {})]

    model = SpanPairClassifier(SpanPairConfig(request.getfixturevalue(encoder)))
    assert model.predict(build_last_pair("Dry the rice.")) != model.predict(build_last_pair("Dry the clay."))
    with pytest.raises(InputError, match=r"9,008 tokens long, and .* reads at most 8,192"):
        model.predict(build_last_pair("Dry it. " * 3000, steps=2))


def test_unsupported_backbone_or_task_is_rejected(t5, bert):
    with pytest.raises(InputError, match="needs an encoder-decoder"):
        Seq2Seq(Seq2SeqConfig(bert))
    with pytest.raises(InputError, match="cannot load the pretrained model"):
        SpanPairClassifier(SpanPairConfig(str(Path.cwd())))
    with pytest.raises(InputError, match="answers questions about plans and preconditions"):
        SpanPairClassifier(SpanPairConfig(t5)).predict(propter.generate("ts2", count=1))


@given(st.sets(st.sampled_from(list(combinations(range(7), 2)))), st.randoms())
def test_imputed_labels_and_direct_edges_match_networkx(edges, random):
    true_labels = torch.full((7, 7), UNKNOWN).tril()
    closure = nx.transitive_closure(nx.DiGraph(edges))
    for edge in closure.edges:
        true_labels[edge] = 1
    observed = true_labels.where(
        torch.tensor([[random.random() < 0.6 for _ in range(7)] for _ in range(7)]), UNKNOWN
    )
    imputed = imputation.impute_labels(observed, missing_is_positive=False)
    assert ((imputed == true_labels) | ((imputed == UNKNOWN) & (observed == UNKNOWN))).all()
    direct_edges = imputation.find_direct_edges(true_labels).nonzero().tolist()
    assert set(map(tuple, direct_edges)) == set(nx.transitive_reduction(closure).edges)


def test_imputation_adds_positives_and_negatives():
    plan = torch.full((4, 4), UNKNOWN)
    plan[0, 1] = plan[1, 2] = 1
    plan[0, 3] = 0
    imputed = imputation.impute_labels(plan, missing_is_positive=False)
    assert imputed.triu(1).tolist()[:3] == [[0, 1, 1, 0], [0, 0, 1, 0], [0, 0, 0, 0]]


def test_bundled_model_finds_parallel_branches():
    revision = json.loads((list_bundled_models()["plans"] / "model.json").read_text())["revision"]
    if not try_to_load_from_cache("google/flan-t5-base", "model.safetensors", revision=revision):
        pytest.skip("google/flan-t5-base is not in the Hugging Face cache")
    model = propter.load("plans")
    steps = ["Boil the pasta.", "Drain the pasta.", "Grate the cheese.", "Stir the cheese into the pasta."]
    questions = [
        plans.build_example(plans.format_plan(steps), *pair, None, {}) for pair in combinations(range(4), 2)
    ]
    assert [p_yes > 0.5 for p_yes in model.predict(questions)] == [True, False, True, False, True, True]
