import json
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings
from mock_server import run_mock_server
from tiny_models import save_tiny_causal

from propter.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

PUBLISHED_DIRECTORY = Path(__file__).parents[2] / "shared" / "data" / "transitivity"


class CliResult(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture(autouse=True)
def _use_temp_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def temp_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def server(monkeypatch, temp_cache):
    with run_mock_server(monkeypatch) as mock:
        yield mock


@pytest.fixture(scope="session")
def tiny_llama(tmp_path_factory):
    return save_tiny_causal(tmp_path_factory.mktemp("llama"))


@pytest.fixture
def cli(monkeypatch, capsys):
    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["propter", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main()
        return CliResult(exit_info.value.code, *capsys.readouterr())

    return run_command


@pytest.fixture
def write(tmp_path):
    """Write text, or rows of (premise, hypothesis, label) as JSON Lines."""

    def write_file(name, content):
        if not isinstance(content, str):
            rows = [dict(zip(("premise", "hypothesis", "label"), row, strict=False)) for row in content]
            content = "".join(json.dumps(row) + "\n" for row in rows)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode())
        return path

    return write_file


@pytest.fixture
def published():
    if not PUBLISHED_DIRECTORY.is_dir():
        pytest.skip("the paper's evaluation sets are not on this machine")
    return PUBLISHED_DIRECTORY
