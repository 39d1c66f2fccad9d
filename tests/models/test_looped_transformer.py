import json
from pathlib import Path

import pytest
import torch

import propter
from propter import Example, InputError
from propter.models.looped_transformer import sparse_attention
from propter.models.looped_transformer.hyperparameters import LoopedTransformerConfig
from propter.models.looped_transformer.tokenizer import MAX_TOKENS, Tokenizer
from propter.models.looped_transformer.transformer import LoopedTransformer
from propter.tasks.grammar import Grammar

ABLATIONS = [
    {},
    {"identity_bias": False},
    {"distance_bias": False},
    {"looped": False},
    {"tokens": "characters"},
]
TINY = {"width": 8, "max_steps": 3, "iterations": 2, "max_iterations": 3, "suites": []}


def build_model(examples, **settings):
    """Large gate weights close some gates and leave others partly open."""
    torch.manual_seed(0)
    model = LoopedTransformer.from_examples(LoopedTransformerConfig(width=16, **settings), examples)
    torch.nn.init.normal_(model.encoder.gate_proj.weight, std=0.7)
    return model.eval()


def compute_accuracy(model, examples):
    return propter.evaluate(model, examples).results[0].scores.accuracy


def split_words(premise, hypothesis="Why?"):
    return " ".join(token.text for token in Tokenizer([]).tokenize(Example(premise, hypothesis)))


@pytest.mark.parametrize(
    ("premise", "expected"),
    [
        ("PM2.5 harms Crohn's patients.", "PM2.5 harms Crohn's patients ."),
        ("a causes b\nb causes c", "a causes b . b causes c ."),
        ('"heavy rain" -> floods.', "heavy rain - > floods ."),
        ("Smoking causes tar. Tar causes cancer.", "Smoking causes tar . tar causes cancer ."),
        ("x causes Tar. Tar causes tar.", "x causes Tar . Tar causes tar ."),
        ("x causes ab. Ab causes y.", "x causes ab . Ab causes y ."),
    ],
)
def test_tokenizer_splits_words_and_undoes_sentence_case(premise, expected):
    assert split_words(premise) == f"{expected} Why ?"


def test_vocabulary_has_only_frequent_training_words():
    model = build_model(propter.generate("transitivity", count=4_000))
    assert model.tokenizer.vocabulary == [".", "?", "cause", "causes", "does"]


def test_encoding_depends_only_on_which_unknown_words_are_equal():
    model = build_model(propter.generate("transitivity", count=4_000))
    first, renamed, other = (
        model.encode(Example(f"{x} causes {y}.", f"Does {x} cause {z}?")).tolist()
        for x, y, z in [("ab", "cd", "cd"), ("rain", "mud", "mud"), ("ab", "cd", "ef")]
    )
    assert first == renamed != other


@pytest.mark.parametrize("settings", ABLATIONS, ids=str)
@torch.no_grad()
def test_sparse_states_equal_dense_states(settings):
    examples = propter.generate("prose", count=12)
    model = build_model(examples, iterations=5, max_iterations=5, tolerance=1e-9, **settings)
    context = model.compute_context([model.encode(example) for example in examples])
    dense_states = model.encoder.record_iterations(context)[0][-1]
    sparse_states, _ = model.encoder.run_to_convergence(context)
    torch.testing.assert_close(sparse_states[context.mask], dense_states[context.mask], atol=1e-4, rtol=0)


@pytest.mark.parametrize("mask_punctuation", [False, True])
def test_periods_attend_to_each_other_unless_masked(mask_punctuation):
    example = Example("a causes b. b causes c.", "Does a cause c?")
    model = build_model(propter.generate("transitivity", count=400), mask_punctuation=mask_punctuation)
    identity_bias = model.compute_context([model.encode(example)]).compute_dense_biases()[1]
    assert identity_bias[0, 3, 7].isinf() == mask_punctuation


def test_prediction_does_not_depend_on_the_batch():
    examples = propter.generate("prose", count=12)
    model = build_model(examples, max_iterations=6)
    assert model.predict(examples) == pytest.approx([model.predict([row])[0] for row in examples], abs=1e-3)


@torch.no_grad()
def test_bundled_model_gives_the_dense_answers_from_a_sparse_pattern():
    model, examples = propter.load("transformer"), propter.generate("twin-chain-30", count=4)
    context = model.compute_context([model.encode(example) for example in examples])
    hidden, biases = context.inputs, context.compute_dense_biases()
    for iteration in range(40):
        hidden = model.encoder(hidden, context.inputs, biases, iteration)
    assert model.predict(examples) == pytest.approx(model.classify(hidden).sigmoid().tolist(), abs=0.05)
    assert all(bias.isfinite().float().mean() < 0.05 for bias in biases)


@pytest.mark.parametrize("suite", ["twin-chain-100", "dag-100", "branching-2-12"])
@pytest.mark.parametrize("name", ["transformer", "transformer-causal"])
def test_bundled_model_solves_large_transitivity_suites(name, suite):
    assert compute_accuracy(name, propter.generate(suite, count=20, split="validation")) == 1


@pytest.mark.parametrize(
    "suite", ["dseparation-50", "relevance-50", "backdoor-50", "twin-phrases-25", "prose-12"]
)
def test_bundled_causal_model_solves_every_task(suite):
    assert (
        compute_accuracy("transformer-causal", propter.generate(suite, count=60, split="validation")) > 0.95
    )


def test_bundled_model_is_not_misled_by_a_cycle_through_the_target():
    premise = "ab causes cd. cd causes ef. ef causes ab. ef causes gh. ij causes gh."
    examples = [Example(premise, f"Does {source} cause ab?") for source in ("ij", "cd")]
    assert [p_yes > 0.5 for p_yes in propter.load("transformer").predict(examples)] == [False, True]


def test_training_and_prediction_need_no_parser(monkeypatch, write):
    def fail(*_):
        raise AssertionError("a task parser was called")

    rows = [
        (f"{cause} feeds into {effect}.", f"So is {target} downstream of {source}?", label)
        for cause, effect in ((f"x{index}", f"y{index}") for index in range(300))
        for source, target, label in [(cause, effect, "Yes"), (effect, cause, "No")]
    ]
    monkeypatch.setattr(Grammar, "parse_premise", fail)
    monkeypatch.setattr(Grammar, "parse_question", fail)
    settings = {"width": 16, "max_steps": 120, "iterations": 3, "max_detached_iterations": 1, "suites": []}
    run = propter.train("transformer", data=write("rows.jsonl", rows[:500]), settings=settings)
    assert compute_accuracy(run, write("unseen.jsonl", rows[500:])) == 1
    generated_run = propter.train("transformer", settings=TINY | {"count": 100})
    assert len(propter.load(generated_run).predict(propter.generate("flipped-7", count=4))) == 4


def test_hints_change_the_loss_only_where_they_are_weighted():
    with_hints = propter.generate("prose", count=8, settings={"hints": True})
    without_hints = propter.generate("prose", count=8)

    def compute_loss(examples, hint_weight):
        model = build_model(examples, hint_weight=hint_weight).train()
        batch = [item for group in model.encode_training_set(examples) for item in group]
        return model(*zip(*batch, strict=True)).item()

    assert compute_loss(with_hints, 0) == compute_loss(without_hints, 0)
    assert compute_loss(with_hints, 1) > compute_loss(without_hints, 1)


def test_iteration_limit_is_reported(cli):
    directory = Path("limited")
    directory.mkdir()
    for path in propter.models.resolve_model_directory("transformer").iterdir():
        (directory / path.name).write_bytes(path.read_bytes())
    manifest = json.loads((directory / "model.json").read_text())
    manifest["config"]["max_iterations"] = 10
    (directory / "model.json").write_text(json.dumps(manifest))
    propter.generate("twin-chain-25", count=4, output="rows.jsonl")

    assert (
        "had not converged at the iteration limit for 4 examples"
        in cli("predict", directory, "rows.jsonl").err
    )
    assert "NOT CONVERGED" in cli("evaluate", directory, "rows.jsonl").out
    assert propter.evaluate("transformer", "rows.jsonl").to_dict()["unconverged"] == 0


@pytest.mark.parametrize(
    ("example", "message"),
    [
        (Example(" ", "Does a cause b?"), "the premise is empty"),
        (Example("a causes b.", ""), "the question is empty"),
        (Example("a causes b. " * MAX_TOKENS, "Does a cause b?"), "more than 100,000 tokens"),
    ],
    ids=["empty premise", "empty question", "too long"],
)
def test_unusable_text_is_refused(example, message):
    with pytest.raises(InputError, match=message):
        propter.load("transformer").predict([example])


def test_dense_pattern_is_split_across_batches_and_then_refused(monkeypatch):
    examples = propter.generate("flipped-7", count=4)
    model = build_model(examples, distance_bias=False, max_iterations=3)
    expected = model.predict(examples)
    monkeypatch.setattr(sparse_attention, "MAX_PAIRS", 1_000)
    assert model.predict(examples) == pytest.approx(expected, abs=1e-3)
    monkeypatch.setattr(sparse_attention, "MAX_PAIRS", 100)
    with pytest.raises(InputError, match="attends to more than"):
        model.predict(examples)


def test_report_shows_iterations_and_attention():
    run = propter.train("transformer", settings=TINY | {"count": 100})
    trace = json.loads((run.folder / "trace.json").read_text())
    assert len(trace["p_yes"]) == len(trace["activity"]) == 2
    for heads in trace["attention"].values():
        torch.testing.assert_close(
            torch.tensor(heads).sum(2), torch.ones(4, len(trace["tokens"])), atol=0.02, rtol=0
        )
    plot_names = {path.stem for path in (run.folder / "report-files").glob("*.svg")}
    assert {"iterations-1", "attention-distance-1", "attention-identity-1"} <= plot_names


@pytest.mark.parametrize(("name", "expected"), [("transformer", True), ("transformer-causal", False)])
def test_names_longer_than_in_training_are_reported(name, expected, capsys):
    propter.load(name).predict([Example("smoke causes lung cancer.", "Does smoke cause lung cancer?")])
    assert ("more consecutive unknown words" in capsys.readouterr().err) == expected
