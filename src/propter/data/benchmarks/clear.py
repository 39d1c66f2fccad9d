"""CLEAR, whose rows are a graph's description and one of six types of question about it."""

from pathlib import Path

from propter.data.benchmarks import base
from propter.example import Example
from propter.tasks.clear import TASK

_URL = "https://github.com/OpenCausaLab/CLEAR/archive/686f16d3f147e79a90acdba838356a8aac3df713.tar.gz"
_YES_NO_TYPE = "YN"
_LAYOUT = base.BenchmarkLayout(
    "clear", ("description", "question", "question_type"), "answer", ("task_type",)
)


def _parse_row(row: base.Row) -> Example | None:
    description, question, question_type = _LAYOUT.pop_texts(row)
    if question_type.upper() != _YES_NO_TYPE:
        return None
    # With the task set, a question in an unknown form is not mistaken for another task's.
    return Example(description, question, row.pop("label", None), _LAYOUT.build_meta(row), task=TASK)


def _convert_download(directory: Path) -> base.Parts:
    for path, content in base.iter_archive(directory, r"data/json_single/[\w-]+\.json"):
        yield Path(path).stem, base.parse_json_lines(content)


SPEC = base.DatasetSpec(
    "clear",
    "CLEAR (Chen et al., 2024): 20 tasks on causal graphs",
    {"clear.tar.gz": _URL},
    _convert_download,
    schemas={("graph_type", "task_type"): _parse_row},
    layout=_LAYOUT,
)
