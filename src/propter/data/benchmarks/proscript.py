"""proScript: its development split as pairs of steps, and its training split as graphs."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

from propter.data.benchmarks.base import DatasetSpec, Parts, Row, parse_json_lines
from propter.data.benchmarks.graph_conversion import RawGraph, convert_graphs, format_step, normalize_title
from propter.tasks import plans
from propter.utils.rng import SeededRandom

_URL = "https://github.com/reasoning-machines/CoCoGen/raw/bd38f89955fcb30eaf4f824191d5be902c725966/data/proscript_edge_prediction/dev.jsonl"
_FILE_NAME = "proscript-dev.jsonl"
_SIMPLIFIED_URL = "https://github.com/CyrenElysian/Non-Sequence/raw/266ef5f95065997d516a5c87f262381496f62848/proscript_simple"
ALL_SPLIT_URLS = {_FILE_NAME: _URL} | {
    f"proscript-{split}.json": f"{_SIMPLIFIED_URL}/{split}.json" for split in ("train", "test")
}


def _read_scripts(directory: Path, split: str) -> list[Row]:
    if split == "dev":
        return parse_json_lines((directory / _FILE_NAME).read_bytes())
    scripts: list[Row] = json.loads((directory / f"proscript-{split}.json").read_bytes())
    return scripts


def read_titles(directory: Path, *splits: str) -> set[str]:
    """Return the normalized titles of `splits`, from a download of ALL_SPLIT_URLS."""
    return {
        normalize_title(script["scenario"]) for split in splits for script in _read_scripts(directory, split)
    }


def _iter_step_pairs(script: Row) -> Iterator[Row]:
    """Yield every pair of steps, in a random topological order. The label is Yes if a path joins them."""
    import networkx as nx

    graph: Any = nx.DiGraph([edge.split("->") for edge in script["gold_edges_for_prediction"]])
    if not nx.is_directed_acyclic_graph(graph):
        return
    # The last two events are the decision to start and the goal, which are not steps.
    texts = dict(sorted(script["events"].items(), key=lambda event: int(event[0]))[:-2])
    graph.add_nodes_from(texts)
    get_rank = SeededRandom("proscript", script["scenario"]).shuffled(sorted(graph)).index
    order = [node for node in nx.lexicographical_topological_sort(graph, get_rank) if node in texts]
    premise = plans.format_plan([format_step(texts[node]) for node in order])
    for earlier, later in combinations(range(len(order)), 2):
        label = nx.has_path(graph, order[earlier], order[later])
        yield plans.build_example(premise, earlier, later, label, {"title": script["scenario"]}).to_row()


def _convert_download(directory: Path) -> Parts:
    parts: dict[str, list[Row]] = defaultdict(list)
    for script in _read_scripts(directory, "dev"):
        bucket = zlib.crc32(script["scenario"].lower().encode()) % 10
        split = "test" if bucket >= 7 else "validation" if bucket == 6 else "train"
        parts[split] += _iter_step_pairs(script)
    return parts.items()


def _parse_simplified_script(script: Row) -> RawGraph:
    # The simplified copy has no event for the decision to start. Its last event is the goal.
    steps = dict(sorted(script["events"].items(), key=lambda event: int(event[0]))[:-1])
    return RawGraph(
        script["scenario"], steps, [edge.split("->") for edge in script["gold_edges_for_prediction"]]
    )


def _convert_training_split(directory: Path) -> Parts:
    graphs = map(_parse_simplified_script, _read_scripts(directory, "train"))
    return convert_graphs(graphs, excluded_titles=read_titles(directory, "dev", "test"))


SPEC = DatasetSpec(
    "proscript",
    "proScript (Sakaguchi et al., 2021): dependencies between the steps of everyday plans",
    {_FILE_NAME: _URL},
    _convert_download,
)
TRAIN_SPEC = DatasetSpec(
    "proscript-train",
    "proScript's training split (Sakaguchi et al., 2021): dependency graphs of everyday plans",
    ALL_SPLIT_URLS,
    _convert_training_split,
)
