"""Names in an edge list that may be something else: a list of names, an edge, or markup."""

import re
from collections import Counter
from collections.abc import Collection

from propter.errors import InputError, quote_truncated
from propter.graphs.readers.builder import GraphBuilder

MAX_NAME_LENGTH = 1_000

QUOTING_HINT = 'If it is one name, write each edge as "A" -> "B", with the quotes.'

_PUNCTUATION = re.compile(r"[,;|]")
_CONJUNCTION = re.compile(r"[,;|]|: | (?:and|[&+/]) ")
_WORD_BOUNDARY = re.compile(r"[ &+/]")
_UNIT = re.compile(r"(?<=\S) \([^()]*+\)$")  # as in "dose (mg, daily)"
_MARKUP = re.compile(r"->|<-|[→←↔~]|:$|^(?:'.*'|<.*>|\{.*\}|\[(?:['\"].*|\d*)\])$|^[\u2018\u201c]")
_BRACKETS = [("(", ")"), ("[", "]"), ("{", "}")]


def create_comment_error(comment: str, line_number: int, builder: GraphBuilder) -> InputError:
    message = f"{quote_truncated(comment)} may be a comment or an edge. Put a name with '#' in double quotes."
    return builder.create_error(line_number, message)


def check_cell_names(builder: GraphBuilder) -> None:
    names = [name for name in builder.nodes if not name.isalnum() or len(name) > MAX_NAME_LENGTH]
    for name in names:
        if len(name) > MAX_NAME_LENGTH:
            message = f"the name {quote_truncated(name, 40)} has more than {MAX_NAME_LENGTH:,} characters."
            raise builder.create_error(builder.nodes[name], message)
        if _MARKUP.search(name) or any(name.count(left) != name.count(right) for left, right in _BRACKETS):
            message = f"expected a name, not {quote_truncated(name)}. {QUOTING_HINT}"
            raise builder.create_error(builder.nodes[name], message)
    check_lists(names, builder)


def check_lists(names: Collection[str], builder: GraphBuilder) -> None:
    """Refuse a name whose parts occur elsewhere. The weaker its separator, the more of them must."""
    item_counts = Counter(item for name in names for item in _split_name(name, _PUNCTUATION))
    for name in names:
        words = _split_name(name, _WORD_BOUNDARY)
        if (
            any(item_counts[item] > 1 for item in _split_name(name, _PUNCTUATION))
            or any(item in builder.nodes for item in _split_name(name, _CONJUNCTION))
            or (words and builder.nodes.keys() >= words)
        ):
            message = (
                f"{quote_truncated(name)} may be a list of names. Write one edge on each line. {QUOTING_HINT}"
            )
            raise builder.create_error(builder.nodes[name], message)


def _split_name(name: str, separator: re.Pattern[str]) -> set[str]:
    """Its distinct parts, or none if it has only one."""
    if not separator.search(name):
        return set()
    parts = {part.strip(" '\"[]()") for part in separator.split(_UNIT.sub("", name))} - {""}
    return parts if len(parts) > 1 else set()


def check_isolated_names(names: Collection[str], builder: GraphBuilder) -> None:
    """An unquoted name that is alone on its line and has no edge may be an edge in another syntax."""
    connected = {node for edge in builder.edges for node in edge} if names else set()
    for name in names:
        first, *words = re.findall(r"[\w.'-]++", name) or [name]
        if (
            name not in connected
            and (first != name or words)
            and connected.intersection([first, *words[-1:]])
        ):
            message = (
                f"expected an edge in the syntax of the other lines, not {quote_truncated(name)}. "
                "If it is one name, put it in double quotes."
            )
            raise builder.create_error(builder.nodes[name], message)
