"""Time of each command and of its API function, and the command's peak memory, at two input sizes."""

import random
import shlex
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from measure import PROPTER_COMMAND, ProcessUsage, measure_process, measure_seconds
from shipped_text_models import list_procedure_steps

import propter
from propter.tasks import plans

STUDY_TEMPLATE = """[[grids]]
settings = {{ recipe = "transitivity", count = {0}, suites = "flipped-7" }}
axes.width.wide.width = 24
"""
NEWS_TEMPLATE = (
    "Heavy rain flooded the valley on day {0}, and officials closed the road after a bridge collapsed. "
)
QUESTION = "Are v1 and v2 d-separated given {v3}?"


class InputSize(NamedTuple):
    row_count: int
    node_count: int
    step_count: int


SIZES = {"small": InputSize(500, 20, 10), "large": InputSize(50_000, 5_000, 100)}


class Timing(NamedTuple):
    command: str
    usage: ProcessUsage
    function_seconds: float  # excluding imports


def _write_inputs(size: InputSize) -> None:
    rng = random.Random(7)
    propter.generate("shuffled-9", count=size.row_count, seed=7, output="rows.jsonl")
    edges = (f"v{rng.randrange(node)} -> v{node}" for node in range(1, size.node_count) for _ in range(2))
    Path("graph.txt").write_text("\n".join(edges))
    Path("steps.md").write_text(plans.format_plan(list_procedure_steps()[: size.step_count]))
    Path("news.txt").write_text("".join(map(NEWS_TEMPLATE.format, range(size.step_count))))
    Path("study.toml").write_text(STUDY_TEMPLATE.format(size.row_count // 10))
    for model in ("solver", "causal"):
        shutil.rmtree(f"{model}-scores", ignore_errors=True)
        propter.evaluate(model, "rows.jsonl", output=f"{model}-scores")


def _build_cases(size: InputSize) -> dict[str, Callable[[], object]]:
    """Map each command line to the equivalent API call."""
    count = size.row_count // 10
    return {
        "list": propter.list,
        f"generate ts1 --count {size.row_count} -o out.csv": lambda: propter.generate(
            "ts1", count=size.row_count, output="out.csv"
        ),
        "audit rows.jsonl": lambda: propter.audit("rows.jsonl"),
        "predict solver rows.jsonl": lambda: propter.predict("solver", "rows.jsonl"),
        "predict transitivity rows.jsonl": lambda: propter.predict("transitivity", "rows.jsonl"),
        "evaluate transitivity rows.jsonl": lambda: propter.evaluate("transitivity", "rows.jsonl"),
        f"ask '{QUESTION}' --graph graph.txt": lambda: propter.ask(QUESTION, graph="graph.txt"),
        "compare solver-scores causal-scores": lambda: propter.compare("solver-scores", "causal-scores"),
        "report causal-scores": lambda: propter.report("causal-scores"),
        f"train transitivity --set count={count} --no-eval": lambda: propter.train(
            "transitivity", settings={"count": count}, evaluate=False
        ),
        "reproduce study.toml": lambda: propter.reproduce("study.toml"),
        "plan steps.md": lambda: propter.plan("steps.md").to_dict(),
        "preconditions news.txt": lambda: propter.preconditions("news.txt"),
    }


def iter_timings(size: InputSize) -> Iterator[Timing]:
    _write_inputs(size)
    for command, function in _build_cases(size).items():
        arguments = shlex.split(command)
        usage = measure_process(*PROPTER_COMMAND, *arguments)
        shutil.rmtree("runs", ignore_errors=True)
        name = " ".join(arguments[:2]) if arguments[0] == "predict" else arguments[0]
        yield Timing(name, usage, measure_seconds(function))
