"""MSComplexTasks, whose subtasks were collected from web pages."""

import json
from pathlib import Path

from propter.data.benchmarks.base import DatasetSpec, Parts, Row
from propter.data.benchmarks.graph_conversion import RawGraph, convert_graphs
from propter.utils.progress import format_count, log_info

_URL = "https://github.com/microsoft/MSComplexTasks/raw/5812ba4f593401aaf45cbe8fb38c08cb0ee4b634/task_subtask_dataset.json"
_FILE_NAME = "mscomplextasks.json"


def _parse_task(task: Row) -> RawGraph:
    steps = {subtask["id"]: subtask["name"] for subtask in task["subtasks"]}
    return RawGraph(
        task["task"], steps, [(edge["parent"], edge["child"]) for edge in task["subtask_dependencies"]]
    )


def _convert_download(directory: Path) -> Parts:
    tasks = json.loads((directory / _FILE_NAME).read_bytes())
    graphs = [_parse_task(task) for task in tasks if task.get("subtask_dependencies")]
    log_info(f"Left out {format_count(len(tasks) - len(graphs), 'task')} without annotated dependencies.")
    return convert_graphs(graphs)


SPEC = DatasetSpec(
    "mscomplextasks",
    "MSComplexTasks (Zhang et al., 2021): noisy dependency graphs of subtasks from web pages",
    {_FILE_NAME: _URL},
    _convert_download,
)
