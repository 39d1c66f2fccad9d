"""AsyncHow, which is published as a pickled dict of columns."""

from collections.abc import Iterator
from pathlib import Path

from propter.data.benchmarks import proscript
from propter.data.benchmarks.base import DatasetSpec, Parts, Row, load_pickle
from propter.data.benchmarks.graph_conversion import RawGraph, convert_graphs

_URL = "https://github.com/fangru-lin/graph-llm-asynchow-plan/raw/66f9bcffbe6caece8755df7927e14cece69b3160/data/async_benchmark.pkl"
_FILE_NAME = "asynchow.pkl"
_SPLITS = 5 * ["train"] + 2 * ["validation"] + 3 * ["test"]


def _iter_graphs(columns: Row) -> Iterator[RawGraph]:
    rows = zip(*(columns[name] for name in ("titles", "steps", "edge_list", "timedelta_dic")), strict=True)
    for title, texts, edges, durations in rows:
        steps = {str(number): text for number, text in enumerate(texts, start=1)}
        # A duration is [low, high], which differ only for months and years. It is None if it was unreadable.
        ranges = [durations.get(number) for number in steps]
        yield RawGraph(
            title, steps, edges, [low.total_seconds() / 60 for low, _ in ranges] if all(ranges) else ()
        )


def _convert_download(directory: Path) -> Parts:
    columns = load_pickle((directory / _FILE_NAME).read_bytes(), ["datetime.timedelta"])
    # Part of AsyncHow is a copy of proScript, including its test split.
    return convert_graphs(
        _iter_graphs(columns), _SPLITS, proscript.read_titles(directory, "train", "dev", "test")
    )


SPEC = DatasetSpec(
    "asynchow",
    "AsyncHow (Lin et al., 2024): dependency graphs and durations of wikiHow's steps",
    {_FILE_NAME: _URL} | proscript.ALL_SPLIT_URLS,
    _convert_download,
)
