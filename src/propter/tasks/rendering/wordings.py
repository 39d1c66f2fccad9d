"""Sentence patterns. X is the cause and Y the effect; Z is a set in braces, and L the same set as a list."""

from typing import NamedTuple

from propter.tasks.grammar import join_with_and
from propter.tasks.graph_task import format_set


class Wordings(NamedTuple):
    statements: list[str]
    questions: dict[str, list[str]]  # by task


def fill_pattern(pattern: str, cause: str, effect: str, *members: str) -> str:
    return pattern.format(X=cause, Y=effect, Z=format_set(members), L=join_with_and(members))


def _build_statements(cause_first: str, effect_first: str, *others: str) -> list[str]:
    return [
        *(f"{{X}} {phrase.strip()} {{Y}}." for phrase in cause_first.split(",")),
        *(f"{{Y}} {phrase.strip()} {{X}}." for phrase in effect_first.split(",")),
        *others,
    ]


# The first statement, and each task's first question, are those of the formal tasks.
TRAINING_WORDINGS = Wordings(
    _build_statements(
        """causes, cause, directly causes, can cause, leads to, lead to, triggers, results in, produces,
        affects, influences, drives, induces, determines, increases, creates, generates, provokes, promotes,
        raises, worsens, impacts, brings on, sets off, gives rise to, contributes to, is responsible for,
        is a cause of, is a direct cause of, is a parent of, has an effect on, has a direct effect on, ->""",
        """is caused by, are caused by, is affected by, is driven by, is influenced by, is determined by,
        is brought about by, results from, stems from, follows from, comes from, arises from, depends on,
        is due to, is an effect of, is a consequence of, is a child of, happens because of""",
        "We know that {X} causes {Y}.",
        "Changing {X} changes {Y}.",
        "One cause of {Y} is {X}.",
        "One effect of {X} is {Y}.",
    ),
    {
        "transitivity": [
            "Does {X} cause {Y}?",
            "Does {X} lead to {Y}?",
            "Does {X} affect {Y}?",
            "Does {X} influence {Y}?",
            "Can {X} result in {Y}?",
            "Is {X} a cause of {Y}?",
            "Is {Y} caused by {X}?",
            "Does {Y} depend on {X}?",
        ],
        "relevance": [
            "Does {X} cause {Y} when {Z} are held fixed?",
            "Does {X} affect {Y} if we hold {L} fixed?",
            "Is {Y} caused by {X} when {L} is held fixed?",
        ],
        "dseparation": [
            "Are {X} and {Y} d-separated given {Z}?",
            "Are {X} and {Y} d-separated?",
            "Is {X} independent of {Y} given {L}?",
            "Is {X} independent of {Y}?",
            "Does {Z} d-separate {X} from {Y}?",
        ],
        "backdoor": [
            "Is {Z} a backdoor set for the effect of {X} on {Y}?",
            "Does {Z} satisfy the backdoor criterion for {X} and {Y}?",
        ],
    },
)

# New phrases. Some combine words of the training wordings, and others have words that those lack.
HELD_OUT_WORDINGS = Wordings(
    _build_statements(
        "directly affects, can lead to, brings about, has an influence on, sparks",
        "is directly caused by, is triggered by, is a result of",
    ),
    {
        "transitivity": ["Can {X} affect {Y}?", "Is {Y} a consequence of {X}?"],
        "relevance": ["Does {X} lead to {Y} if we hold {Z} fixed?"],
        "dseparation": ["Are {X} and {Y} independent given {L}?", "Are {X} and {Y} independent?"],
        "backdoor": ["Does {Z} satisfy the backdoor criterion for the effect of {X} on {Y}?"],
    },
)
