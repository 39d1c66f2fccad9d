"""Graph files. Each format is one module, registered in `formats`."""

import gzip
import zlib
from collections.abc import Sequence
from pathlib import Path

from propter.errors import InputError, error_context
from propter.graphs.graph import Graph
from propter.utils import storage

MAX_CHARACTERS = 50_000_000


def read_graph(path: Path, query_names: Sequence[str] = ()) -> Graph:
    """Read a DAG. Nodes are named by their labels, unless `query_names` unambiguously uses their ids."""
    # Most commands read no graph, and need not compile the readers' patterns.
    from propter.graphs.readers.formats import parse_graph

    if path.suffix.lower() == ".gz":
        text, suffix = _read_gzip(path), Path(path.stem).suffix
    else:
        text, suffix = storage.read_text(path, MAX_CHARACTERS), path.suffix
    with error_context(storage.format_path(path)):
        return parse_graph(text, suffix.lower(), query_names)


def _read_gzip(path: Path) -> str:
    try:
        with gzip.open(path, "rt", encoding="utf-8-sig") as file:
            return storage.read_remaining(file, path, MAX_CHARACTERS)
    except (OSError, EOFError, zlib.error, UnicodeDecodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path} as gzip-compressed UTF-8 text: {cause}.") from None
