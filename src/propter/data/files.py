"""Reads and writes example files: JSON Lines, a JSON list, Parquet, CSV and TSV."""

import csv
import json
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, TextIO

from propter.data.benchmarks.base import Row
from propter.data.schemas import is_header, parse_row
from propter.errors import InputError
from propter.example import Example, find_label_key, flip_label
from propter.utils import csv_parsing, storage
from propter.utils.progress import format_count, log_info

MAX_ROWS = 5_000_000  # in memory at once

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
SUFFIXES = {".jsonl", ".ndjson", ".json", ".parquet", *_DELIMITERS}
_PARQUET_BATCH_SIZE = 10_000

_LocatedRows = Iterator[tuple[str, Any]]  # the location is such as "a.csv, line 7"


def list_example_files(directory: Path) -> list[Path]:
    paths = (path for path in directory.iterdir() if path.suffix.lower() in SUFFIXES)
    return sorted(path for path in paths if not path.name.startswith("."))


def iter_examples(path: Path) -> Iterator[Example | None]:
    """Yield each row's examples, or None for a benchmark's row that is not a yes/no question.

    Skip blank rows and lines above a CSV header. Raise InputError for a bad row or a file without examples.
    """
    location, has_examples = None, False
    for location, row in _iter_rows(path):
        if examples := parse_row(row, location):
            has_examples = True
            yield from examples
        else:
            yield None
    if not has_examples:
        cause = ": none of its rows is a yes/no question" if location else ""
        raise InputError(f"{storage.format_path(path)} holds no examples{cause}.")


def read_file(path: Path) -> tuple[list[Example], int]:
    """Return the examples, and the number of rows that are left out because they are not yes/no."""
    if len(rows := list(islice(iter_examples(path), MAX_ROWS + 1))) > MAX_ROWS:
        raise InputError(f"{path} has more than {MAX_ROWS:,} rows, the limit for loading a file into memory.")
    examples = [example for example in rows if example]
    return examples, len(rows) - len(examples)


def read_examples(path: Path) -> list[Example]:
    examples, left_out_count = read_file(path)
    log_left_out(str(path), left_out_count)
    return examples


def log_left_out(name: str, row_count: int) -> None:
    if row_count:
        log_info(f"{name}: left out {format_count(row_count, 'row')} of a type other than yes/no.")


def write_examples(examples: Iterable[Example], path: Path) -> None:
    """In CSV and TSV, each key of `meta` becomes a column."""
    rows = (example.to_row() for example in examples)
    if path.suffix.lower() in _DELIMITERS:
        rows = ({key: row[key] for key in row if key != "meta"} | row.get("meta", {}) for row in rows)
    write_rows(rows, path)


def write_rows(rows: Iterable[Row], path: Path) -> None:
    """Write atomically, as JSON Lines unless the suffix is .json, .csv, .tsv or .parquet."""
    suffix = path.suffix.lower()
    with storage.atomic_write(path, binary=suffix == ".parquet") as file:
        if suffix == ".parquet":
            _write_parquet(iter(rows), file)
        elif suffix in _DELIMITERS:
            _write_csv(iter(rows), file, _DELIMITERS[suffix])
        elif suffix == ".json":
            for index, row in enumerate(rows):
                file.write((",\n" if index else "[\n") + json.dumps(row))
            file.write("\n]\n")
        else:
            storage.write_json_lines(rows, file)


def copy_with_flipped_labels(path: Path, output_path: Path, row_indices: Collection[int]) -> None:
    """Copy `path` with the labels at `row_indices` negated, keeping its columns and spelling of labels."""
    located_rows = list(_iter_rows(path))
    rows = [row for _, row in located_rows]
    # `row_indices` count examples, so they skip the rows that are left out, which are copied unchanged.
    cells = [
        (row, find_label_key(row) or "") for location, row in located_rows for _ in parse_row(row, location)
    ]
    counts = Counter(row[column] for row, column in cells if column and isinstance(row[column], Hashable))
    spellings = [spelling for spelling, _ in counts.most_common()]
    for index in row_indices:
        row, column = cells[index]
        row[column] = flip_label(row[column], spellings)
    if path.suffix.lower() == ".parquet":
        _copy_parquet(path, output_path, cells[0][1], rows)
        return
    if path.suffix.lower() in _DELIMITERS:  # a short row lacks its last columns
        columns = dict.fromkeys(column for row in rows for column in row)
        rows = [columns | row for row in rows]
    elif not located_rows[0][0].endswith(", item 1"):  # JSON Lines, even in a .json file such as CLEAR's
        with storage.atomic_write(output_path) as file:
            storage.write_json_lines(rows, file)
        return
    write_rows(rows, output_path)


def _copy_parquet(path: Path, output_path: Path, label_column: str, rows: list[Row]) -> None:
    """Only `label_column` is taken from `rows`, which preserves the file's types and metadata."""
    from pyarrow import array, parquet

    table = parquet.read_table(path)
    if label_column:
        field = table.field(label_column)
        labels = array([row[label_column] for row in rows], field.type)
        table = table.set_column(table.column_names.index(label_column), field, labels)
    with storage.atomic_write(output_path, binary=True) as file:
        parquet.write_table(table, file)


def _iter_rows(path: Path) -> _LocatedRows:
    if path.suffix.lower() == ".parquet":
        yield from _iter_parquet_rows(path)
        return
    with storage.open_text(path) as file:
        yield from (_iter_csv_rows if path.suffix.lower() in _DELIMITERS else _iter_json_rows)(file, path)


def _iter_parquet_rows(path: Path) -> _LocatedRows:
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            batches = (batch.to_pylist() for batch in file.iter_batches(_PARQUET_BATCH_SIZE))
            for row_number, row in enumerate(chain.from_iterable(batches), start=1):
                yield f"{path}, row {row_number}", row
    except (OSError, ArrowException) as error:
        raise InputError(f"cannot read {path} as Parquet: {error}") from None


def _iter_json_rows(file: TextIO, path: Path) -> _LocatedRows:
    name = storage.format_path(path)
    for line_number, line in enumerate(storage.iter_lines(file, path), start=1):
        if line.lstrip().startswith("["):
            padding = "\n" * (line_number - 1)  # keeps the line numbers in JSON errors correct
            rows = storage.parse_json(padding + line + storage.read_remaining(file, path), name)
            yield from ((f"{name}, item {number}", row) for number, row in enumerate(rows, start=1))
        elif line.strip():
            location = f"{name}, line {line_number}"
            if line.strip() == "{" or (line_number == 1 and line.lstrip()[0] != "{"):
                raise InputError(
                    f"{location}: expected one JSON object a line. A table must be a .csv or .tsv file."
                )
            yield location, storage.parse_json(line.rstrip(), location)


def _iter_csv_rows(file: TextIO, path: Path) -> _LocatedRows:
    header_line, delimiter, columns = _read_header(lines := storage.iter_lines(file, path), path)
    try:
        # A premise of 10,000 nodes exceeds the default cell length.
        for index, cells in csv_parsing.iter_rows(lines, delimiter, storage.MAX_CHARACTERS):
            location = f"{path}, line {header_line + index + 1}"
            if any(map(str.strip, cells[len(columns) :])):
                raise InputError(f"{location}: more cells than columns. Quote text that has {delimiter!r}.")
            if any(map(str.strip, cells)):
                yield location, _build_row(columns, cells)
    except csv_parsing.CsvError as error:
        cause = f"a double quote is misplaced ({error})"
        if "field limit" in str(error):
            cause = f"a cell has more than {storage.MAX_CHARACTERS:,} characters, or lacks its closing quote"
        raise InputError(f"{path}, line {header_line + error.start_index + 1}: {cause}.") from None


def _build_row(columns: list[str], cells: list[str]) -> Row:
    numbered = enumerate(zip(columns, cells, strict=False), start=1)
    return {name or f"column {number}": cell for number, (name, cell) in numbered if name or cell.strip()}


def _read_header(lines: Iterator[str], path: Path) -> tuple[int, str, list[str]]:
    """Consume `lines` through the header, and return its line number, delimiter and column names."""
    for line_number, line in enumerate(lines, start=1):
        if delimiter := csv_parsing.detect_delimiter([line], ",;\t|", is_header):
            columns = csv_parsing.split_line(line, delimiter)
            names = [column.lower() for column in columns if column]
            if len(set(names)) < len(names):
                raise InputError(f"{path}, line {line_number}: two columns have the same name.")
            return line_number, delimiter, columns
    raise InputError(f"{path} has no header with 'premise' and 'hypothesis', or a published set's columns.")


def _write_csv(rows: Iterator[Row], file: IO[str], delimiter: str) -> None:
    first_row = next(rows)
    writer = csv.DictWriter(file, list(first_row), delimiter=delimiter, lineterminator="\n")
    writer.writeheader()
    writer.writerows(chain([first_row], rows))


def _write_parquet(rows: Iterator[Row], file: IO[bytes]) -> None:
    from pyarrow import Table, parquet

    first_table = Table.from_pylist(list(islice(rows, _PARQUET_BATCH_SIZE)))
    with parquet.ParquetWriter(file, first_table.schema) as writer:
        writer.write_table(first_table)
        while batch := list(islice(rows, _PARQUET_BATCH_SIZE)):
            writer.write_table(Table.from_pylist(batch, first_table.schema))
