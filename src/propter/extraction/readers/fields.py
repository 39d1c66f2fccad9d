"""Classifies table columns and JSON keys by name."""

import json
import re
from enum import Enum, auto
from functools import lru_cache
from typing import Any


class Role(Enum):
    PREDECESSORS = auto()  # the steps that this one depends on
    SUCCESSORS = auto()  # the steps that depend on this one
    ID = auto()
    TEXT = auto()
    DETAIL = auto()  # text, but also common in tables that are not procedures
    NAME = auto()
    QUANTITY = auto()  # numbers that are not step references


_STEP = r"(?:step|task|action|activity|instruction|to\ ?do)s?"
_VERBS = (
    r"(?:(?:must|should|can|only|is|be|do|done|comes?|go|goes|runs?|starts?|finish|complete|happens?)\ )*"
)
_OBJECT = rf"(?:\ (?:{_STEP}|ids?|no|numbers?|names?|list))*"
_ROLE_PATTERNS = {
    Role.SUCCESSORS: rf"""{_VERBS} (?: before | (?:un)?blocks | blocking | enables | precedes | downstream
        | (?:\w+\ )?(?:successors?|dependents) | (?:required|needed|followed|depended\ on)\ (?:by|for|before)
        | (?:dependency|prerequisite|predecessor|blocker)\ (?:of|for|to) ) {_OBJECT}""",
    Role.PREDECESSORS: rf"""{_VERBS} (?: after | needs | requires | follows | upstream | blockers?
        | depend(?:s|ent)?\ ?(?:up)?on | depends | (?:blocked|preceded)\ ?by | wait(?:s|ing)?\ (?:for|on)
        | (?:(?:{_STEP}|immediate|direct|hard)\ )?
          (?:dependenc(?:y|ies)|deps?|pre\ ?req(?:uisite)?s?|pred(?:ecessor)?s?) ) {_OBJECT}""",
    Role.ID: rf"(?:{_STEP}\ |issue\ )?(?:\#|id|key|no|nr|num|number|index|order) | position | wbs"
    r"| seq(?:uence)? | sort(?:\ order)?",
    Role.TEXT: rf"{_STEP}(?:\ (?:name|title|text|description))?",
    Role.DETAIL: r"(?:description|command|text)s?",
    Role.NAME: r"name | title | summary | label | item | job | what",
    Role.QUANTITY: r"""phase | stage | level | (?!.*(?:depend|predec)) .*\b(?: duration | time | sec(?:ond)?
        | min(?:ute)? | h(?:ou)?r | day | week | date | estimate | effort | point | cost | price | qty
        | quantity | amount | count | priority | risk | people | worker | retries | timeout | temp(?:erature)?
        | width | height | url | image )s?\b.*""",
}
_ROLES = {role: re.compile(pattern, re.VERBOSE) for role, pattern in _ROLE_PATTERNS.items()}
_DEPENDENCY_HINT = re.compile(
    r"depend|pre ?req|predec|successor|preced|\b(?:block|wait|after|before|requir|need|follow|prev|prior\b"
    r"|next|parent|child|upstream|downstream|edges?\b|deps?\b)"
)
_MAX_NAME_LENGTH = 80


def _split_words(name: str) -> str:
    """Convert "dependsOn", "DEPENDS_ON" and "**Depends on (IDs)**" to "depends on"."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:_MAX_NAME_LENGTH]).lower()
    return " ".join(re.findall(r"[^\W_]+|^\W*#\W*$|/", re.sub(r"(?<=.)\(.*\)", "", name))).strip("*_ ")


@lru_cache(maxsize=1024)
def get_role(name: str) -> Role | None:
    words = _split_words(re.sub(r"(?i)(?<=step|task) ?#\W*$", " id", name))
    return next((role for role, pattern in _ROLES.items() if pattern.fullmatch(words)), None)


def is_dependency(name: str) -> bool:
    return get_role(name) in (Role.PREDECESSORS, Role.SUCCESSORS)


def suggests_dependency(name: str) -> bool:
    return is_dependency(name) or (not get_role(name) and bool(_DEPENDENCY_HINT.search(_split_words(name))))


def list_values(value: Any) -> list[str]:
    """Return the scalars of a JSON value as strings. An object is represented by its id or name."""
    if isinstance(value, list):
        return [scalar for child in value for scalar in list_values(child)]
    if isinstance(value, dict) and value:
        names = [
            value[key] for role in (Role.ID, Role.TEXT, Role.NAME) for key in value if get_role(key) is role
        ]
        return list_values(names[0]) if names else [json.dumps(value)]
    return [] if value is None or value is False or value == {} else [str(value)]


def flatten_fields(node: dict[str, Any]) -> dict[str, list[str]]:
    """Map each key to its values as strings. A nested key is named by its path, as in "meta/owner"."""
    flattened: dict[str, list[str]] = {}
    stack = list(reversed(node.items()))
    while stack:
        path, value = stack.pop()
        if isinstance(value, list):
            stack += [(path, child) for child in reversed(value)]
        elif isinstance(value, dict) and not is_dependency(path):
            stack += [
                (f"{path[-_MAX_NAME_LENGTH // 2 :]}/{key}", value[key]) for key in value if key[:1] != "@"
            ]
        else:
            flattened.setdefault(path, []).extend(list_values(value))
    return flattened
