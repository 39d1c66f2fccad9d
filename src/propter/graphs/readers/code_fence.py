"""A graph in a fenced code block of a Markdown document."""

import re

from propter.errors import InputError, quote_truncated

_MAX_CHARACTERS = 1_000_000  # markdown-it parses about 1 MB in a few seconds
_SUFFIXES = {"mermaid": ".mmd", "dot": ".dot", "graphviz": ".dot", "dagitty": ".dagitty"}
_FENCE = re.compile(r"^[ >]*+(?:```|~~~)", re.MULTILINE)


def extract_graph(text: str, suffix: str) -> tuple[str, str]:
    """The block's text, at its original line numbers, and its suffix. Other text is returned unchanged."""
    if not (("```" in text or "~~~" in text) and _FENCE.search(text)):
        return text, suffix
    if len(text) > _MAX_CHARACTERS:
        raise InputError(f"a Markdown file may have at most {_MAX_CHARACTERS:,} characters.")
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().disable("inline").parse(text)
    blocks = [
        (token.map[0] + 1, "".join(re.findall(r"\w+", token.info.lower())[:1]), token.content)
        for token in tokens
        if token.type == "fence" and token.map
    ]
    if tagged := [block for block in blocks if block[1] in _SUFFIXES]:
        blocks = tagged
    else:  # without a language, nothing says that the graph ends where the block does
        for token in tokens:
            if token.type != "fence" and token.map and re.search("->|<-|[→←↔]", token.content):
                raise InputError(
                    f"line {token.map[0] + 1}: {quote_truncated(token.content)} is outside the code block."
                )
    if not blocks:
        return text, suffix
    if len(blocks) > 1:
        raise InputError(f"line {blocks[1][0]}: the file has a second code block. Keep one graph in a file.")
    [(line, language, content)] = blocks
    return "\n" * line + content, _SUFFIXES.get(language, suffix)
