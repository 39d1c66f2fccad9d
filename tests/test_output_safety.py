"""Commands never replace or delete a file other than their requested output."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import propter
from propter import InputError, Model, recipes
from propter.utils import storage

GRAPH = "rain -> mud\nmud -> delay\n"
TINY_RUN = {"count": 20, "epochs": 1, "width": 8, "max_steps": 1, "suites": "reversed-3"}


@pytest.mark.parametrize("output", ["graph.txt", "absent/../graph.txt", "symlink.txt", "hardlink.txt"])
def test_generate_refuses_to_replace_graph_file(cli, write, output):
    path = write("graph.txt", GRAPH)
    Path("symlink.txt").symlink_to(path)
    Path("hardlink.txt").hardlink_to(path)
    result = cli("generate", "dseparation", "--set", "graph=graph.txt", "--count", 2, "-o", output)
    assert (result.code, "would replace the input graph.txt" in result.err) == (2, True)
    with pytest.raises(InputError, match="would replace the input"):
        propter.generate("transitivity", settings={"graph": "graph.txt"}, count=2, output=output)
    assert path.read_text() == GRAPH


@pytest.mark.parametrize("name", ["axiom.toml", "axiom.toml-8"])
def test_generate_refuses_to_replace_axiom_file(cli, write, name):
    path = write("axiom.toml", source := recipes.list_axioms()["regulation"].read_text())
    assert cli("generate", name, "--count", 2, "-o", path).code == 2
    assert path.read_text() == source


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_atomic_write_sets_mode_before_writing(write, mode):
    (path := write("a.txt", "old")).chmod(mode)
    with storage.atomic_write(path) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == mode
        file.write("new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)


def test_atomic_write_refuses_read_only_file(write, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write to any file
    with pytest.raises(InputError, match="read-only"):
        storage.write_text(write("a.txt", "old"), "new")
    assert Path("a.txt").read_text() == "old"


def test_generate_appends_to_redirected_dev_stdout(write):
    command = [sys.executable, "-m", "propter", "generate", "ts2", "--count", "2", "-o", "/dev/stdout"]
    with write("log.txt", "old\n").open("a") as log:
        subprocess.run(command, stdout=log, check=True)
    first_line, *rows = Path("log.txt").read_text().splitlines()
    assert (first_line, len(rows)) == ("old", 2)


class CallbackModel(Model):
    def __init__(self, callback):
        self.callback = callback

    def predict(self, examples):
        self.callback()
        return [0.0] * len(examples)


def test_evaluate_refuses_directory_in_use_before_loading_model():
    def evaluate_concurrently():
        with pytest.raises(InputError, match="another process is writing to out"):
            propter.evaluate("no-such-model", "reversed-3", output="out")

    propter.evaluate(CallbackModel(evaluate_concurrently), "reversed-3", output="out")
    assert storage.read_json(Path("out/scores.json"))["model"] == "callbackmodel"


def test_evaluate_keeps_results_written_after_its_first_check():
    def iter_examples():
        propter.evaluate("solver", "reversed-3", output="out")
        yield from propter.generate("reversed-4", count=2)

    with pytest.raises(InputError, match="would be overwritten"):
        propter.evaluate("solver", iter_examples(), output="out")
    assert storage.read_json(Path("out/scores.json"))["results"][0]["name"] == "reversed-3"


def test_train_keeps_unrelated_temporary_files(write):
    unrelated_names = {".notes.odt.partial", ".notes.odt.12.partial", ".model.json.backup.partial"}
    for name in [*unrelated_names, ".checkpoint.safetensors.12.partial", ".axiom-2.toml.12.partial"]:
        write(f"run/{name}", "content")
    propter.train("transitivity", settings=TINY_RUN, evaluate=False, output="run")
    assert {path.name for path in Path("run").glob(".*.partial")} == unrelated_names


def test_train_refuses_directory_with_numbered_axiom_file(write):
    write("run/axiom-2.toml", "content")
    with pytest.raises(InputError, match=r"axiom-2\.toml would be lost"):
        propter.train("transitivity", settings=TINY_RUN, output="run")


def test_train_keeps_predictions_saved_in_run_directory(write):
    propter.train("transitivity", settings=TINY_RUN, evaluate=False, output="run")
    path = write("run/predictions.jsonl", "content")
    with pytest.raises(InputError, match="would be overwritten"):
        propter.train("transitivity", settings=TINY_RUN, output="run")
    assert path.read_text() == "content"
