"""One function for each command. Heavy libraries are imported on use, to keep start-up fast."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from propter import models
from propter.auditing.findings import Findings, run_audit
from propter.data.dataset import Data
from propter.data.download import fetch_dataset
from propter.data.files import write_examples
from propter.data.streaming import StreamingDataset, open_datasets
from propter.data.synthetic import configure_dataset
from propter.errors import InputError
from propter.evaluation.inference import iter_predictions
from propter.evaluation.question_answering import Answer, answer_question
from propter.example import Example
from propter.extraction.dependency_graph import Pair, Plan
from propter.models import Model
from propter.reporting import PlanFormat
from propter.reporting.terminal import format_usage
from propter.studies import Scale
from propter.tasks.axioms.axiom import Axiom, load_axiom
from propter.tasks.names import Split
from propter.training.file_names import REPORT_FILE
from propter.utils.argument_checks import validate_arguments
from propter.utils.progress import is_main_process, log_info
from propter.utils.storage import PathLike, expand_directories

if TYPE_CHECKING:
    from propter.evaluation.comparison import Comparison
    from propter.evaluation.evaluator import Evaluation
    from propter.extraction.events import Sentence
    from propter.reporting.report.page import Report

RunDirectories = PathLike | Sequence[PathLike]


@dataclass(frozen=True)
class Run:
    """A finished run. It is path-like, so it can replace its directory, as in `propter.load(run)`."""

    folder: Path
    metrics: dict[str, Any]
    evaluation: "Evaluation | None"

    def __fspath__(self) -> str:
        return str(self.folder)


@validate_arguments
def train(
    recipe: PathLike,
    *,
    data: Mapping[str, PathLike] | PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    task: PathLike | None = None,
    seed: int | None = None,
    evaluate: bool = True,
    output: PathLike | None = None,
) -> Run:
    """Train a recipe or an axiom, built in or from a TOML file, evaluate it, and write its report.

    `data` replaces the data of the recipe's only source, or of the sources that it names. Repeating
    the call resumes an interrupted run, and does not retrain a finished one.
    """
    from propter.training.run import resolve_run, run_training

    resolved_recipe, directory = resolve_run(
        recipe, data=data, settings=settings, task=task, seed=seed, output=output
    )
    metrics, evaluation = run_training(resolved_recipe, directory, evaluate=evaluate)
    if is_main_process():
        report(directory)
    return Run(directory, metrics, evaluation)


@validate_arguments
def reproduce(
    study: PathLike,
    *,
    scale: Scale = "laptop",
    data: Mapping[str, PathLike] | None = None,
    settings: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    output: PathLike | None = None,
) -> "Report":
    """Train and evaluate every cell of a study, built in or from a TOML file, and write its report.

    `data` and `settings` apply to each cell that has such a source or setting. `jobs` cells run in
    parallel. Repeating the call skips the finished cells and resumes the others.
    """
    from propter.reporting.report.page import check_report_path
    from propter.studies.study_runner import StudyRunner

    runner = StudyRunner(study, scale=scale, data=data, settings=settings, jobs=jobs, output=output)
    check_report_path(runner.directory / REPORT_FILE)
    runner.run()
    return report(runner.directory)


@validate_arguments
def estimate(
    study: PathLike,
    *,
    scale: Scale = "laptop",
    data: Mapping[str, PathLike] | None = None,
    settings: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    output: PathLike | None = None,
) -> float:
    """Return the seconds that `reproduce` would take on this machine, from a few timed steps of each cell."""
    from propter.reporting.report.page import check_report_path
    from propter.studies.study_runner import StudyRunner

    runner = StudyRunner(study, scale=scale, data=data, settings=settings, jobs=jobs, output=output)
    check_report_path(runner.directory / REPORT_FILE)
    return runner.build_schedule().seconds


@validate_arguments
def report(*runs: RunDirectories, output: PathLike | None = None) -> "Report":
    """Write an HTML report on runs, evaluations or studies, and its tables and plots as separate files.

    `output` defaults to report.html: in the directory of a single run, or else in the working directory.
    """
    from propter.reporting.report.page import write_report

    return write_report([directory for run in runs for directory in expand_directories(run)], output)


@validate_arguments
def generate(
    name: PathLike,
    *,
    settings: Mapping[str, Any] | None = None,
    count: int | None = None,
    seed: int = 0,
    split: Split | None = None,
    output: PathLike | None = None,
) -> list[Example]:
    """Return the examples of a training set or a suite, and write them to `output` if it is given.

    `split` defaults to "train" for a training set, and to "test" for a suite.
    """
    examples = configure_dataset(name, settings, count, split, output).materialize(int(seed))
    if output:
        write_examples(examples, Path(output))
    return examples


@validate_arguments
def stream(
    name: PathLike,
    *,
    settings: Mapping[str, Any] | None = None,
    count: int | None = None,
    seed: int = 0,
    split: Split | None = None,
) -> Iterator[Example]:
    """Yield the examples of `generate` in constant memory."""
    return configure_dataset(name, settings, count, split).iter_examples(int(seed))


@validate_arguments
def fetch(name: str) -> Path:
    """Return the directory of a published data set. It is downloaded and converted on first use."""
    return fetch_dataset(name)


@validate_arguments
def load(model: PathLike | Model, settings: Mapping[str, Any] | None = None) -> Model:
    """Load a run directory, a bundled model by name, "solver", "hf:NAME" or "openai:NAME".

    `settings` configure a language model's prompting and decoding, such as `shots` and `temperature`.
    """
    return models.load(model, settings)


@validate_arguments
def predict(
    model: PathLike | Model,
    data: Data,
    *,
    settings: Mapping[str, Any] | None = None,
    task: PathLike | None = None,
) -> list[dict[str, Any]]:
    """Return the rows of `data`, in order, each with the model's "prediction" and "p_yes".

    Both are None where a language model gave no usable answer. `settings` are a language model's.
    Rows with wrong labels, cycles or unknown variables are answered too, and counted on stderr.
    """
    return list(predictions(model, data, settings=settings, task=task))


@validate_arguments
def predictions(
    model: PathLike | Model,
    data: Data,
    *,
    settings: Mapping[str, Any] | None = None,
    task: PathLike | None = None,
) -> Iterator[dict[str, Any]]:
    """Yield the rows of `predict` in constant memory. All rows are validated before the first is yielded."""
    loaded_model, datasets = _load_inputs(model, [data], settings, task)
    yield from iter_predictions(loaded_model, datasets)
    if usage := loaded_model.get_usage_metadata().get("usage"):
        log_info(format_usage(usage))


@validate_arguments
def evaluate(
    model: PathLike | Model,
    *data: Data,
    settings: Mapping[str, Any] | None = None,
    task: PathLike | None = None,
    output: PathLike | None = None,
) -> "Evaluation":
    """Score a model separately on each file, directory, suite or list of examples.

    `task` is the questions' axiom, if the model was not trained on it. `settings` are a language model's.
    The scores and every prediction are written to the directory `output`.
    """
    from propter.evaluation import evaluator

    if not data:
        raise InputError("name at least one file or suite to evaluate on.")
    if output:
        evaluator.check_output_directory(Path(output))
    loaded_model, datasets = _load_inputs(model, data, settings, task)
    name = type(model).__name__.lower() if isinstance(model, Model) else os.fspath(model)
    return evaluator.evaluate_model(loaded_model, name, datasets, Path(output) if output else None)


@validate_arguments
def compare(baseline: RunDirectories, other: RunDirectories) -> "list[Comparison]":
    """Compare two groups of runs on each test set that all of them were scored on.

    A group is a directory with predictions, or one for each seed: a list, or a pattern such as "runs/ft-*".
    """
    from propter.evaluation.comparison import compare_directories

    return compare_directories(expand_directories(baseline), expand_directories(other))


@validate_arguments
def ask(
    question: str,
    *,
    premise: str | None = None,
    graph: PathLike | None = None,
    model: PathLike | Model | None = None,
    task: PathLike | None = None,
) -> Answer:
    """Return the exact answer about a premise or a graph file, with its proof and a model's P(yes).

    For sentences that no solver parses, return a text model's prediction, with `predicted` set.
    Raises InputError for other text, a cycle or an unknown variable.
    """
    if (premise is None) == (graph is None):
        raise InputError("give either a premise or a graph file.")
    loaded_model = models.load(model) if model else None
    axioms = _resolve_axioms(task, loaded_model)
    return answer_question(question, premise or "", Path(graph) if graph else None, loaded_model, axioms)


@validate_arguments
def audit(*data: Data, task: PathLike | None = None, fix: PathLike | None = None) -> Findings:
    """Check files, directories or suites for wrong labels, duplicates, overlap and shortcuts.

    The directory `fix` gets a copy of each file, with the wrong labels replaced by the solver's.
    """
    if not data:
        raise InputError("name at least one file to audit.")
    return run_audit(data, _resolve_axioms(task, None), Path(fix) if fix else None)


@validate_arguments
def plan(
    file: PathLike | None = None,
    *,
    text: str | None = None,
    model: PathLike | Model | None = None,
    dependent: Sequence[Pair] = (),
    independent: Sequence[Pair] = (),
    safe_below: float | None = None,
    settings: Mapping[str, Any] | None = None,
    stated_only: bool = False,
    workers: int | None = None,
    durations: Mapping[int, float | str] | None = None,
    default_duration: float | str | None = None,
) -> Plan:
    """Predict the dependencies between the steps of a procedure, and schedule them. Indices start at 0.

    In each pair of `dependent`, the second step depends on the first. `dependent` and `independent` override
    the model. Any other pair stays ordered unless its P(yes) is below `safe_below`. `settings` are a language
    model's, and with `stated_only` no model is used. `durations` override those of the procedure, and
    `default_duration` is assumed for a step with none. Each is a number of minutes, or text such as "2 h".
    """
    from propter.extraction.planner import build_plan
    from propter.extraction.readers.loader import load_procedure

    return build_plan(
        load_procedure(file, text),
        model=model,
        dependent=dependent,
        independent=independent,
        safe_below=safe_below,
        settings=settings or {},
        stated_only=stated_only,
        workers=workers,
        durations=durations or {},
        default_duration=default_duration,
        on_usage=lambda usage: log_info(format_usage(usage)),
    )


@validate_arguments
def render(plan: Plan, form: PlanFormat = "text") -> str:
    """Format `plan` as `propter plan --format` does."""
    from propter.reporting.plan_formats import format_plan

    return format_plan(plan, form)


@validate_arguments
def preconditions(
    file: PathLike | None = None,
    *,
    text: str | None = None,
    model: PathLike | Model | None = None,
    threshold: float = 0.5,
) -> "list[Sentence]":
    """Predict the events in each sentence, and the preconditions whose P(yes) is above `threshold`.

    If any event is marked as in [[rain]], only the marked events are used.
    """
    from propter.extraction.events import extract_preconditions

    return extract_preconditions(file, text, model, threshold)


@validate_arguments
def export(run: PathLike, output: PathLike) -> Path:
    """Write a fine-tuned `language` or `seq2seq` model as a directory that plain `transformers` loads."""
    from propter.models.export import export_model

    export_model(models.resolve_model_directory(run), Path(output))
    return Path(output)


def _resolve_axioms(task: PathLike | None, model: Model | None) -> list[Axiom]:
    """The axiom that the user names takes precedence over those that the model was trained on."""
    return [*([load_axiom(task)] if task else []), *(model.axioms if model else [])]


def _load_inputs(
    model: PathLike | Model, data: Sequence[Data], settings: Mapping[str, Any] | None, task: PathLike | None
) -> tuple[Model, list[StreamingDataset]]:
    datasets = [dataset for item in data for dataset in open_datasets(item)]  # fails before a model loads
    loaded_model = models.load(model, settings)
    axioms = _resolve_axioms(task, loaded_model)
    return loaded_model, [dataset.with_axioms(axioms) for dataset in datasets]
