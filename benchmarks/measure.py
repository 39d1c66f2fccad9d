"""Wall time and peak memory of functions and processes."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

PROPTER_COMMAND = [sys.executable, "-m", "propter"]

# A child's peak RSS starts at its parent's, so a small launcher process starts the measured command.
_LAUNCHER_SCRIPT = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
exit_code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(exit_code)
"""


class ProcessUsage(NamedTuple):
    seconds: float
    peak_megabytes: float


def measure_process(*command: str) -> ProcessUsage:
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONUNBUFFERED"}
    launcher = [sys.executable, "-Sc", _LAUNCHER_SCRIPT, *command]
    process = subprocess.run(launcher, capture_output=True, text=True, env=environment)
    if process.returncode:
        raise RuntimeError(f"{command} failed: {process.stderr}")
    seconds, max_rss = map(float, process.stdout.split())
    return ProcessUsage(seconds, max_rss / (2**20 if sys.platform == "darwin" else 2**10))


def measure_seconds(function: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def measure_min_seconds(repeat_count: int, *functions: Callable[[], object]) -> list[float]:
    """Return each function's shortest time. The calls are interleaved, so that other load affects all."""
    repeats = [list(map(measure_seconds, functions)) for _ in range(repeat_count)]
    return list(map(min, zip(*repeats, strict=True)))
