"""Selects each node's name from its `name` attribute, its label and its id."""

import html
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from propter.errors import InputError, quote_truncated
from propter.utils.text import normalize_unicode

Naming = dict[str, str]  # each node id's name

_ENTITY = re.compile(r"&#?\w{1,32};")


def decode_entities(text: str) -> str:
    """Only those that end in ";", as `html.unescape` alone also decodes the "&reg" of "sex&region"."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def strip_markup(label: str) -> str:
    """The text of an HTML label."""
    spaced = re.sub(r"(?i)<(?:br|/td)\b[^<>]*+>", " ", label)
    return decode_entities(re.sub(r"</?[A-Za-z][^<>]*+>", "", spaced))


def assign_names(
    nodes: Sequence[str], attributes: Mapping[str, Mapping[str, str]], query_names: Sequence[str]
) -> Naming:
    """Name nodes by `name`, else by `label`, else by id: the first that covers most of `query_names`.

    A naming is ruled out if any of its names denotes another node in an earlier one. So a name has
    one meaning in a file, whatever the question.
    """
    aliases = [{node: node for node in nodes}]
    for key in ("label", "name"):
        if values := {node: row[key] for node, row in attributes.items() if row.get(key, "").strip()}:
            aliases.insert(0, {node: values.get(node, alias) for node, alias in aliases[0].items()})
    namings: list[Naming] = []
    denoted: dict[str, str] = {}
    for alias in aliases:
        naming = _make_unique(alias)
        if all(denoted.get(name, node) == node for node, name in naming.items()):
            namings.append(naming)
        denoted = {name: node for node, name in naming.items()} | denoted
    selected = max(namings, key=lambda naming: len(set(query_names).intersection(naming.values())))
    for name in set(query_names).difference(selected.values()):
        if len(matches := [node for node, alias in aliases[0].items() if alias == name]) > 1:
            choices = " or ".join(quote_truncated(selected[node]) for node in matches[:5])
            raise InputError(
                f"{len(matches)} nodes have the label {quote_truncated(name)}. Ask about {choices}."
            )
    return selected


def _make_unique(aliases: Naming) -> Naming:
    """Nodes that share an alias are named by their ids, qualified if the id is another node's alias."""
    naming = {node: " ".join(normalize_unicode(alias).split()) for node, alias in aliases.items()}
    counts = Counter(naming.values())
    used_names = {name for name, count in counts.items() if count == 1}
    for node, alias in naming.items():
        if counts[alias] > 1:
            name = node
            while name in used_names:
                name = f"{alias} ({name})"
            used_names.add(name)
            naming[node] = name
    return naming
