import re

import networkx as nx
import pytest

import propter
from propter import InputError
from propter.tasks.rendering.hints import Hint
from propter.tasks.rendering.matching import match_training_wordings
from propter.tasks.rendering.wordings import HELD_OUT_WORDINGS, TRAINING_WORDINGS


def parse_edges(premise, patterns):
    """An independent reader of single-word names."""
    for sentence in re.findall(r"\S.*?\.", premise):
        expressions = (
            re.escape(pattern).replace(r"\{", "(?P<").replace(r"\}", r">\w+)") for pattern in patterns
        )
        matches = [match for expression in expressions if (match := re.fullmatch(expression, sentence))]
        yield matches[0]["X"], matches[0]["Y"]


def test_twin_chain_has_two_disjoint_chains_and_asks_about_both_ends():
    examples = propter.generate("twin-chain-6", count=40)
    for pair in zip(examples[::2], examples[1::2], strict=True):
        graph = nx.DiGraph(re.findall(r"(\w+) causes (\w+)", pair[0].premise))
        assert [len(nodes) for nodes in nx.weakly_connected_components(graph)] == [6, 6]
        assert {example.label for example in pair} == {True, False}
        for example in pair:
            source, target = re.fullmatch(r"Does (\w+) cause (\w+)\?", example.hypothesis).groups()
            assert (graph.in_degree(source), graph.out_degree(target)) == (0, 0)
            assert nx.has_path(graph, source, target) == example.label


@pytest.mark.parametrize(
    ("name", "wordings"), [("varied", TRAINING_WORDINGS), ("held-out", HELD_OUT_WORDINGS)]
)
def test_rendered_text_determines_the_label(name, wordings):
    settings = {"questions": "twin-chain", "wordings": name, "name_words": 1}
    for example in propter.generate("prose", count=200, settings=settings):
        graph = nx.DiGraph(parse_edges(example.premise, wordings.statements))
        question_patterns = [pattern.replace("?", ".") for pattern in wordings.questions["transitivity"]]
        [(source, target)] = parse_edges(example.hypothesis.replace("?", "."), question_patterns)
        assert nx.has_path(graph, source, target) == example.label


def test_plain_wording_of_every_task_passes_the_audit():
    examples = propter.generate("prose", count=400, settings={"wordings": "plain", "name_words": 1})
    [result] = propter.audit(examples).files
    assert (result.checked, result.wrong_labels, result.labels["Yes"]) == (400, [], 200)
    assert len({example.meta["task"] for example in examples}) == 4


def test_held_out_wordings_are_absent_from_training():
    def list_patterns(wordings):
        return {
            *wordings.statements,
            *(pattern for patterns in wordings.questions.values() for pattern in patterns),
        }

    assert list_patterns(TRAINING_WORDINGS).isdisjoint(list_patterns(HELD_OUT_WORDINGS))


@pytest.mark.parametrize(
    ("task", "flags", "label"),
    [
        ("relevance", Hint.DESCENDANT, True),
        ("dseparation", Hint.REACHED_FROM_CHILD | Hint.REACHED_FROM_PARENT, False),
    ],
)
def test_hint_of_the_target_implies_the_label(task, flags, label):
    for example in propter.generate(
        "prose", count=200, settings={"questions": task, "wordings": "plain", "hints": True}
    ):
        question_hints = [hint for hint in example.meta["hints"] if hint[0] > len(example.premise)]
        start, end, target_flags = question_hints[1]
        target = f"{example.premise} {example.hypothesis}"[start:end]
        assert re.search(rf" {target} (when|d-sep)", example.hypothesis)
        assert bool(target_flags & flags) == (example.label == label)


def test_ask_predicts_for_sentences_that_no_solver_parses(cli):
    premise = "Heavy rain leads to river flooding. Road closure is due to river flooding."
    result = cli("ask", "Does heavy rain cause road closure?", "--premise", premise)
    assert result.out.startswith('Yes (a prediction, with no proof)\nVariables:  "heavy rain", ')
    answer = propter.ask("Does road closure cause heavy rain?", premise=premise)
    assert (answer.answer, answer.predicted, answer.proof) == (False, True, None)


@pytest.mark.parametrize(
    "premise",
    ["Rain does not cause mud.", "Rain may cause mud.", "Rain and wind lead to mud.", "Rain prevents mud."],
)
def test_ask_refuses_unfamiliar_text_unless_a_model_is_named(premise):
    with pytest.raises(InputError, match="add --model transformer-causal"):
        propter.ask("Does rain cause mud?", premise=premise)
    assert propter.ask("Does rain cause mud?", premise=premise, model="transformer-causal").predicted
    with pytest.raises(InputError, match="cannot read"):
        propter.ask("Does rain cause mud?", premise=premise, model="causal")


def test_training_text_resembles_itself():
    examples = propter.generate("prose", count=200, settings={"name_words": 1})
    for example in examples:
        assert len(match_training_wordings(example).graph.edges) == example.premise.count(".")


@pytest.mark.parametrize(
    ("premise", "expected"),
    [
        ("Rain leads to lack of sleep. Lack of police leads to crime.", False),
        ("Rain leads to a flood. A flood leads to crime.", True),
        ("Crime is a consequence of mud. Rain is a cause of mud.", True),
    ],
)
def test_default_prediction_keeps_phrases_apart_and_ignores_a_first_capital(premise, expected):
    assert propter.ask("Does rain cause crime?", premise=premise).answer == expected


@pytest.mark.parametrize(
    ("premise", "message"),
    [
        ("Rain leads to crimes.", "Did you mean 'crimes'"),
        ("Rain leads to crime. Crime leads to rain.", "has a cycle"),
        (
            "Rain leads to mud. Mud in turn leads to crime.",
            "'Mud in turn leads to crime.' is not in a wording",
        ),
    ],
)
def test_default_prediction_validates_the_text(premise, message):
    with pytest.raises(InputError, match=message):
        propter.ask("Does rain cause crime?", premise=premise)
