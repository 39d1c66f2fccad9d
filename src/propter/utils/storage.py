"""Atomic writes, and size-limited reads of text, JSON and TOML that raise InputError on failure."""

import json
import os
import re
import shutil
import sys
import threading
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from glob import glob
from io import BufferedReader
from pathlib import Path
from typing import IO, Any, TextIO, cast

from propter.errors import InputError, error_context

PathLike = str | os.PathLike[str]

MAX_CHARACTERS = 100_000_000  # of a line, and of a file that is read whole
MAX_TOML_CHARACTERS = 1_000_000

_SPREADSHEET_SIGNATURES = {
    b"PK\x03\x04": "an Excel spreadsheet (xlsx) or another zip archive (ods, docx)",
    b"\xd0\xcf\x11\xe0": "an Excel spreadsheet (xls, encrypted xlsx) or another binary Office file",
}

_decode = json.JSONDecoder(parse_constant=lambda _: None).decode  # NaN could not be written back
_encode = json.JSONEncoder(default=str).encode


def get_cache_directory(name: str) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "propter", name)


@contextmanager
def atomic_write(path: Path, *, binary: bool = False) -> Iterator[IO[Any]]:
    """Open a temporary file that atomically replaces `path`, and inherits its mode, once it is complete."""
    options: dict[str, Any] = {} if binary else {"encoding": "utf-8", "newline": ""}
    if path.is_dir():
        raise InputError(f"{path} is a directory. Name a file.")
    # /dev/stdout may resolve to a regular file that the shell opened for appending.
    if path.exists() and (not path.is_file() or path.parent in (Path("/dev"), Path("/dev/fd"))):
        with path.open("ab" if binary else "a", **options) as file:
            yield file
        return
    if path.exists() and not os.access(path, os.W_OK):  # a rename would ignore the file's permissions
        raise InputError(f"{path} is read-only. Choose another output file, or make it writable.")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temp_path = path.with_name(f".{path.name}.{threading.get_native_id()}.partial")  # unique per writer
    try:
        with temp_path.open("wb" if binary else "w", **options) as file:
            if path.exists():
                shutil.copymode(path, temp_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temp_path.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # a full disk's error names no file
        raise
    finally:
        temp_path.unlink(missing_ok=True)


def remove_partial_files(directory: Path, patterns: Collection[str]) -> None:
    """Delete the temporary files that a killed `atomic_write` left for names matching the glob `patterns`."""
    for path in directory.iterdir():
        match = re.fullmatch(r"\.(.+)\.[0-9]+\.partial", path.name)
        if match and any(fnmatchcase(match[1], pattern) for pattern in patterns):
            path.unlink()


def check_not_input(output_path: Path, input_paths: Iterable[Path]) -> None:
    """Raise InputError if `output_path` is one of `input_paths`, directly or through a link."""
    resolved_path = output_path.resolve()  # as in `atomic_write`: "absent/../a.csv" is "a.csv"
    for path in filter(Path.exists, input_paths):
        if resolved_path.is_file() and resolved_path.samefile(path):
            raise InputError(f"the output {output_path} would replace the input {path}. Choose another file.")


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory` and lock it, or raise InputError. The system releases a killed process's lock."""
    from filelock import FileLock, Timeout

    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"another process is writing to {directory}. Choose another with -o.") from None
    with lock:
        yield


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open `path` as UTF-8, or standard input if it is "-"."""
    source = sys.stdin.fileno() if str(path) == "-" else path
    try:
        with open(source, encoding="utf-8-sig", newline="", closefd=source is path) as file:
            _check_not_spreadsheet(cast(BufferedReader, file.buffer).peek(), format_path(path))
            yield file
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _check_not_spreadsheet(first_bytes: bytes, location: str) -> None:
    for signature, description in _SPREADSHEET_SIGNATURES.items():
        if first_bytes.startswith(signature):
            raise InputError(f"{location} is {description}, not text. Export it as CSV or text, in UTF-8.")


def format_path(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def read_text(path: Path, max_characters: int = MAX_CHARACTERS) -> str:
    with open_text(path) as file:
        return read_remaining(file, path, max_characters)


def read_remaining(file: TextIO, path: Path, max_characters: int = MAX_CHARACTERS) -> str:
    if len(text := file.read(max_characters + 1)) > max_characters:
        raise InputError(f"{path} is longer than the limit of {max_characters:,} characters.")
    return text


def iter_lines(file: TextIO, path: Path) -> Iterator[str]:
    while line := file.readline(MAX_CHARACTERS + 1):
        if len(line) > MAX_CHARACTERS:
            raise InputError(f"{path} has a line of more than {MAX_CHARACTERS:,} characters.")
        yield line


def parse_json(text: str, location: str) -> Any:
    try:
        return _decode(text)
    except (ValueError, RecursionError) as error:
        cause = str(error).replace("line 1 column", "column")  # `location` may name a line already
        with error_context(location):
            raise InputError(f"not valid JSON: {cause}.") from None


def read_json(path: Path) -> dict[str, Any]:
    if not isinstance(data := parse_json(read_text(path), str(path)), dict):
        raise InputError(f"{path}: expected a JSON object.")
    return data


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}.") from None


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_TOML_CHARACTERS)
    with error_context(str(path)):
        return parse_toml(text)


def read_versioned_json(path: Path, max_version: int) -> tuple[int, dict[str, Any]]:
    """Return the file's "format" key, which must be 1 to `max_version`, and its remaining keys."""
    data = read_json(path)
    if (version := data.pop("format", None)) not in range(1, max_version + 1):
        raise InputError(f"{path} has format {version}, and Propter reads up to {max_version}. Upgrade it.")
    return version, data


def write_json(path: Path, data: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(data, indent=2) + "\n")


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text)


def write_json_lines(rows: Iterable[Mapping[str, Any]], file: IO[str]) -> None:
    file.writelines(_encode(row) + "\n" for row in rows)


def expand_directories(patterns: PathLike | Sequence[PathLike]) -> list[Path]:
    """Return the paths that match `patterns`. An existing path is never read as a glob pattern."""
    directories: list[Path] = []
    for pattern in [patterns] if isinstance(patterns, str | os.PathLike) else patterns:
        matches = [pattern] if Path(pattern).exists() else sorted(glob(os.fspath(pattern)))  # noqa: PTH207
        if not matches:
            raise InputError(f"no directory is called {os.fspath(pattern)!r}.")
        directories += map(Path, matches)
    if not directories:
        raise InputError("name at least one run on each side.")
    return directories
