"""Reading the results in run and study directories, for a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from propter.errors import InputError, error_context
from propter.evaluation.evaluator import PREDICTIONS_FILE, SCORES_FILE
from propter.evaluation.predictions import PredictionSet, read_predictions
from propter.models.trace import Trace
from propter.tasks.axioms import axiom
from propter.tasks.axioms.axiom import Axiom
from propter.training.file_names import AXIOM_FILE, METRICS_FILE, TRACE_FILE
from propter.utils import storage
from propter.utils.config import parse_config

FORMAT = 1
STUDY_FILE = "study.json"

_MAX_NAMES_IN_TITLE = 3


@dataclass(frozen=True)
class StudyManifest:
    """A study's `study.json`."""

    name: str
    scale: str
    description: str
    cells: dict[str, tuple[str, ...]]  # each trial's labels, by directory name


@dataclass(frozen=True)
class RunResult:
    """The stored results of one run or one evaluation."""

    name: str
    metrics: dict[str, Any]
    prediction_sets: list[PredictionSet]
    axioms: list[Axiom]
    by_construction: set[str]  # names of the test sets whose shifts the model is invariant to
    constant_answer_count: int  # the number of test sets that wrongly got one answer for every row
    trace: Trace | None

    @cached_property
    def by_size(self) -> dict[tuple[str, int], PredictionSet]:
        """The predictions by family and size. A file takes precedence over the generated suite."""
        return {
            predictions.family_and_size: predictions
            for predictions in sorted(self.prediction_sets, key=lambda predictions: predictions.is_file)
            if predictions.family_and_size
        }

    def get_predictions(self, task: str) -> PredictionSet | None:
        return next((predictions for predictions in self.prediction_sets if predictions.task == task), None)


@dataclass(frozen=True)
class RunGroup:
    """The runs that differ only in their seed."""

    labels: tuple[str, ...]
    runs: list[RunResult]

    @property
    def name(self) -> str:
        return "-".join(self.labels)

    def get_predictions_by_size(self, family: str) -> dict[int, list[PredictionSet]]:
        """Return each run's predictions on the suites of `family`, by size."""
        sizes = sorted({size for run in self.runs for name, size in run.by_size if name == family})
        return {
            size: [run.by_size[family, size] for run in self.runs if (family, size) in run.by_size]
            for size in sizes
        }


def write_manifest(directory: Path, manifest: StudyManifest) -> None:
    storage.write_json(directory / STUDY_FILE, {"format": FORMAT, **vars(manifest)})


def read_manifest(directory: Path) -> StudyManifest | None:
    """Return None if `directory` is not a study directory."""
    path = directory / STUDY_FILE
    if not path.exists():
        return None
    _, manifest_dict = storage.read_versioned_json(path, FORMAT)
    with error_context(str(path)):
        return parse_config(StudyManifest, manifest_dict)


def format_title(directories: Sequence[Path]) -> str:
    names = []
    for directory in directories[:_MAX_NAMES_IN_TITLE]:
        manifest = read_manifest(directory)
        names.append(f"{manifest.name}, at {manifest.scale} scale" if manifest else directory.resolve().name)
    if len(directories) > len(names):
        names.append(f"and {len(directories) - len(names)} more")
    return "; ".join(names)


def read_run_groups(directories: Sequence[Path]) -> list[RunGroup]:
    """Read directories of runs, evaluations and studies. Unfinished trials are skipped."""
    names = [directory.resolve().name for directory in directories]
    if len(set(names)) < len(names):
        names = [str(directory) for directory in directories]
    groups = []
    for directory, name in zip(directories, names, strict=True):
        if manifest := read_manifest(directory):
            groups += _read_study_groups(directory, manifest)
        else:
            groups.append(_read_single_run_group(directory, name))
    return groups


def _read_study_groups(directory: Path, manifest: StudyManifest) -> list[RunGroup]:
    runs_by_labels: dict[tuple[str, ...], list[RunResult]] = {}
    for name, labels in manifest.cells.items():
        if _has_results(directory / name):
            runs_by_labels.setdefault(labels, []).append(_read_run(directory / name, name))
    if not runs_by_labels:
        raise InputError(f"no cell of {directory} has finished yet.")
    return [RunGroup(labels, runs) for labels, runs in runs_by_labels.items()]


def _read_single_run_group(directory: Path, name: str) -> RunGroup:
    if not _has_results(directory):
        raise InputError(f"{directory} holds no finished run, evaluation or study.")
    if not (directory / METRICS_FILE).exists():
        # The directory of an evaluation need not be named after its model.
        model_name = Path(str(storage.read_json(directory / SCORES_FILE).get("model"))).name
        if model_name != name:
            name = f"{name} ({model_name})"
    return RunGroup((name,), [_read_run(directory, name)])


def _read_trace(path: Path) -> Trace | None:
    if not path.exists():
        return None
    fields = storage.read_json(path)
    with error_context(str(path)):
        return parse_config(Trace, fields)


def _has_results(directory: Path) -> bool:
    return (directory / METRICS_FILE).exists() or (directory / SCORES_FILE).exists()


def _read_run(directory: Path, name: str) -> RunResult:
    metrics = storage.read_json(directory / METRICS_FILE) if (directory / METRICS_FILE).exists() else {}
    results, prediction_sets = [], []
    if (directory / SCORES_FILE).exists():
        results = storage.read_json(directory / SCORES_FILE).get("results", [])
        prediction_sets = read_predictions(directory)
    prediction_count = sum(len(predictions.examples) for predictions in prediction_sets)
    if sum(result["rows"] for result in results) != prediction_count:
        raise InputError(
            f"{directory} is damaged: its {SCORES_FILE} and {PREDICTIONS_FILE} have different row counts."
        )
    return RunResult(
        name,
        metrics,
        prediction_sets,
        axioms=[axiom.load_axiom(path) for path in sorted(directory.glob(AXIOM_FILE.format("*")))],
        by_construction={result["name"] for result in results if result["by_construction"]},
        trace=_read_trace(directory / TRACE_FILE),
        constant_answer_count=sum(1 for result in results if result["constant_answer"]),
    )
