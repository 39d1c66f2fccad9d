"""Data sets that are read in chunks, so that memory use does not grow with file size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from propter.data.dataset import Data, Dataset, load_file, resolve_data
from propter.data.files import iter_examples
from propter.example import Example, expand_paraphrases
from propter.tasks.base import FormalTask, Generator

CHUNK_SIZE = 10_000
_MAX_CHUNK_CHARACTERS = 10_000_000


@dataclass(frozen=True)
class StreamingDataset:
    """`iter_chunks` restarts on every call, so rows can be validated in one pass and predicted in another."""

    name: str
    iter_chunks: Callable[[], Iterable[Dataset]]
    generator: Generator | None = None

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Self:
        return cls(dataset.name, lambda: [dataset], dataset.generator)

    def with_axioms(self, axioms: Sequence[FormalTask]) -> Self:
        return self._map_chunks(lambda chunk: chunk.with_axioms(axioms))

    def with_paraphrases(self) -> Self:
        return self._map_chunks(lambda chunk: replace(chunk, examples=expand_paraphrases(chunk.examples)))

    def _map_chunks(self, transform: Callable[[Dataset], Dataset]) -> Self:
        return replace(self, iter_chunks=lambda: map(transform, self.iter_chunks()))


def open_datasets(data: Data) -> list[StreamingDataset]:
    return [
        _open_file(source) if isinstance(source, Path) else StreamingDataset.from_dataset(source)
        for source in resolve_data(data)
    ]


def _open_file(path: Path) -> StreamingDataset:
    if not path.is_file():  # a pipe can be read only once
        return StreamingDataset.from_dataset(load_file(path))
    if path.stat().st_size <= _MAX_CHUNK_CHARACTERS:
        first_chunk = next(chunks := _iter_chunks(path))
        if next(chunks, None) is None:
            return StreamingDataset.from_dataset(first_chunk)
    return StreamingDataset(str(path), lambda: _iter_chunks(path))


def _iter_chunks(path: Path) -> Iterator[Dataset]:
    """The last chunk has the whole file's `left_out_count`."""
    examples, character_count, left_out_count = list[Example](), 0, 0
    for example in iter_examples(path):
        if not example:
            left_out_count += 1
            continue
        if len(examples) == CHUNK_SIZE or character_count > _MAX_CHUNK_CHARACTERS:
            yield Dataset(str(path), examples)
            examples, character_count = [], 0
        examples.append(example)
        character_count += len(example.premise)
    yield Dataset(str(path), examples, left_out_count=left_out_count)
