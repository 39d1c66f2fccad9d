"""Downloads published data sets, converts them to JSON Lines, and caches them."""

import os
import shutil
import tarfile
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

from propter.data.benchmarks import SPECS
from propter.data.benchmarks.base import DatasetSpec
from propter.data.files import read_examples, write_rows
from propter.errors import InputError, format_suggestion
from propter.example import Example
from propter.utils import storage
from propter.utils.progress import log_info

DATASETS = {spec.name: spec for spec in SPECS}

_TIMEOUT_SECONDS = 60


def is_known(name: str) -> bool:
    return name.partition("/")[0].lower() in DATASETS


def locate_dataset(name: str) -> Path | None:
    """Fetch a data set, or a part such as "catbench/test", and return its path. None for other names."""
    if not is_known(name):
        return None
    dataset_name, _, part = name.partition("/")
    directory = fetch_dataset(dataset_name, test_only=part == "test")
    parts = {
        path.relative_to(directory).as_posix().removesuffix(".jsonl"): path
        for path in sorted(directory.rglob("*"))
    }
    if part and part not in parts:
        raise InputError(f"{dataset_name} has no part {part!r}.{format_suggestion(part, parts)}")
    return parts[part] if part else directory


def fetch_dataset(name: str, *, test_only: bool = False) -> Path:
    """Return the data set's cache directory, created atomically. Raise InputError if the download fails."""
    if (name := name.lower()) not in DATASETS:
        raise InputError(f"no published data set is called {name!r}.{format_suggestion(name, DATASETS)}")
    spec, directory = DATASETS[name], storage.get_cache_directory("data") / name
    if test_only and spec.test_file and not directory.exists():
        spec = spec._replace(urls={spec.test_file: spec.urls[spec.test_file]})
        directory = directory.with_name(f"{name}-test")
    if paths := spec.bundled_paths:  # an upgrade may change them
        directory = directory.with_name(f"{name}-{zlib.crc32(b''.join(map(Path.read_bytes, paths))):08x}")
    if not directory.exists():
        directory.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=directory.parent, prefix=".") as temp_directory:
            output_directory = _download_and_convert(spec, Path(temp_directory))
            if not directory.exists():  # another process may have finished first
                output_directory.rename(directory)
    return directory


def _download_and_convert(spec: DatasetSpec, temp_directory: Path) -> Path:
    mirror = os.environ.get("PROPTER_MIRROR")
    for file_name, url in spec.urls.items():
        _download_file(f"{mirror.rstrip('/')}/{file_name}" if mirror else url, temp_directory / file_name)
    output_directory = temp_directory / "converted"
    try:
        for part, source in spec.convert(temp_directory):
            rows = map(Example.to_row, read_examples(source)) if isinstance(source, Path) else source
            write_rows(rows, output_directory / f"{part}.jsonl")
    except (tarfile.TarError, EOFError, SyntaxError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"the download of {spec.name} is damaged or has changed: {error}") from None
    if not output_directory.exists():
        raise InputError(f"the download of {spec.name} contains none of the expected files.")
    for file_name, expected in spec.row_counts.items():
        if (actual := (output_directory / file_name).read_bytes().count(b"\n")) != expected:
            raise InputError(
                f"{spec.name} has changed: {file_name} has {actual:,} rows, not the published {expected:,}."
            )
    return output_directory


def _download_file(url: str, path: Path) -> None:
    from http.client import HTTPException
    from urllib.request import urlopen

    log_info(f"Downloading {url}")
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response, path.open("wb") as file:
            shutil.copyfileobj(response, file)
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(f"cannot download {url}: {error}. If you have the data, give its path.") from None
