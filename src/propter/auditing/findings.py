"""Runs an audit of several data sets, and applies its corrections."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from propter.auditing.dataset_audit import DatasetAudit, audit_dataset
from propter.auditing.overlap import Overlap, find_overlaps
from propter.data.dataset import DEFAULT_NAME, Data, Dataset, load_datasets
from propter.data.files import copy_with_flipped_labels
from propter.errors import InputError
from propter.tasks.base import FormalTask
from propter.utils.progress import format_count, log_info


@dataclass(frozen=True)
class Findings:
    files: list[DatasetAudit]
    overlaps: list[Overlap]

    @property
    def passed(self) -> bool:
        """Whether every file was verified, and has no wrong or contradictory label."""
        return not any(file.unverified or file.wrong_labels or file.contradictions for file in self.files)


def run_audit(sources: Sequence[Data], axioms: Sequence[FormalTask], fix_directory: Path | None) -> Findings:
    """Audit each distinct data set in `sources`, and write relabeled copies to `fix_directory` if set."""
    datasets: dict[str, Dataset] = {}
    for number, dataset in enumerate(chain.from_iterable(map(load_datasets, sources)), start=1):
        name = f"{dataset.name} {number}" if dataset.name == DEFAULT_NAME else dataset.name
        datasets[name] = replace(dataset.with_axioms(axioms), name=name)
    output_paths = _resolve_output_paths(datasets, fix_directory) if fix_directory else {}
    audits, parsed_rows = {}, {}
    for name, dataset in datasets.items():
        audits[name], parsed_rows[name] = audit_dataset(dataset)
    for name, output_path in output_paths.items():
        _write_relabeled_copy(audits[name], output_path)
    return Findings(list(audits.values()), find_overlaps(parsed_rows))


def _resolve_output_paths(names: Iterable[str], directory: Path) -> dict[str, Path]:
    """Map file names into `directory`, relative to their common parent. Raise InputError on a conflict."""
    paths = {name: Path(name).resolve() for name in names}
    for name, path in paths.items():
        if not path.is_file():
            raise InputError(f"only a file can be fixed, and {name!r} is not one.")
    if file := next(filter(Path.is_file, [directory, *directory.parents]), None):
        raise InputError(f"{file} is a file, not a directory.")
    root = os.path.commonpath([path.parent for path in paths.values()])
    output_paths = {name: directory / path.relative_to(root) for name, path in paths.items()}
    if file := next(filter(Path.exists, output_paths.values()), None):
        raise InputError(f"{file} would be overwritten. Choose another directory to fix into, or delete it.")
    return output_paths


def _write_relabeled_copy(audit: DatasetAudit, output_path: Path) -> None:
    rows = [correction.row for correction in audit.corrections if correction.fixable]
    copy_with_flipped_labels(Path(audit.path), output_path, rows)
    log_info(f"Wrote {output_path}, with {format_count(len(rows), 'label')} corrected.")
    if count := len(audit.wrong_labels) - len(rows):
        log_info(f"Kept {format_count(count, 'label')}, which may depend on a misspelled or ambiguous name.")
