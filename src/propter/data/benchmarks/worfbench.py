"""The wikiHow part of WorFBench, in which a graph is the last message of a conversation."""

import json
import re
from pathlib import Path

from propter.data.benchmarks.base import DatasetSpec, Parts, Row
from propter.data.benchmarks.graph_conversion import RawGraph, convert_graphs

_URL = "https://github.com/zjunlp/WorFBench/raw/e6e1cb77f0bdb8ece9df9c4e15ff809aac2eac04/gold_traj/wikihow/graph_eval.json"
_FILE_NAME = "worfbench-wikihow.json"
_SPLITS = 6 * ["train"] + 4 * ["test"]


def _parse_conversation(row: Row) -> RawGraph:
    request, reply = (message["content"] for message in row["conversations"][-2:])
    title = re.search(r"Task: *(.+)", request)
    sections = re.fullmatch(r"\s*Nodes?:(.*)\nEdges?:(.*)", reply, re.DOTALL)
    if not title or not sections:
        raise ValueError(f"{row['id']} lacks 'Task:', 'Node:' or 'Edge:'")
    _, *cells = re.split(r"\n(\d+)[:.] *", sections[1])
    edges = re.findall(r"\(\s*(\w+)\s*,\s*(\w+)\s*\)", sections[2])
    return RawGraph(title[1].strip(), dict(zip(cells[::2], cells[1::2], strict=True)), edges)


def _convert_download(directory: Path) -> Parts:
    return convert_graphs(
        map(_parse_conversation, json.loads((directory / _FILE_NAME).read_bytes())), _SPLITS
    )


SPEC = DatasetSpec(
    "worfbench",
    "WorFBench (Qiao et al., 2025): dependency graphs of wikiHow's steps",
    {_FILE_NAME: _URL},
    _convert_download,
)
