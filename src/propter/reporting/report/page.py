"""Assembles a report, and writes its HTML page and its directory of tables and plots."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from propter.errors import InputError, replace_control_characters
from propter.reporting.report import overview, paper_sections
from propter.reporting.report.elements import Table
from propter.reporting.report.error_analysis import sample_errors
from propter.reporting.report.trace_sections import iter_trace_sections
from propter.reporting.templates import render_template
from propter.studies import results
from propter.studies.claims import Claim, evaluate_claims
from propter.studies.transfer_analysis import iter_contrasts
from propter.training.file_names import REPORT_FILE
from propter.utils import storage
from propter.utils.storage import PathLike

_GENERATOR_TAG = b'<meta name="generator" content="Propter report">'


@dataclass(frozen=True)
class Report:
    path: Path
    claims: list[Claim]
    tables: dict[str, Table] = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.path)


def write_report(directories: Sequence[Path], output: PathLike | None) -> Report:
    if not directories:
        raise InputError("name at least one run or study.")
    directories = list(dict.fromkeys(directories))
    path = Path(output or Path(directories[0] if len(directories) == 1 else "", REPORT_FILE))
    check_report_path(path)

    title = results.format_title(directories)
    groups = results.read_run_groups(directories)
    contrasts = list(iter_contrasts(groups))
    claims = evaluate_claims(groups, contrasts)
    families = paper_sections.list_suite_families(groups)
    summary, scores = overview.build_summary_table(groups), overview.build_score_table(groups)
    sections = [
        *(paper_sections.build_size_section(groups, family) for family in families),
        paper_sections.build_corr2cause_section(groups),
        *paper_sections.iter_transfer_sections(groups, contrasts),
        *iter_trace_sections(groups),
        overview.build_interval_section(groups, skipped_families=families),
        overview.build_learning_curve_section(groups),
    ]
    html = render_template(
        "report",
        title=title,
        summary=summary,
        claims=claims,
        sections=[section for section in sections if section.plots or section.tables],
        scores=scores,
        error_samples=sample_errors(groups),
        published_source=paper_sections.PUBLISHED_SOURCE,
    )
    storage.write_text(path, replace_control_characters(html))

    claim_tables = [Table("claims", ["Claim", "Verdict", "Evidence"], claims)] if claims else []
    tables = [summary, *claim_tables, *(table for section in sections for table in section.tables), scores]
    files_directory = _get_files_directory(path)
    for table in tables:
        storage.write_text(files_directory / f"{table.name}.csv", table.to_csv())
        storage.write_text(files_directory / f"{table.name}.md", table.to_markdown())
    for plot in (plot for section in sections for plot in section.plots):
        storage.write_text(files_directory / f"{plot.name}.svg", plot.svg)
    return Report(path, claims, {table.name: table for table in tables})


def check_report_path(path: Path) -> None:
    """Raise InputError if writing to `path` would overwrite anything but an earlier report."""
    if path.is_dir():
        raise InputError(f"{path} is a directory. Name a file, such as {path / REPORT_FILE}.")
    if path.is_file():
        with path.open("rb") as file:
            if _GENERATOR_TAG in file.read(1_000):
                return
    for output in (path, _get_files_directory(path)):
        if output.exists():
            raise InputError(
                f"{output} is not part of a report, and would be overwritten. Choose another name with -o."
            )


def _get_files_directory(path: Path) -> Path:
    return path.with_name(f"{path.stem}-files")
