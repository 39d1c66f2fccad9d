"""Distributing trials over the GPUs or CPU cores, with one worker process for each trial."""

import os
import subprocess
import sys
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil
import torch

from propter.errors import InputError, error_context
from propter.studies import worker
from propter.studies.cost import Cost, CostEstimator
from propter.studies.grid import Trial
from propter.utils.progress import format_count, log_info

_MEMORY_SAFETY_FACTOR = 1.5  # a full batch needs more memory than the few examples that were timed
_POLL_INTERVAL_SECONDS = 0.1


class Schedule(NamedTuple):
    trials: list[Trial]  # longest first, so that no long trial runs alone at the end
    job_count: int
    seconds: float  # the estimated wall time


def build_schedule(trials: Sequence[Trial], job_count: int | None) -> Schedule:
    """By default, there is one job for each GPU, or for each core as far as memory allows."""
    if not trials:
        return Schedule([], 0, 0.0)
    available_bytes = psutil.virtual_memory().available
    slot_count = min(job_count or torch.cuda.device_count() or torch.get_num_threads(), len(trials))
    costs = _estimate_costs(trials, _get_threads_per_job(slot_count))
    if job_count is None:
        bytes_per_job = _MEMORY_SAFETY_FACTOR * max(cost.memory_bytes for cost in costs)
        slot_count = max(1, min(slot_count, int(available_bytes / bytes_per_job)))

    order = sorted(range(len(trials)), key=costs.__getitem__, reverse=True)
    slot_seconds = [0.0] * slot_count
    for index in order:
        slot_seconds[slot_seconds.index(min(slot_seconds))] += costs[index].seconds
    return Schedule([trials[index] for index in order], slot_count, max(slot_seconds))


def run_trials(schedule: Schedule, directory: Path) -> None:
    """Run every trial, even if some fail; then raise InputError for the first failure."""
    pending = deque((trial, worker.serialize_job(trial.recipe)) for trial in schedule.trials)
    running: dict[int, tuple[Trial, subprocess.Popen[bytes]]] = {}  # by slot
    failures = []
    try:
        while pending or running:
            for slot in range(schedule.job_count):
                if pending and slot not in running:
                    trial, job = pending.popleft()
                    environment = _build_environment(slot, schedule.job_count)
                    run_directory = directory / trial.directory_name
                    log_path = _get_log_path(trial, directory)
                    running[slot] = trial, worker.start_worker(job, run_directory, log_path, environment)
            time.sleep(_POLL_INTERVAL_SECONDS)
            for slot, (trial, process) in list(running.items()):
                if process.poll() is None:
                    continue
                del running[slot]
                process.communicate()
                completed_count = len(schedule.trials) - len(pending) - len(running)
                status = "failed" if process.returncode else "is done"
                log_info(f"[{completed_count}/{len(schedule.trials)}] {trial.directory_name} {status}.")
                if process.returncode:
                    failures.append(_describe_failure(process.returncode, _get_log_path(trial, directory)))
    except KeyboardInterrupt:
        log_info("Stopped. Run the same command to resume.")
        raise
    finally:
        for _, process in running.values():
            process.communicate()  # closes the worker's stdin, which makes it exit
    if failures:
        raise InputError(
            f"{format_count(len(failures), 'cell')} failed, and the rest are done. {failures[0]}"
        )


@torch.random.fork_rng(devices=range(torch.cuda.device_count()))  # keeps the caller's RNG state
def _estimate_costs(trials: Sequence[Trial], thread_count: int) -> list[Cost]:
    original_thread_count = torch.get_num_threads()
    estimator = CostEstimator()
    costs = []
    torch.set_num_threads(thread_count)
    try:
        for trial in trials:
            with error_context(f"cell {trial.directory_name}"):
                costs.append(estimator.estimate_cost(trial.recipe))
    finally:
        torch.set_num_threads(original_thread_count)
        torch.cuda.empty_cache()
    return costs


def _get_threads_per_job(job_count: int) -> int:
    return max(1, torch.get_num_threads() // job_count)


def _get_log_path(trial: Trial, directory: Path) -> Path:
    return directory / f"{trial.directory_name}.log"


def _build_environment(slot: int, job_count: int) -> dict[str, str]:
    thread_count = str(_get_threads_per_job(job_count))
    variables = {
        "OMP_NUM_THREADS": thread_count,
        "MKL_NUM_THREADS": thread_count,
        "PYTHONUTF8": "1",
        # Registered models and tasks may refer to modules beside the user's script.
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
    }
    if gpu_count := torch.cuda.device_count():
        visible_devices = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpu_count))))
        variables["CUDA_VISIBLE_DEVICES"] = visible_devices.split(",")[slot % gpu_count]
    return os.environ | variables


def _describe_failure(return_code: int, log_path: Path) -> str:
    if return_code < 0:
        return f"{log_path.stem} was killed, perhaps for lack of memory. Try fewer --jobs."
    last_line = log_path.read_text("utf-8", "replace").strip().rpartition("\n")[2]
    return f"{log_path} ends: {last_line.removeprefix('Error: ')}"
