import json
import random
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import pytest

import propter
from propter import Example
from propter.auditing.cross_validation import count_net_correct
from propter.data.files import write_examples

SHORTCUTS = ["one answer", "order of mention", "direct edge", "question alone", "node degrees", "two hops"]


def get_shortcuts(data, **options):
    return propter.audit(data, **options).files[0].shortcuts


def build_examples(edges, questions, premise_count=60):
    """Return `questions` about copies of one graph, each with its own names and sentence order."""
    rng = random.Random(0)
    examples = []
    for index in range(premise_count):
        names = {node: f"{node}{index}" for edge in edges for node in edge}
        sentences = [f"{names[cause]} causes {names[effect]}." for cause, effect in edges]
        premise = " ".join(rng.sample(sentences, len(sentences)))
        examples += [Example(premise, text.format(**names), label) for text, label in questions.items()]
    return examples


def list_chain_edges(*chains):
    return [edge for chain in chains for edge in pairwise(chain)]


def list_perfect_shortcuts(shortcuts):
    """Also check that every other shortcut is near chance."""
    assert all(score == 1 or score < 0.6 for score in shortcuts.values())
    return [name for name, score in shortcuts.items() if score == 1]


def test_question_alone_wins_if_template_decides_label():
    questions = {"Does {a} cause {e}?": True, "Are {a} and {e} d-separated?": False}
    shortcuts = get_shortcuts(build_examples(list_chain_edges("abcde"), questions))
    assert list_perfect_shortcuts(shortcuts) == ["question alone", "node degrees", "two hops"]


def test_node_degrees_win_if_only_the_effect_has_two_parents():
    edges = list_chain_edges("abcde", "fghe", "vwxyz")
    questions = {"Does {a} cause {e}?": True, "Does {a} cause {z}?": False}
    assert list_perfect_shortcuts(get_shortcuts(build_examples(edges, questions))) == ["node degrees"]


@pytest.mark.parametrize(
    ("chains", "questions"),
    [
        (["abc", "xyz"], {"Does {a} cause {c}?": True, "Does {a} cause {z}?": False}),
        (["abcde", "yz"], {"Does {a} cause {e}?": True, "Does {a} cause {z}?": False}),
        (
            ["abc", "xyz"],
            {
                "Are {a} and {c} d-separated given {{{b}}}?": True,
                "Are {a} and {c} d-separated given {{{y}}}?": False,
            },
        ),
    ],
    ids=["path is found", "search is exhausted", "path is blocked"],
)
def test_two_hops_win(chains, questions):
    shortcuts = get_shortcuts(build_examples(list_chain_edges(*chains), questions))
    assert list_perfect_shortcuts(shortcuts) == ["two hops"]


def test_two_hops_do_not_follow_three():
    questions = {"Does {a} cause {d}?": True, "Does {a} cause {z}?": False}
    assert get_shortcuts(build_examples(list_chain_edges("abcd", "wxyz"), questions))["two hops"] == 0.5


def test_two_hops_search_for_asserted_name_if_question_has_one_name():
    premise = "a{0} holds. a{0} implies b{0}. b{0} implies c{0}. x{0} implies y{0}. y{0} implies z{0}."
    examples = [
        Example(premise.format(index), f"Does {name}{index} follow?", name == "c")
        for index in range(20)
        for name in "cz"
    ]
    assert list_perfect_shortcuts(get_shortcuts(examples, task="deduction")) == ["two hops"]


def test_file_with_one_premise_is_scored_on_held_out_questions():
    chains = [[f"{node}{index}" for node in "abc"] for index in range(20)]
    premise = " ".join(f"{cause} causes {effect}." for cause, effect in list_chain_edges(*chains))
    examples = [
        Example(premise, f"Does {chain[0]} cause {target}?", target == chain[2])
        for chain, other in pairwise(chains)
        for target in (chain[2], other[2])
    ]
    assert get_shortcuts(examples)["two hops"] == 1


@pytest.mark.parametrize("copy_count", [1, 5])
def test_random_labels_on_small_files_are_not_fitted(copy_count):
    rng, scores = random.Random(0), []
    for seed in range(10):
        examples = propter.generate("dseparation-12", count=40, seed=seed)
        labels = rng.sample([False, True] * 20, 40)
        relabeled = [replace(example, label=label) for example, label in zip(examples, labels, strict=True)]
        scores.append(get_shortcuts(relabeled * copy_count))
    assert all(fmean(shortcuts[name] for shortcuts in scores) < 0.57 for name in SHORTCUTS[3:])


def test_feature_is_chosen_without_its_test_fold():
    """Each feature separates the labels in three folds, and reverses them in the other two."""
    groups = [
        ({name: label == ((fold - name) % 5 < 3) for name in range(5)}, margins)
        for fold in range(5)
        for label in (False, True)
        for margins in [[(1 if label else -1) * (index == fold) for index in range(5)]]
    ]
    assert count_net_correct(groups) < 0


@pytest.mark.parametrize("suite", ["twin-chain-25", "chain-100"])
def test_long_chains_have_no_shortcut(suite):
    assert max(get_shortcuts(suite).values()) < 0.6


def test_question_alone_predicts_corr2cause_only_with_old_sampling():
    old_suite = propter.generate("corr2cause-5", settings={"balance": "overall", "noes": 2})
    assert get_shortcuts(old_suite)["question alone"] > 0.65
    assert get_shortcuts("corr2cause-5")["question alone"] == 0.5


def test_shortcuts_are_in_json_and_in_their_own_table(cli):
    [file] = json.loads(cli("audit", "twin-chain-3", "--json").out)["files"]
    assert list(file["shortcuts"]) == SHORTCUTS
    lines = cli("audit", "twin-chain-3").out.splitlines()
    assert any(line.endswith("Question alone  Node degrees  Two hops") for line in lines)
    assert max(map(len, lines)) < 110


def build_free_text(get_label):
    """Each premise and each question has one of two words, beside words that occur in no other row."""
    rng = random.Random(0)
    words = [(rng.choice(["rain", "sun"]), rng.choice(["wet", "dry"])) for _ in range(300)]
    return [
        Example(f"Day{index} had {weather}.", f"Was lawn{index} {state}?", get_label(weather, state))
        for index, (weather, state) in enumerate(words)
    ]


@pytest.mark.parametrize(
    ("get_label", "expected"),
    [
        (lambda _, state: state == "wet", ["question alone", "bag of words"]),
        (lambda weather, _: weather == "rain", ["bag of words"]),
        (lambda weather, state: (weather == "rain") == (state == "wet"), []),
    ],
)
def test_text_shortcuts_find_revealing_words_and_do_not_memorize(get_label, expected):
    assert [
        name for name, score in get_shortcuts(build_free_text(get_label)).items() if score > 0.85
    ] == expected


def test_text_shortcuts_keep_rows_of_a_premise_in_one_fold():
    rng = random.Random(0)
    examples = build_free_text(lambda *_: rng.random() < 0.5)
    assert get_shortcuts([example for example in examples for _ in range(5)])["bag of words"] < 0.6


def test_mixed_files_share_one_table(cli):
    free_text = build_free_text(lambda _, state: state == "wet")
    write_examples(free_text, Path("text.jsonl"))
    write_examples([*free_text, *propter.generate("twin-chain-3", count=20)], Path("mixed.jsonl"))
    shortcuts = get_shortcuts("mixed.jsonl")
    assert (shortcuts["question alone"] > 0.9, shortcuts["node degrees"]) == (True, 0.5)
    assert "Bag of words  Order of mention" in cli("audit", "text.jsonl", "mixed.jsonl").out
