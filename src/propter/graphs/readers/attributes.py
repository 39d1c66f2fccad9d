"""The meaning of node and edge attributes, which is the same in every format. Keys are in lower case."""

import re
from collections.abc import Mapping
from functools import lru_cache

from propter.errors import InputError, quote_truncated

Attributes = Mapping[str, str]

MISSING_VALUES = {"", "na", "n/a", "#n/a", "<na>", "nan", "none", "null"}
NUMBER = re.compile(r"[-+\u2212]?([.,]?\d[\d.,]*+)(?:e[-+]?\d++)?%?", re.IGNORECASE)
WEIGHT_KEYS = (
    *("weight", "weights", "strength", "coefficient", "coef", "beta", "estimate", "effect_size"),
    *("probability", "value", "exists", "present"),
)
KIND_KEYS = {"type", "kind", "edge_type", "edgetype", "direction", "arrow", "relation", "relationship"}

_BOOLEANS = {
    **dict.fromkeys(["true", "t", "yes", "y"], True),
    **dict.fromkeys(["false", "f", "no", "n"], False),
}
_QUALITATIVE_WEIGHTS = {"strong", "moderate", "weak", "high", "medium", "low", "inf", "+inf", "-inf"}

_LATENT_MARKS = {"latent", "latents", "is_latent", "unobserved", "unmeasured", "hidden"}
_LATENT_LABEL = re.compile(r"[(\[](?:latent|unobserved|unmeasured)[)\]]", re.IGNORECASE)
_LATENT_GROUP_LABEL = re.compile(r"(?:latent|unobserved|unmeasured)(?: variables| nodes)?", re.IGNORECASE)
_OBSERVED_MARKS = {"observed", "is_observed", "observable", "measured"}
_SELECTED_MARKS = {"selected", "is_selected", "selection"}
_ROLE_KEYS = {"role", "roles", "status", "type", "kind", "class", "nodetype", "node_type"}
MARK_KEYS = _LATENT_MARKS | _OBSERVED_MARKS | _SELECTED_MARKS | _ROLE_KEYS

_ARROWS = {
    **dict.fromkeys(["->", "-->", "=>", "==>", "→", "⟶", "⇒", "directed"], "->"),
    **dict.fromkeys(["<-", "<--", "←", "⟵"], "<-"),
    **dict.fromkeys(["<->", "<-->", "↔", "bidirected", "bi-directed"], "<->"),
    **dict.fromkeys(["undirected", "mutual", "bidirectional"], "--"),
}
_UNORIENTED_ARROW = re.compile(r"[<o@]?-++[>o@]|[<o@-]-++")


@lru_cache(maxsize=1024)
def parse_boolean(value: str) -> bool | None:
    """A boolean, or whether a number is nonzero. None for any other text."""
    if number := NUMBER.fullmatch(value := value.strip().lower()):
        return bool(number[1].strip("0.,"))
    return _BOOLEANS.get(value)


def parse_arrow(value: str) -> str | None:
    """Return "->", "<-", "<->", "--" if not fully oriented, or None if `value` is not an arrow."""
    value = value.strip().lower()
    return _ARROWS.get(value) or ("--" if _UNORIENTED_ARROW.fullmatch(value) else None)


def format_arrow(has_tail: bool, has_head: bool) -> str:
    """The arrow with an arrowhead at its source if `has_tail`, and at its target if `has_head`."""
    return f"{'<' if has_tail else ''}-{'>' if has_head else ''}"


def parse_yed_arrowheads(tail: str, head: str) -> str:
    """Return the arrow with yEd's shapes `tail` and `head`. A circle, as in a PAG, gives no direction."""
    return "--" if "circle" in tail + head else format_arrow(tail != "none", head != "none")


def get_flag(attributes: Attributes, key: str) -> bool | None:
    """None if the attribute is absent or has a missing value."""
    if (value := attributes.get(key, "")).strip().lower() in MISSING_VALUES:
        return None
    if (flag := parse_boolean(value)) is None:
        raise InputError(
            f"{quote_truncated(key)} must be a number, true or false, not {quote_truncated(value)}."
        )
    return flag


def is_latent(attributes: Attributes) -> bool:
    is_unobserved = any(get_flag(attributes, key) is False for key in attributes if key in _OBSERVED_MARKS)
    has_latent_label = bool(_LATENT_LABEL.search(attributes.get("label", "")))
    return is_unobserved or has_latent_label or _has_mark(attributes, _LATENT_MARKS)


def is_selected(attributes: Attributes) -> bool:
    return _has_mark(attributes, _SELECTED_MARKS)


def _has_mark(attributes: Attributes, marks: set[str]) -> bool:
    """As a flag such as `latent=true`, or as a role such as `status=latent`."""
    for key, value in attributes.items():
        if key in marks and get_flag(attributes, key):
            return True
        if key in _ROLE_KEYS and marks.intersection(re.findall(r"[\w-]+", value.lower())):
            return True
    return False


def check_graph_attributes(attributes: Attributes) -> None:
    for key, value in attributes.items():
        if key in _LATENT_MARKS and value.strip("[]") and parse_boolean(value) is not False:
            raise InputError(
                f"the graph has the attribute {quote_truncated(key)}. Set it on each node instead."
            )
        if key == "label" and _LATENT_GROUP_LABEL.fullmatch(value):
            raise InputError(
                f"a group of nodes has the label {quote_truncated(value)}. If they are latent, set "
                "latent=true on each. Then reword or remove the label."
            )


def _has_zero_weight(attributes: Attributes) -> bool:
    for key in WEIGHT_KEYS:
        if key in attributes:
            return attributes[key].lower() not in _QUALITATIVE_WEIGHTS and get_flag(attributes, key) is False
    return False


def resolve_arrow(default: str, attributes: Attributes) -> str | None:
    """The arrow of an edge with `attributes`, or None if its weight is 0 or false."""
    if not attributes:
        return default
    if _has_zero_weight(attributes):
        return None
    if "directed" in attributes and (is_directed := get_flag(attributes, "directed")) is not None:
        default = "->" if is_directed else "--"
    if KIND_KEYS.isdisjoint(attributes):
        return default
    stated = {parse_arrow(attributes[key]) for key in KIND_KEYS if key in attributes} - {None}
    if len(stated) > 1:  # Gephi calls every edge Directed, beside a column of the user's own
        stated.discard("->")
    return default if not stated else stated.pop() if len(stated) == 1 else "--"
