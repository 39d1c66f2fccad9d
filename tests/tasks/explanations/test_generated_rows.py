"""Traces and certificates on each task's default training set: no leaked label, and no reward for a guess."""

import re
from dataclasses import replace
from functools import cache
from itertools import chain

import pytest

import propter
from propter.auditing.bag_of_words import count_correct
from propter.tasks import get_formal_task, list_formal_tasks
from propter.tasks.explanations.graph_tasks import EXPLAINERS
from propter.tasks.explanations.notation import format_names

TASK_NAMES = [*EXPLAINERS, "corr2cause", "confounding", "deduction", "regulation"]
ROW_COUNT = 240


@cache
def generate_rows(name):
    return [(get_formal_task(example), example) for example in propter.generate(name, count=ROW_COUNT)]


@cache
def build_certificates(name):
    return [task.build_certificate(example) for task, example in generate_rows(name)]


def swap_names(text, first, second):
    return re.sub(
        r"\b\w+\b(?! hidden)", lambda word: {first: second, second: first}.get(word[0], word[0]), text
    )


def measure_leak(name, write_text):
    """The cross-validated accuracy of the label from the first ten words. A pair of rows shares a fold."""
    rows = generate_rows(name)
    documents = [[" ".join(write_text(*row).split()[:10])] for row in rows]
    folds = [index // 2 % 5 for index in range(ROW_COUNT)]
    return count_correct(documents, [example.label for _, example in rows], folds) / ROW_COUNT


def test_every_graph_task_is_covered():
    graph_tasks = {task.name for task in list_formal_tasks() if hasattr(task, "names_path")}
    assert graph_tasks == set(EXPLAINERS)


@pytest.mark.parametrize("name", TASK_NAMES)
def test_first_ten_words_of_trace_do_not_predict_label(name):
    assert measure_leak(name, lambda task, example: " ".join(task.write_trace(example))) <= 0.6


def test_leak_measure_detects_one_line_proofs():
    assert measure_leak("transitivity", lambda task, example: task.solve(example).proof) > 0.95


@pytest.mark.parametrize("name", TASK_NAMES)
def test_trace_has_no_verdict_or_internal_name(name):
    for task, example in generate_rows(name):
        steps = task.write_trace(example)
        assert all(step.endswith(".") and "\n" not in step for step in steps)
        assert not re.search(r"hidden\(|\banswer\b|^(Yes|No)[.,]", "\n".join(steps), re.MULTILINE)


@pytest.mark.parametrize("name", TASK_NAMES)
def test_reference_certificate_is_valid(name):
    assert all(certificate.verify(certificate.reference) for certificate in build_certificates(name))


@pytest.mark.parametrize("name", TASK_NAMES)
def test_instruction_is_the_same_for_both_labels(name):
    instructions = {}
    for example in propter.generate(name, count=10):
        task = get_formal_task(example)
        # Swapping two names in the premise often changes the label of the same question.
        names = task.grammar.parse_question(example.hypothesis).names
        for other in dict.fromkeys(chain(*task.grammar.list_names(example.premise))):
            variant = replace(example, premise=swap_names(example.premise, names[-1], other))
            if not task.validate_example(variant):
                by_label = instructions.setdefault(example.hypothesis, {})
                by_label[task.compute_label(variant)] = task.build_certificate(variant).instruction
    pairs = [by_label for by_label in instructions.values() if len(by_label) == 2]
    assert pairs
    assert all(pair[True] == pair[False] for pair in pairs)


def list_guesses(task, example):
    _, names, members = task.grammar.parse_question(example.hypothesis)
    variables = dict.fromkeys(chain(*task.grammar.list_names(example.premise)))
    others = [name for name in variables if name not in names]
    return [" -> ".join(names), *map(format_names, [names, members, variables, others, []])]


@pytest.mark.parametrize("name", TASK_NAMES)
def test_constant_and_copied_replies_earn_almost_nothing(name):
    rewards = {}
    certificates = build_certificates(name)
    for index, (task, example) in enumerate(generate_rows(name)):
        certificate, other = certificates[index], certificates[index - ROW_COUNT // 2]
        field_count = certificate.reference.count(";") + 1
        guesses = ["; ".join([guess] * field_count) for guess in list_guesses(task, example)]
        for key, guess in enumerate([*guesses, other.reference]):
            rewards[key, example.label] = rewards.get((key, example.label), 0) + certificate.verify(guess)
    assert max(rewards.values()) / ROW_COUNT <= 0.04


@pytest.mark.parametrize("name", [*EXPLAINERS, "deduction", "regulation"])
def test_trace_length_is_about_linear_in_premise_length(name):
    def measure_ratio(node_count):
        settings = {"nodes": node_count} | ({"familiar": 0} if name == "everyday" else {})
        examples = propter.generate(name, count=6, settings=settings)
        return max(
            len(" ".join(get_formal_task(example).write_trace(example)).split())
            / len(example.premise.split())
            for example in examples
        )

    assert measure_ratio(60) < 10
