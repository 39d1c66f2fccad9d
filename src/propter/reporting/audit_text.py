"""An audit's findings as plain text."""

from collections.abc import Iterator, Sequence
from textwrap import shorten

from propter.auditing.dataset_audit import DatasetAudit
from propter.auditing.overlap import Overlap
from propter.reporting.terminal import format_table
from propter.utils.progress import format_count

_MAX_CORRECTIONS = 30  # per file
_MAX_OVERLAPS = 20


def format_audit(files: Sequence[DatasetAudit], overlaps: Sequence[Overlap]) -> str:
    details = [list(_format_details(file)) for file in files]
    tables = [_format_summary(files), _format_shortcuts(files)]
    sections = [*tables, *details, _format_overlaps(overlaps), [_format_totals(files)]]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _format_summary(files: Sequence[DatasetAudit]) -> list[str]:
    columns = {
        "Data": [file.path for file in files],
        "Rows": [f"{file.rows:,}" for file in files],
        "Premises": [f"{file.premises:,}" for file in files],
        "Yes": [f"{file.labels['Yes']:,}" for file in files],
        "No": [f"{file.labels['No']:,}" for file in files],
        "Wrong": [f"{len(file.wrong_labels):,}" if file.checked else "" for file in files],
        "Repeats": [f"{sum(len(rows) - 1 for rows in file.duplicates):,}" for file in files],
    }
    if any(file.left_out for file in files):
        columns["Left out"] = [f"{file.left_out:,}" for file in files]
    return format_table(columns)


def _format_shortcuts(files: Sequence[DatasetAudit]) -> list[str]:
    if not (scored_files := [file for file in files if file.shortcuts]):
        return []
    columns = {"Data": [file.path for file in scored_files]}
    for name in dict.fromkeys(name for file in scored_files for name in file.shortcuts):
        scores = [file.shortcuts.get(name) for file in scored_files]
        columns[name.capitalize()] = ["" if score is None else f"{score:.3f}" for score in scores]
    return ["The accuracy of shortcuts that do not solve the task:", *format_table(columns)]


def _format_details(file: DatasetAudit) -> Iterator[str]:
    if not (file.unverified or file.corrections or file.faults or file.contradictions or file.labels["none"]):
        return
    yield file.path
    if file.unverified:
        yield f"  NOT VERIFIED: {file.unverified}"
    if unlabeled_count := file.labels["none"]:
        yield f"  nothing to check in {format_count(unlabeled_count, 'row')}: no 'label' is given"
    for correction in file.corrections[:_MAX_CORRECTIONS]:
        caveat = "" if correction.fixable else ", unless a name is misspelled"
        yield f"  {correction.place}: should be {correction.label}{caveat}: {correction.hypothesis}"
        yield f"    {shorten(correction.proof, 400, placeholder=' …')}"
    if len(file.corrections) > _MAX_CORRECTIONS:
        yield f"  and {len(file.corrections) - _MAX_CORRECTIONS:,} more, which --json lists"
    if groups := file.contradictions:
        rows = ", ".join(str(row + 1) for row in groups[0][:10])
        yield f"  both labels on {format_count(len(groups), 'question')}, first in examples {rows}"
    for kind, issue in file.faults.items():
        yield f"  {kind} in {format_count(len(issue.rows), 'row')}, first at {issue.first}"


def _format_overlaps(overlaps: Sequence[Overlap]) -> list[str]:
    if not overlaps:
        return []
    largest = sorted(overlaps, key=lambda overlap: (-overlap.rows, -overlap.renamed_rows))[:_MAX_OVERLAPS]
    columns = {
        "Rows of one file that another has": [f"{overlap.path} in {overlap.other}" for overlap in largest],
        "Same row": [f"{overlap.rows:,}" for overlap in largest],
        "Renamed": [f"{overlap.renamed_rows:,}" for overlap in largest],
        "Same premise": [f"{overlap.premises:,}" for overlap in largest],
        "Renamed premise": [f"{overlap.renamed_premises:,}" for overlap in largest],
    }
    lines = format_table(columns)
    if len(overlaps) > _MAX_OVERLAPS:
        lines.append(f"and {len(overlaps) - _MAX_OVERLAPS:,} more, which --json lists")
    return lines


def _format_totals(files: Sequence[DatasetAudit]) -> str:
    checked = format_count(sum(file.checked for file in files), "label")
    rows = format_count(sum(file.rows for file in files), "row")
    wrong_labels = format_count(sum(len(file.wrong_labels) for file in files), "wrong label")
    contradictions = format_count(sum(len(file.contradictions) for file in files), "question")
    totals = f"{checked} checked, in {rows}: {wrong_labels}, {contradictions} with both labels."
    if left_out_count := sum(file.left_out for file in files):
        totals += f" Left out {format_count(left_out_count, 'row')} of a type other than yes/no."
    if unverified := [file for file in files if file.unverified]:
        totals += f" {format_count(len(unverified), 'data set')} not verified."
    return totals
