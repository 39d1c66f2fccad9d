"""CounterBench, whose rows are Boolean causal rules and a counterfactual question."""

from pathlib import Path

from propter.data.benchmarks import base
from propter.example import Example

_URL = f"{base.HUB_URL}/CounterBench/CounterBench/resolve/c6225dfa00b7a89ccfeae67797b9a6d80e48e44c"
_FILE_NAMES = {"v1": "data_balanced_alpha_V1.json", "v2": "data_balanced_backdoor_V2.json"}  # by part
_LAYOUT = base.BenchmarkLayout("counterbench", ("given_info", "question"), "answer", ("type",))


def _parse_row(row: base.Row) -> Example | None:
    rules, question = _LAYOUT.pop_texts(row)
    if isinstance(row.get("meta"), dict):
        row = row.pop("meta") | row
    return _LAYOUT.build_example(rules, question, row)


def _convert_download(directory: Path) -> base.Parts:
    return [(part, directory / file_name) for part, file_name in _FILE_NAMES.items()]


SPEC = base.DatasetSpec(
    "counterbench",
    "CounterBench (Chen et al., 2025): counterfactuals in deterministic models with nonsense names",
    {file_name: f"{_URL}/{file_name}" for file_name in _FILE_NAMES.values()},
    _convert_download,
    row_counts={"v1.jsonl": 1_000, "v2.jsonl": 200},
    schemas={("given_info", "question_id"): _parse_row},
    layout=_LAYOUT,
)
