"""Log messages and progress bars. They go to stderr, because stdout is for results."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from propter.errors import replace_control_characters

ProgressCallback = Callable[[int], None]


def is_main_process() -> bool:
    """Whether this process is rank 0 of a launcher such as torchrun, or has no launcher."""
    return os.environ.get("RANK", "0") == "0" or "WORLD_SIZE" not in os.environ


def log_info(message: str) -> None:
    if is_main_process():
        print(replace_control_characters(message), file=sys.stderr, flush=True)


@contextmanager
def progress_bar(
    title: str, total: int, initial: int = 0, *, keep: bool = False
) -> Iterator[ProgressCallback]:
    """Show a progress bar and yield a callback that advances it. It is cleared on exit unless `keep`."""
    is_interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
    if not (is_main_process() and (keep or is_interactive)):
        yield lambda _: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = [
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    ]
    with Progress(*columns, console=Console(stderr=True), transient=not keep, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total, completed=initial)
        yield lambda count: bar.advance(task, count)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_duration(seconds: float) -> str:
    """Format `seconds` in the largest unit that gives a value of at least 2."""
    for unit, unit_seconds, decimals in [("days", 86_400, 1), ("hours", 3_600, 1), ("minutes", 60, 0)]:
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:,.{decimals}f} {unit}"
    return format_count(round(seconds), "second")
