import json
from itertools import permutations
from pathlib import Path

import pytest
from tiny_models import save_tiny_model

import propter
from propter import InputError
from propter.data.files import write_examples
from propter.extraction import events
from propter.tasks import preconditions


@pytest.fixture(scope="module")
def trained_run(tmp_path_factory):
    """A tiny model that has learned that the event after "because" is a precondition of the one before it."""
    directory = tmp_path_factory.mktemp("news")
    spans = [(1, 2), (4, 5)]
    write_examples(
        (
            preconditions.build_example(
                f"the {effect} because the {cause} .", *pair, pair[0] > pair[1], {"events": spans}
            )
            for effect, cause in permutations(["rice", "wax", "clay", "lid"], 2)
            for pair in permutations(spans)
        ),
        directory / "train.jsonl",
    )
    settings = {
        "pretrained": save_tiny_model("bert", directory / "bert"),
        "epochs": 15,
        "lr": 0.01,
        "warmup_steps": 0,
    }
    return propter.train(
        "preconditions",
        data=directory / "train.jsonl",
        settings=settings | {"precision": "fp32"},
        output=directory / "run",
    )


def test_preconditions_command_finds_and_links_events(trained_run, cli, write):
    file = write("news.txt", "the wax because\nthe rice.\n\nthe lid because the clay.")
    first, second = json.loads(cli("preconditions", file, "--model", trained_run.folder, "--json").out)[
        "sentences"
    ]
    assert first["events"] == [
        {"text": "wax", "start": 4, "end": 7},
        {"text": "rice", "start": 20, "end": 24},
    ]
    [link] = second["preconditions"]
    assert (link["source"]["text"], link["target"]["text"]) == ("clay", "lid")
    assert "rice → wax" in cli("preconditions", file, "--model", trained_run.folder).out


def test_each_sentence_is_encoded_once(trained_run, monkeypatch):
    monkeypatch.setattr(events, "_CHUNK_SIZE", 2)
    texts = [
        "the wax because the rice because the lid.",
        "the lid because the clay.",
        "the rice because the wax.",
    ]
    model, encoder_outputs = propter.load(trained_run), []
    model.backbone.register_forward_hook(lambda _, __, output: encoder_outputs.extend(output[0]))
    sentences = propter.preconditions(text="\n\n".join(texts), model=model, threshold=0)
    assert len(encoder_outputs) == len(texts)
    assert [sentence.text for sentence in sentences] == texts

    monkeypatch.setattr("propter.models.span_pair.classifier._MAX_CACHED_TOKENS", 0)
    uncached = propter.preconditions(text="\n\n".join(texts), model=model, threshold=0)
    assert len(encoder_outputs) == 3 * len(texts)
    for sentence, expected in zip(sentences, uncached, strict=True):
        expected_p = [link.p for link in expected.preconditions]
        assert [link.p for link in sentence.preconditions] == pytest.approx(expected_p, abs=1e-5)


def test_pair_limit_counts_every_chunk(trained_run, monkeypatch):
    monkeypatch.setattr(events, "_CHUNK_SIZE", 1)
    monkeypatch.setattr(events, "MAX_PAIRS", 3)
    with pytest.raises(InputError, match="has 6 pairs of events"):
        propter.preconditions(text="the lid because the clay.\n\n" * 3, model=trained_run)


def test_marked_events_replace_predicted_events(trained_run):
    [sentence] = propter.preconditions(
        text="[[the wax]] because the [[rice]].", model=trained_run, threshold=0
    )
    assert sentence.text == "the wax because the rice."
    assert [event.text for event in sentence.events] == ["the wax", "rice"]
    assert len(sentence.preconditions) == 1


def test_model_without_tagger_requires_marked_events(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[1] / "stored")
    with pytest.raises(InputError, match="not trained to find events"):
        propter.preconditions(text="Rain stopped play.", model="format-1-spans")


@pytest.mark.parametrize(
    ("text", "message"),
    [(" \n", "empty"), ("[[Rain stopped play.", "unclosed"), ("a " * 501, "the limit is 500")],
    ids=range(3),
)
def test_invalid_text_is_refused_before_loading_the_model(text, message):
    with pytest.raises(InputError, match=message):
        propter.preconditions(text=text, model="absent")
