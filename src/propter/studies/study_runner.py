"""A study from start to end: its trials, its directory and its manifest."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from propter.errors import InputError
from propter.evaluation.evaluator import SCORES_FILE
from propter.studies import Scale, results, scheduler
from propter.studies.grid import Trial, expand_grid, find_study, read_study
from propter.training import run_directory, tracking
from propter.utils.config import PositiveInt, validate_value
from propter.utils.progress import format_count, format_duration, log_info
from propter.utils.storage import PathLike, lock_directory


class StudyRunner:
    """Takes the arguments of `propter.reproduce`. Only `run` writes files."""

    def __init__(
        self,
        name: PathLike,
        *,
        scale: Scale,
        data: Mapping[str, PathLike] | None,
        settings: Mapping[str, Any] | None,
        jobs: int | None,
        output: PathLike | None,
    ) -> None:
        scale = validate_value(Scale, scale, "scale")
        self._job_count = validate_value(PositiveInt | None, jobs, "jobs")
        path = find_study(name)
        study = read_study(path)
        self._trials = expand_grid(study, path.parent, scale, data or {}, dict(settings or {}))
        labels = {trial.directory_name: trial.labels for trial in self._trials}
        self._manifest = results.StudyManifest(path.stem, scale, study.description, labels)
        self.directory = Path(output or Path("runs", f"{path.stem}-{scale}"))

        saved = results.read_manifest(self.directory)
        if saved and (saved.name, saved.scale) != (path.stem, scale):
            raise InputError(
                f"{self.directory} holds {saved.name} at scale {saved.scale}. "
                "Choose another directory with -o."
            )
        for trial in self._trials:
            tracking.check_trackers(trial.recipe)
            run_directory.check_run_directory(self.directory / trial.directory_name, trial.recipe)

    def build_schedule(self) -> scheduler.Schedule:
        """Time and schedule the unfinished trials."""
        unfinished = [trial for trial in self._trials if not self._is_finished(trial)]
        log_info(
            f"{self._manifest.name} at scale {self._manifest.scale}: "
            f"{format_count(len(self._trials), 'cell')}, {len(self._trials) - len(unfinished)} finished."
        )
        return scheduler.build_schedule(unfinished, self._job_count)

    def run(self) -> None:
        schedule = self.build_schedule()
        with lock_directory(self.directory):
            results.write_manifest(self.directory, self._manifest)
            if schedule.trials:
                log_info(
                    f"Expect about {format_duration(schedule.seconds)}, with {schedule.job_count} at a time. "
                    f"The logs go in {self.directory}."
                )
                scheduler.run_trials(schedule, self.directory)

    def _is_finished(self, trial: Trial) -> bool:
        directory = self.directory / trial.directory_name
        needs_evaluation = trial.recipe.suites and not (directory / SCORES_FILE).exists()
        return run_directory.is_finished(directory) and not needs_evaluation
