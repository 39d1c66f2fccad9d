"""Training, validation and test data from a directory, or from one file."""

import re
from pathlib import Path

from propter.data.dataset import Dataset, load_file
from propter.data.files import list_example_files, log_left_out
from propter.errors import InputError
from propter.example import Example, group_by_premise
from propter.tasks.names import Split
from propter.utils.progress import format_count, log_info
from propter.utils.rng import SeededRandom

VALIDATION_ROW_COUNT = 1_000

_HELD_OUT_FRACTION = 0.1
_SPLIT_ALIASES: dict[str, Split] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev"], "validation"),
    "test": "test",
}


def load_splits(path: Path, *, validation: bool, test: bool) -> dict[Split, Dataset]:
    """Return the training split and, where available, the requested others.

    Without a validation file, validation data is held out of the training data. Test data is held out
    only of a single file whose name mentions no split, such as PeKo's, which is split 80/10/10.
    """
    files = _find_split_files(path) if path.is_dir() else {"train": path}
    requested: dict[Split, bool] = {"train": True, "validation": validation, "test": test}
    splits = {split: load_file(files[split]) for split in requested if requested[split] and split in files}
    for dataset in splits.values():
        log_left_out(dataset.name, dataset.left_out_count)
    name, row_count = splits["train"].name, len(splits["train"].examples)
    size = _HELD_OUT_FRACTION * row_count
    max_sizes: dict[Split, float] = {"test": size} if test and not infer_split(files["train"]) else {}
    if validation and "validation" not in splits:
        max_sizes["validation"] = size if "test" in max_sizes else min(size, VALIDATION_ROW_COUNT)
    for split, max_size in max_sizes.items():
        remaining, held_out = _hold_out(splits["train"].examples, max_size, split)
        splits["train"] = Dataset(name, remaining)
        splits[split] = Dataset(f"{name} ({split} part)", held_out)
        log_info(f"{name}: {len(held_out):,} of {format_count(row_count, 'row')} held out for {split}.")
    return {split: dataset for split, dataset in splits.items() if dataset.examples}


def infer_split(path: Path) -> Split | None:
    words = re.split(r"[\W_]", path.stem.lower())
    return next((_SPLIT_ALIASES[word] for word in words if word in _SPLIT_ALIASES), None)


def _find_split_files(directory: Path) -> dict[Split, Path]:
    if len(paths := list_example_files(directory)) == 1 and not infer_split(paths[0]):
        return {"train": paths[0]}
    files: dict[Split, Path] = {}
    for path in paths:
        if (split := infer_split(path)) and files.setdefault(split, path) != path:
            raise InputError(f"{directory} has two {split} files: {files[split].name} and {path.name}.")
    if "train" not in files:
        raise InputError(
            f"the directory {directory} has no train file, such as train.jsonl. Name the file to train on."
        )
    return files


def _hold_out(examples: list[Example], max_size: float, split: Split) -> tuple[list[Example], list[Example]]:
    """Return the remaining and the held-out examples, split by premise and independent of the run's seed."""
    remaining: list[Example] = []
    held_out: list[Example] = []
    for group in SeededRandom(split).shuffled(group_by_premise(examples)):
        (held_out if len(held_out) + len(group) <= max_size else remaining).extend(group)
    return remaining, held_out
