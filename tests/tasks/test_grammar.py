import re
from contextlib import suppress
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from propter import InputError
from propter.tasks.transitivity import GRAMMAR
from propter.utils.rng import SeededRandom


def parse_edges(premise):
    return [sentence.names for sentence in GRAMMAR.parse_premise(premise)]


@pytest.mark.parametrize(
    ("premise", "expected"),
    [
        ("a causes A. A CAUSES b", [("a", "A"), ("A", "b")]),
        ("No causes is. causes causes not.", [("No", "is"), ("causes", "not")]),
        ("smoking causes lung  cancer.", [("smoking", "lung cancer")]),
        ("吸烟 causes рак лёгких.", [("吸烟", "рак лёгких")]),
        ('"salt and pepper" causes "St. Vitus\' dance".', [("salt and pepper", "St. Vitus' dance")]),
        ("“root causes” causes PM2.5.", [("root causes", "PM2.5")]),
        ("a causes b\r\nb causes c\n\n", [("a", "b"), ("b", "c")]),
        ("Crohn\u2019s causes pa\u200bin.", [("Crohn's", "pain")]),
        ("water supply causes b.", [("water supply", "b")]),
        ("cafe\u0301 causes x.", [("café", "x")]),
    ],
)
def test_parse_premise_accepts_case_quotes_and_unicode(premise, expected):
    assert parse_edges(premise) == expected


@pytest.mark.parametrize(
    "sentence",
    [
        "X prevents Y.",
        "X never causes Y.",
        "X probably causes Y.",
        "X partially causes Y.",
        "X and Y causes Z.",
        "X causes Y or Z.",
        "X causes no Y.",
        "X causes Y, Z.",
        "X causes Y causes Z.",
        "X causes Y?",
        "X causes.",
    ],
)
def test_parse_premise_rejects_and_quotes_unsupported_sentence(sentence):
    with pytest.raises(InputError) as error:
        parse_edges(f"a causes b. {sentence} b causes c.")
    assert repr(sentence) in str(error.value)


def test_parse_question_rejects_two_questions():
    with pytest.raises(InputError, match="one at a time"):
        GRAMMAR.parse_question("Does a cause b? Does b cause a?")


WORDS = st.sampled_from(["a", "B", "é", "PM2.5", "7"])
PLAIN_NAMES = st.lists(WORDS, min_size=1, max_size=3).map(" ".join)
QUOTED_NAMES = st.lists(WORDS | st.sampled_from(["causes", "not", ",", "?"]), min_size=1).map(" ".join)
# (text, the name that it stands for)
NAMES = PLAIN_NAMES.map(lambda name: (name, name)) | QUOTED_NAMES.map(lambda name: (f'"{name}"', name))


@given(st.lists(st.tuples(NAMES, NAMES, st.sampled_from([". ", ".\r\n", "\n", " .  "])), min_size=1))
def test_parse_premise_round_trips_edges(sentences):
    premise = "".join(f"{cause} causes {effect}{ending}" for (cause, _), (effect, _), ending in sentences)
    assert parse_edges(premise) == [(cause, effect) for (_, cause), (_, effect), _ in sentences]


def test_parse_premise_keeps_every_word_or_raises_after_insertion():
    premise, results = 'a b causes "c". d causes e.', []
    tokens = [" ", ".", '"', '" "', "\n", "?", ",", " not ", " causes "]
    for token, index in product(tokens, range(len(premise) + 1)):
        text = premise[:index] + token + premise[index:]
        with suppress(InputError):
            results.append((text, parse_edges(text)))
    assert len(results) > 20
    for text, parsed_edges in results:
        assert all(name.strip() for edge in parsed_edges for name in edge)
        assert re.findall(r"\w+", " ".join(map(" causes ".join, parsed_edges))) == re.findall(r"\w+", text)


@pytest.mark.parametrize("seed", range(20))
def test_split_edges_agrees_with_the_parser(seed):
    rng = SeededRandom(seed)
    words = ["a", "B7", "causes", "Does", "not", "0", "is", "two words", "é", "PM2.5"]
    sentences = [f"{rng.choice(words)} causes {rng.choice(words[:7])}." for _ in range(3)]
    premise = rng.choice([" ", " ", "\n"]).join(sentences)
    names = GRAMMAR.split_edges(premise)
    assert (names is not None) == bool(re.fullmatch(r"(\w+ causes \w+\. ?){3}", premise, re.ASCII))
    if names:
        assert names == [name for group in GRAMMAR.list_names(premise) for name in group]
