"""The registry of graph formats, and the selection of one by signature or suffix."""

from collections.abc import Sequence

from propter.errors import InputError, error_context
from propter.graphs.graph import Graph
from propter.graphs.readers import (
    adjacency_list,
    bif,
    code_fence,
    dagitty_legacy,
    dot,
    edge_list,
    gexf,
    gml,
    graphml,
    hugin,
    mermaid,
    model_string,
    node_link,
    tetrad,
    unsupported,
    xmlbif,
)
from propter.graphs.readers.builder import Format, GraphBuilder
from propter.utils.text import normalize_unicode

# In order of precedence: a signature that is anchored at the start of the file comes first.
FORMATS = (
    graphml.FORMAT,
    gexf.FORMAT,
    xmlbif.FORMAT,
    dot.FORMAT,
    gml.FORMAT,
    mermaid.FORMAT,
    tetrad.FORMAT,
    bif.FORMAT,
    hugin.FORMAT,
    node_link.FORMAT,
    model_string.FORMAT,
    *unsupported.FORMATS,
    dagitty_legacy.FORMAT,
    adjacency_list.FORMAT,
    dot.HEADERLESS_FORMAT,
    edge_list.WEIGHTED_FORMAT,
)


def parse_graph(text: str, suffix: str, query_names: Sequence[str]) -> Graph:
    text = normalize_unicode(text.replace("\r\n", "\n").replace("\r", "\n"))
    if "\0" in text:
        raise InputError("the file has NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")
    if not text or text.isspace():
        raise InputError("the file is empty.")
    builder = GraphBuilder()
    try:
        text, suffix = code_fence.extract_graph(text, suffix)
        _select_format(text, suffix).parse(text, builder)
        return builder.build(query_names)
    except InputError:
        with error_context(builder.format_location()):
            raise


def _select_format(text: str, suffix: str) -> Format:
    """The signature outranks the suffix, as several formats share `.net`, `.bif` and `.xml`."""
    by_suffix = next((candidate for candidate in FORMATS if suffix in candidate.suffixes), edge_list.FORMAT)
    return next((candidate for candidate in FORMATS if candidate.has_signature(text)), by_suffix)
