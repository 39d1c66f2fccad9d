"""The bundled procedures in `data/workflows`, which are model-written and model-labelled.

A file is one domain, with the tables `train` and `validation`. A procedure has one step per line:

    3. Text of the step. <- 1 2

The numbers after the arrow are the steps that it directly needs.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from propter.data.benchmarks.base import DatasetSpec, Parts, Row
from propter.utils import storage

_PATHS = tuple(sorted((Path(__file__).parents[1] / "workflows").glob("*.toml")))


def parse_procedure(text: str) -> Row:
    """Return `steps` and `edges`. Raise ValueError for a misnumbered line or a later prerequisite."""
    steps, edges = [], []
    for index, line in enumerate(text.splitlines()):
        match = re.fullmatch(rf"{index + 1}\. ([^<]+?)(?: <-((?: \d+)+))?", line)
        sources = [int(number) - 1 for number in (match[2] or "").split()] if match else []
        if not match or not all(0 <= source < index for source in sources):
            raise ValueError(f"expected step {index + 1} with earlier steps as prerequisites, not {line!r}")
        steps.append(match[1])
        edges += [(source, index) for source in sources]
    return {"steps": steps, "edges": edges}


def iter_rows(split: str) -> Iterator[Row]:
    for path in _PATHS:
        for title, text in storage.read_toml(path)[split].items():
            yield {"title": title, "domain": path.stem} | parse_procedure(text)


def _convert_files(_: Path) -> Parts:
    return [(split, iter_rows(split)) for split in ("train", "validation")]


SPEC = DatasetSpec(
    "workflows",
    "model-labelled dependency graphs of workplace and household procedures; bundled in the package",
    {},
    _convert_files,
    bundled_paths=_PATHS,
)
