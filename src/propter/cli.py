"""The `propter` command. Each subcommand parses its arguments, calls the API, and prints the result."""

import atexit
import gc
import json
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from dataclasses import asdict
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO, cast

import typer
from typer import Argument, Option

import propter
from propter import recipes
from propter.data.files import write_examples
from propter.data.synthetic import configure_dataset
from propter.errors import InputError, exit_on_error, replace_control_characters
from propter.extraction.dependency_graph import validate_order
from propter.reporting import PlanFormat
from propter.reporting.terminal import format_answer, format_usage
from propter.studies import Scale
from propter.tasks.names import Split
from propter.training.file_names import REPORT_FILE
from propter.utils import storage
from propter.utils.option_parsing import parse_data, parse_pairs, parse_settings, parse_steps
from propter.utils.progress import format_duration, is_main_process, log_info

if TYPE_CHECKING:
    from propter.reporting.report.page import Report

MODEL_HELP = "A bundled model's name, a run directory, solver, hf:NAME or openai:NAME."

ModelName = Annotated[str, Argument(metavar="MODEL", help=MODEL_HELP)]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting. Repeatable.")
]
PromptSettings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A language model's shots, max_tokens, temperature and so on."),
]
TaskFile = Annotated[
    str | None, Option(metavar="FILE", help="The questions' axiom, if the model was not trained on it.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
InputFile = Annotated[Path, Argument(help="A file, or - for standard input.", readable=False)]
ModelOption = Annotated[str | None, Option(help="By default, the bundled model.")]

app = typer.Typer(
    help="Teach transformers causal reasoning, and measure whether they learned it.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _build_output_option(metavar: str, help: str) -> Any:
    return Option("--output", "-o", metavar=metavar, help=help)


def _list_recipe_names() -> list[str]:
    return [*recipes.list_recipes(), *recipes.list_axioms()]


def _list_study_names() -> list[str]:
    return list(recipes.list_studies())


@app.command()
def train(
    recipe: Annotated[
        str,
        Argument(
            help="A recipe or an axiom: a built-in name, or a TOML file.", autocompletion=_list_recipe_names
        ),
    ],
    data: Annotated[
        list[str] | None, Option(metavar="[SOURCE=]PATH", help="Replace a source's data.")
    ] = None,
    settings: Settings = None,
    task: TaskFile = None,
    seed: Annotated[int | None, Option(help="Seeds the data, the weights and the batches.")] = None,
    no_eval: Annotated[bool, Option("--no-eval", help="Skip the recipe's suites.")] = False,
    output: Annotated[
        Path | None, _build_output_option("DIR", "The run directory. By default, one in runs/.")
    ] = None,
) -> None:
    """Train a model, then evaluate it. Run the same command again to resume."""
    run = propter.train(
        recipe,
        data=parse_data(data),
        settings=parse_settings(settings),
        task=task,
        seed=seed,
        evaluate=not no_eval,
        output=output,
    )
    if not is_main_process():
        return
    if run.evaluation:
        from propter.reporting.score_tables import format_evaluation

        print(format_evaluation(run.evaluation), end="\n\n")
    if perplexity := run.metrics.get("perplexity"):
        print("Perplexity on ordinary text: {before:.2f} before, {after:.2f} after".format(**perplexity))
    print(f"Run folder: {run.folder}")
    print(f"Report:     {run.folder / REPORT_FILE}")


@app.command()
def reproduce(
    study: Annotated[
        str, Argument(help="axioms, corr2cause, transfer, or a TOML file.", autocompletion=_list_study_names)
    ],
    scale: Annotated[
        Scale, Option(case_sensitive=False, help="smoke takes minutes, laptop hours, and paper needs GPUs.")
    ] = "laptop",
    data: Annotated[
        list[str] | None, Option(metavar="SOURCE=PATH", help="Replace a source's data. test=PATH adds tests.")
    ] = None,
    settings: Settings = None,
    jobs: Annotated[
        int | None, Option(help="Cells to run in parallel. By default, one per GPU or core.")
    ] = None,
    estimate: Annotated[bool, Option("--estimate", help="Only estimate the running time.")] = False,
    output: Annotated[
        Path | None, _build_output_option("DIR", "The study's directory. By default, one in runs/.")
    ] = None,
) -> None:
    """Run every cell of a study, and write its report. Run the same command again to resume."""
    options: dict[str, Any] = {
        "scale": scale,
        "data": parse_data(data),
        "settings": parse_settings(settings),
        "jobs": jobs,
    }
    if estimate:
        print(format_duration(propter.estimate(study, **options, output=output)))
    else:
        _print_report(propter.reproduce(study, **options, output=output))


@app.command()
def report(
    runs: Annotated[list[str], Argument(help="Directories of runs, evaluations or studies.")],
    output: Annotated[Path | None, _build_output_option("FILE", "By default, report.html.")] = None,
) -> None:
    """Write one HTML page about runs, with its tables and plots beside it."""
    _print_report(propter.report(*runs, output=output))


def _print_report(report: "Report") -> None:
    print(report.tables["summary"], end="\n\n")
    for claim in report.claims:
        print(f"{claim.text}: {claim.verdict}.\n  {claim.evidence}\n")
    print(f"Report: {report.path}")


@app.command()
def export(
    run: Annotated[Path, Argument(help="The run directory.")],
    output: Annotated[Path, _build_output_option("DIR", "A new directory.")],
) -> None:
    """Write a fine-tuned language model as a directory that plain transformers loads."""
    log_info(f"Wrote {propter.export(run, output)}")


@app.command()
def generate(
    name: Annotated[str, Argument(help="A training set, an axiom or a suite, such as ts2 or flipped-12.")],
    settings: Settings = None,
    count: Annotated[
        int | None, Option(help="The number of examples. By default, the data set's size.")
    ] = None,
    seed: Annotated[int, Option(help="The same seed gives the same bytes.")] = 0,
    split: Annotated[
        Split | None, Option(help="By default, train for training sets and test for suites.")
    ] = None,
    output: Annotated[
        Path | None,
        _build_output_option("FILE", "A .jsonl, .json, .csv, .tsv or .parquet file. By default, stdout."),
    ] = None,
) -> None:
    """Write labeled examples."""
    examples = configure_dataset(name, parse_settings(settings), count, split, output).iter_examples(seed)
    if output:
        write_examples(examples, output)
        log_info(f"Wrote {output}")
    else:
        storage.write_json_lines((example.to_row() for example in examples), sys.stdout)


@app.command()
def fetch(name: Annotated[str, Argument(help="A published data set, such as catbench.")]) -> None:
    """Download and convert a data set, once, and print its directory."""
    print(propter.fetch(name))


@app.command()
def predict(
    model: ModelName,
    file: Annotated[str, Argument(help="A file of examples, or a suite.")],
    settings: PromptSettings = None,
    task: TaskFile = None,
) -> None:
    """Print each row as a line of JSON, with the model's P(yes)."""
    rows = propter.predictions(model, file, settings=parse_settings(settings), task=task)
    storage.write_json_lines(rows, sys.stdout)


@app.command()
def evaluate(
    model: ModelName,
    data: Annotated[list[str], Argument(help="Files, directories, suites, or groups of suites.")],
    settings: PromptSettings = None,
    task: TaskFile = None,
    output: Annotated[
        Path | None, _build_output_option("DIR", "Also save the scores and every prediction.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a model, with confidence intervals."""
    from propter.reporting.score_tables import format_evaluation

    evaluation = propter.evaluate(model, *data, settings=parse_settings(settings), task=task, output=output)
    print(json.dumps(evaluation.to_dict(), indent=2) if as_json else format_evaluation(evaluation))


@app.command()
def compare(
    baseline: Annotated[
        str, Argument(help="A run directory, or a quoted pattern for several seeds' directories.")
    ],
    other: Annotated[str, Argument(help="The runs to compare with the baseline, given in the same way.")],
    as_json: AsJson = False,
) -> None:
    """Compare two runs on their test sets, with a significance test."""
    from propter.reporting.score_tables import format_comparison

    comparisons = propter.compare(baseline, other)
    if as_json:
        print(json.dumps({"comparisons": [asdict(comparison) for comparison in comparisons]}, indent=2))
    else:
        print("\n\n".join(map(format_comparison, comparisons)))


@app.command()
def ask(
    question: Annotated[str, Argument(help="Such as 'Does X cause Z?'")],
    premise: Annotated[list[str] | None, Option(help="Such as 'X causes Y. Y causes Z.' Repeatable.")] = None,
    graph: Annotated[
        Path | None,
        Option(metavar="FILE", help="DOT, dagitty, GraphML, BIF, an edge list and others."),
    ] = None,
    model: Annotated[str | None, Option(help=f"{MODEL_HELP} By default, the task's own.")] = None,
    task: TaskFile = None,
    as_json: AsJson = False,
) -> None:
    """Answer one question with a proof and a model's P(yes), or by prediction if it is free text."""
    premise_text = "\n".join(premise) if premise else None
    answer = propter.ask(question, premise=premise_text, graph=graph, model=model, task=task)
    print(json.dumps(asdict(answer)) if as_json else format_answer(answer))


@app.command()
def audit(
    files: Annotated[list[str], Argument(help="Files, directories or suites.")],
    task: TaskFile = None,
    fix: Annotated[Path | None, Option(metavar="DIR", help="Write copies with the labels corrected.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check a benchmark's labels against the solver. Exit 1 if any is wrong, or too few can be checked."""
    from propter.reporting.audit_text import format_audit

    findings = propter.audit(*files, task=task, fix=fix)
    print(json.dumps(asdict(findings)) if as_json else format_audit(findings.files, findings.overlaps))
    raise typer.Exit(0 if findings.passed else 1)


@app.command()
def plan(
    file: InputFile,
    model: ModelOption = None,
    check: Annotated[
        str | None, Option(metavar="ORDER", help="Is an order such as 1,3,2 safe? Exit 1 if not.")
    ] = None,
    dependent: Annotated[
        list[str] | None, Option(metavar="I,J", help="Step J depends on step I. Repeatable.")
    ] = None,
    independent: Annotated[
        list[str] | None, Option(metavar="I,J", help="Steps I and J are independent. Repeatable.")
    ] = None,
    safe_below: Annotated[
        float | None, Option(metavar="P", help="Treat a pair as independent below this P(yes).")
    ] = None,
    settings: PromptSettings = None,
    stated_only: Annotated[
        bool, Option("--stated-only", help="Use no model: only the stated dependencies count.")
    ] = False,
    workers: Annotated[int | None, Option(metavar="N", help="Schedule the steps for N workers.")] = None,
    duration: Annotated[
        list[str] | None, Option(metavar="I=TIME", help="Step I takes TIME, as in 3=20min. Repeatable.")
    ] = None,
    default_duration: Annotated[
        str | None, Option(metavar="TIME", help="The duration of a step that states none.")
    ] = None,
    output_format: Annotated[PlanFormat, Option("--format", case_sensitive=False)] = "text",
) -> None:
    """Predict the dependencies between the steps of a procedure, and schedule them."""
    from propter.extraction.planner import build_plan
    from propter.extraction.readers.loader import load_procedure
    from propter.extraction.timing import parse_duration_options
    from propter.reporting.plan_formats import format_order_check, format_plan

    order = None if check is None else parse_steps(check)
    if order and output_format not in ("text", "json"):
        raise InputError(f"--check requires --format text or json, not {output_format}.")
    procedure = load_procedure(file)
    if order:
        validate_order(order, len(procedure.steps))
    result = build_plan(
        procedure,
        model=model,
        dependent=parse_pairs(dependent),
        independent=parse_pairs(independent),
        safe_below=safe_below,
        settings=parse_settings(settings),
        stated_only=stated_only,
        workers=workers,
        durations=parse_duration_options(duration or []),
        default_duration=default_duration,
        on_usage=lambda usage: log_info(format_usage(usage)),
    )
    if order is None:
        print(format_plan(result, output_format))
        return
    print(format_order_check(result, order, as_json=output_format == "json"))
    raise typer.Exit(1 if result.broken_by(order) else 0)


@app.command()
def preconditions(
    file: InputFile,
    model: ModelOption = None,
    threshold: Annotated[float, Option(metavar="P", help="List the pairs above this P(yes).")] = 0.5,
    as_json: AsJson = False,
) -> None:
    """Predict the preconditions between the events of a news text. To select events, mark them: [[rain]]."""
    from propter.reporting.plan_formats import format_preconditions

    sentences = propter.preconditions(file, model=model, threshold=threshold)
    print(format_preconditions(sentences, as_json=as_json))


@app.command("list")
def list_builtins() -> None:
    """Show the built-in tasks, data, recipes and models."""
    for section, entries in propter.list().items():
        print(section.capitalize())
        for name, summary in entries.items():
            print(f"  {name:<30} {summary}")


class _SanitizedStream:
    """Forwards text to `stream` with its control characters replaced, since results quote untrusted input."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(replace_control_characters(text))

    def writelines(self, lines: Iterable[str]) -> None:
        self._stream.writelines(map(replace_control_characters, lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def main() -> None:
    gc.set_threshold(100_000)  # rows have no reference cycles, so frequent collection is wasted
    atexit.register(gc.freeze)  # skips the collection of torch's objects at exit
    if isinstance(sys.stdout, TextIOWrapper):  # proofs contain arrows, which the locale's encoding may lack
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with exit_on_error(), redirect_stdout(cast(TextIO, _SanitizedStream(sys.stdout))):
        app(prog_name="propter")
