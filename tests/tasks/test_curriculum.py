import re
from collections import defaultdict
from functools import cache
from statistics import fmean
from typing import get_args

import pytest

import propter
from propter import InputError
from propter.auditing.shortcuts import compute_text_shortcut_scores
from propter.integrations.certificates import (
    format_certificate_prompt,
    grade_certified_reply,
    write_completion,
)
from propter.integrations.curriculum_stream import CurriculumStream
from propter.tasks import get_formal_task, list_formal_tasks
from propter.tasks.curriculum.generator import SAMPLERS
from propter.tasks.curriculum.renderer import load_wordings
from propter.tasks.curriculum.variables import list_stories
from propter.tasks.names import Split


@cache
def generate(split="train", count=3_000, **settings):
    return propter.generate("curriculum", count=count, split=split, settings=settings)


@pytest.mark.parametrize("split", ["train", "test"])
def test_solver_confirms_every_label(split):
    for example in generate(split, 1_500):
        task = get_formal_task(formal := example.to_formal())
        assert (task.name, task.validate_example(formal)) == (example.meta["task"], [])
        assert task.solve(formal).holds == example.label == (example.meta["failure"] == "none")


@pytest.mark.parametrize("split", ["train", "test"])
def test_text_determines_the_label(split):
    """A pair shares the renderer's random choices, so equal texts would mean that it lost a fact."""
    examples = generate(split, 1_500)
    for first, second in zip(examples[::2], examples[1::2], strict=True):
        assert first.label != second.label
        assert (first.premise, first.hypothesis) != (second.premise, second.hypothesis)


def test_text_has_the_numbers_of_its_formal_statement():
    for example in generate():
        stated = [int(number) for number in re.findall(r"\b0\.(\d\d)\b", example.to_formal().premise)]
        written = [int(a or b) for a, b in re.findall(r"\b0\.(\d\d)\b|(\d+)%", example.premise)]
        assert written in (stated, stated[::-1])


def test_every_story_variable_is_a_valid_name():
    nouns = {
        variable.noun for split in get_args(Split) for story in list_stories(split) for variable in story[1]
    }
    for task in list_formal_tasks():
        if any(key.partition("/")[0] == task.name for key in SAMPLERS):
            assert [task.grammar._parse_name(noun, "") for noun in nouns] == list(nouns)


def test_wordings_and_stories_are_held_out():
    for suffix in ("", " arrows"):
        train, test = load_wordings(f"train{suffix}"), load_wordings(f"test{suffix}")
        assert train.keys() == test.keys()
        assert all(set(train[key]).isdisjoint(test[key]) for key in train)
    settings = [story.setting for split in get_args(Split) for story in list_stories(split)]
    assert len(set(settings)) == len(settings)


def test_words_do_not_predict_the_label():
    scores = compute_text_shortcut_scores(generate())
    assert scores["question alone"] <= 0.55
    assert scores["bag of words"] <= 0.6


def test_stories_use_many_words():
    examples = generate(count=4_000, style=("plausible", "implausible"), tasks="transitivity")
    assert (
        len({word for example in examples for word in re.findall("[a-z]+", example.premise.lower())}) >= 2_000
    )


@pytest.mark.parametrize("key", SAMPLERS)
def test_difficulty_raises_size_and_depth(key):
    easy, hard = (generate(count=100, tasks=key, difficulty=level) for level in (1, 10))
    assert {example.meta["difficulty"] for example in hard} == {10}
    for name in ("nodes", "depth", "distractors"):
        assert fmean(example.meta[name] for example in easy) < fmean(example.meta[name] for example in hard)


def test_negatives_cover_each_failure_of_the_three_rungs():
    failures = defaultdict(set)
    for example in generate(
        count=1_000, tasks=("association", "intervention", "counterfactual", "corr2cause")
    ):
        failures[example.meta["task"]].add(example.meta["failure"])
    assert failures == {
        "association": {"none", "opposite sign", "below one half", "Simpson's reversal"},
        "intervention": {"none", "opposite sign", "no effect", "Simpson's reversal"},
        "counterfactual": {"none", "opposite sign", "no effect", "prevented", "false either way"},
        "corr2cause": {"none", "undetermined", "false in every DAG"},
    }


def test_simpsons_reversal_opposes_association_and_effect():
    examples = generate(count=300, tasks="intervention", difficulty=5, style="formal")
    reversals = [example for example in examples if example.meta["failure"] == "Simpson's reversal"]
    assert reversals
    for example in reversals:
        assert propter.ask(example.hypothesis.replace("setting", "observing"), premise=example.premise).answer


def test_solver_completions_earn_the_certificate_reward():
    for example in generate()[:600]:
        completion = write_completion(example, trace=True, certificate=True)
        assert grade_certified_reply(completion, example), completion
        variables = get_formal_task(formal := example.to_formal()).grammar.list_variables(formal.premise)
        assert all(name in format_certificate_prompt(example) for name in variables)
        assert not grade_certified_reply(re.sub("Certificate: .*", "Certificate: 0.999", completion), example)


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_audit_solves_natural_language_rows(tmp_path, suffix):
    examples = propter.generate("curriculum", count=120, output=(path := tmp_path / f"rows.{suffix}"))
    [audit] = propter.audit(path).files
    assert (audit.checked, audit.wrong_labels, audit.faults) == (120, [], {})
    row = next(index for index, example in enumerate(examples) if example.meta["style"] == "plausible")
    examples[row].label = not examples[row].label
    assert [correction.row for correction in propter.audit(examples).files[0].corrections] == [row]


def test_stream_follows_its_difficulty():
    stream = CurriculumStream(difficulty=2)
    examples = iter(stream)
    assert next(examples) == stream[0] != CurriculumStream(difficulty=2, seed=1)[0]
    stream.difficulty = 9
    assert next(examples).meta["difficulty"] == 9
    assert 0.4 < fmean(stream[index].label for index in range(300)) < 0.6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"style": "poetic"}, "must be one of formal, arrows"),
        ({"difficulty": 11}, "from 1 to 10"),
        ({"tasks": "intervension"}, "Did you mean 'intervention'"),
        ({"tasks": []}, "must not be empty"),
    ],
)
def test_invalid_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        propter.generate("curriculum", settings=settings)


@pytest.mark.integration
def test_bundled_model_compares_probabilities():
    settings = {"tasks": "intervention", "difficulty": 1, "style": "plausible"}
    examples = propter.generate("curriculum", count=40, split="validation", settings=settings)
    assert propter.evaluate("curriculum", examples).results[0].scores.accuracy >= 0.7
