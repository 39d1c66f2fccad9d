"""Loads a path, a built-in name or a list of examples as named data sets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

from propter.data import download, synthetic
from propter.data.benchmarks import get_benchmark
from propter.data.files import list_example_files, read_file
from propter.errors import InputError
from propter.example import LABEL_ALIASES, Example, ExampleLike, normalize_key, to_examples
from propter.tasks import assign_tasks
from propter.tasks.base import FormalTask, Generator
from propter.utils.storage import PathLike

Data = PathLike | Iterable[ExampleLike]

DEFAULT_NAME = "examples"  # of a list of examples


@dataclass(frozen=True)
class Dataset:
    name: str
    examples: list[Example]
    generator: Generator | None = None  # set for synthetic data
    left_out_count: int = 0  # rows of the file that are not yes/no questions

    def require_labels(self) -> list[bool]:
        """Return the labels. Raise InputError if one is missing."""
        for example in self.examples:
            if example.label is None:
                hint = suggest_label(example)
                raise InputError(f"{example.location or self.name}: the label is missing.{hint}")
        return [bool(example.label) for example in self.examples]

    def with_axioms(self, axioms: Sequence[FormalTask]) -> "Dataset":
        return replace(self, examples=assign_tasks(self.examples, axioms))


def suggest_label(example: Example) -> str:
    """Return a hint that names the `meta` keys that may hold the label of an unlabeled `example`."""
    if layout := get_benchmark(example):
        return f" The layout of {layout.name} has it in the column {layout.label_column!r}."
    keys = [key for key in example.meta if normalize_key(key) in LABEL_ALIASES]
    keys = keys or get_close_matches("label", map(str, example.meta), n=1)
    return f" Is {' or '.join(map(repr, keys))} meant to be 'label', with Yes or No?" if keys else ""


def load_synthetic(source: synthetic.SyntheticDataset, seed: int = 0) -> Dataset:
    examples = source.materialize(seed)
    for example in examples:
        example.location = source.name
    return Dataset(source.name, examples, source.generator)


def load_file(path: Path) -> Dataset:
    examples, left_out_count = read_file(path)
    return Dataset(str(path), examples, left_out_count=left_out_count)


def is_builtin(name: str) -> bool:
    return synthetic.is_synthetic(name) or download.is_known(name)


def load_datasets(data: Data) -> list[Dataset]:
    return [load_file(source) if isinstance(source, Path) else source for source in resolve_data(data)]


def resolve_data(data: Data) -> Sequence[Dataset | Path]:
    """Return loaded data sets, or the paths of unread files. A path takes precedence over a built-in name."""
    if isinstance(data, Iterable) and not isinstance(data, str):
        if not (examples := to_examples(data)):
            raise InputError("the list holds no examples.")
        return [Dataset(DEFAULT_NAME, examples)]
    path = Path(data)
    if path.suffix.lower() == ".toml" and path.is_file():
        return load_builtin_first(str(path))
    if path.is_dir():
        if files := list_example_files(path):
            return files
    elif path.exists() or data == "-":
        return [path]
    if isinstance(data, str) and is_builtin(data):
        return load_builtin_first(data)
    if path.is_dir():
        raise InputError(f"the directory {path} holds no .jsonl, .json, .csv, .tsv or .parquet file.")
    hint = "" if path.suffix[1:].isalpha() or len(path.parts) > 1 else synthetic.suggest_dataset(str(data))
    raise InputError(f"no file or suite is called {str(data)!r}.{hint}")


def load_builtin_first(name: str, **settings: object) -> list[Dataset]:
    """Prefer a built-in name to a path, so that a recipe does not depend on the working directory.

    Each of `settings` applies to the suites that have it.
    """
    if not synthetic.is_synthetic(name):
        return load_datasets(download.locate_dataset(name) or name)
    datasets = []
    for suite in map(synthetic.get_dataset, synthetic.list_suites(name) or [name]):
        overrides = {key: value for key, value in settings.items() if hasattr(suite.generator, key)}
        datasets.append(load_synthetic(suite.with_settings(overrides)))
    return datasets
