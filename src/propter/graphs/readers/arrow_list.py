"""Edge lists with arrows, such as `A -> B <- C`."""

import re

from propter.errors import InputError, quote_truncated
from propter.graphs.readers.attributes import parse_arrow
from propter.graphs.readers.builder import GraphBuilder
from propter.graphs.readers.lines import Lines
from propter.graphs.readers.name_checks import check_isolated_names, check_lists, create_comment_error

_ARROW = r"(?<=\s)(?:o-++[>o-]?|<?-++o)(?=\s)|<--?>|-->|<--|->|<-|==?>|---?|[→←↔⟶⟵⇒]"
_DELIMITER = re.compile(rf'"[^"]*+"|({_ARROW}|;)')
_NAME = re.compile(r'[^",;{}\[\]<>|~]++')
_BULLET_OR_WEIGHT = re.compile(
    r"^(?:[-*`=\u2022\u2018\u201c]|\d++[.)]\s|[^\w\s]++\s|'.*'$)|(?:\s\(?-?\d*+\.\d++\)?|\s[^\w\s%]++|[=:!/@-])$"
)
_ANNOTATION = re.compile(r"^\d++ | -?\d++$| ?[(:#].*+|\.$")
_COUNT_NAME = re.compile(r"# (?:of |\d)")


def has_arrow(line: str) -> bool:
    return any(match[1] not in (None, ";") for match in _DELIMITER.finditer(line))


def parse(lines: Lines, comments: Lines, builder: GraphBuilder) -> None:
    names: dict[str, str] = {}  # by spelling, so that each is validated once
    isolated, interior = [], []
    for builder.location, line in lines.items():
        for chain in _split_chains(line):
            for spelling in chain[::2]:
                if spelling not in names:
                    names[spelling] = _parse_name(spelling, line)
            if len(chain) == 1:
                builder.add_node(names[chain[0]])
                isolated.append(chain[0])
            interior += chain[2:-1:2]
            for index in range(1, len(chain), 2):
                builder.add_edge(
                    names[chain[index - 1]], parse_arrow(chain[index]) or "--", names[chain[index + 1]]
                )
    unquoted = {
        spelling: name for spelling, name in names.items() if spelling[0] != '"' and not name.isalnum()
    }
    check_isolated_names([unquoted[spelling] for spelling in isolated if spelling in unquoted], builder)
    check_lists(unquoted.values(), builder)
    for name in unquoted.values():
        if (stem := _ANNOTATION.sub("", name)) != name and stem in builder.nodes:
            raise _create_ambiguity_error(name, f"{quote_truncated(stem)} with an annotation", builder)
    for name in filter(None, map(unquoted.get, interior)):
        if len(words := name.split()) == 2 and words[0] == words[1]:
            raise _create_ambiguity_error(name, "the end of one edge and the start of another", builder)
    for number, comment in comments.items():
        if _COUNT_NAME.match(comment) and has_arrow(comment):
            raise create_comment_error(comment, number, builder)


def _split_chains(line: str) -> list[list[str]]:
    """The line's statements, each as names with the arrows between them."""
    chains, start = [list[str]()], 0
    for match in _DELIMITER.finditer(line):
        if match[1]:
            chains[-1].append(line[start : match.start()].strip())
            if match[1] == ";":
                chains.append([])
            else:
                chains[-1].append(match[1])
            start = match.end()
    chains[-1].append(line[start:].strip())
    return [chain for chain in chains if chain != [""]]


def _parse_name(spelling: str, line: str) -> str:
    if spelling.isalnum():
        return spelling
    if quoted := re.fullmatch(r'"\s*+([^"]++)"', spelling):
        return " ".join(quoted[1].split())
    if not _NAME.fullmatch(spelling) or _BULLET_OR_WEIGHT.search(spelling):
        raise InputError(
            f"expected one name on each side of an arrow, not {quote_truncated(line)}. Put an unusual name "
            "in double quotes, or a header such as 'from,to' above a table."
        )
    return " ".join(spelling.split())


def _create_ambiguity_error(name: str, interpretation: str, builder: GraphBuilder) -> InputError:
    message = f"{quote_truncated(name)} may be {interpretation}. If it is one name, put it in double quotes."
    return builder.create_error(builder.nodes[name], message)
