"""Size limits, streaming of large files, and failures of the disk or of a pipe."""

import json
import resource
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import propter
from propter import InputError, Model
from propter.data import files, streaming

PROPTER_COMMAND = [sys.executable, "-m", "propter"]


def run_with_rlimit(command, limit, value):
    def set_rlimits():
        resource.setrlimit(limit, (value, value))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    return subprocess.run(
        [*PROPTER_COMMAND, *shlex.split(command)], capture_output=True, text=True, preexec_fn=set_rlimits
    )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict solver /dev/zero", "a line of more than 100,000,000 characters"),
        ("plan /dev/zero", "limit of 5,000,000 characters"),
        ("ask 'Does a cause b?' --graph /dev/zero", "limit of 50,000,000 characters"),
        ("generate chain-1000000", "3 to 100,000 nodes"),
        ("generate dag-100000 --set branching=1000", "at most 1,000,000 edges"),
        ("generate ts2 --set nodes=50000", "up to 1,000 nodes"),
        ("generate corr2cause-30", "at most 8 variables"),
        ("generate regulation-5000", "at most 1,000 names"),
        ("train transitivity --set count=1000000000", "can be held at once"),
        ("train decoder-paper --set width=16384", "the limit is 1,000,000,000"),
    ],
)
def test_oversized_input_is_refused_within_rlimits(command, message):
    result = run_with_rlimit(command, resource.RLIMIT_DATA, 2**31)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
    assert message in result.stderr


@pytest.mark.parametrize("setting", ["width", "steps", "batch_size", "mix.chains"])
def test_train_refuses_oversized_setting(setting):
    with pytest.raises(InputError, match="must be at most"):
        propter.train("transitivity", settings={setting: 10**6})


def test_edge_limit_applies_to_dot_subgraph_product(write):
    left, right = (" ".join(f"{side}{number}" for number in range(20_000)) for side in "ab")
    write("wide.dot", f"digraph {{ {{{left}}} -> {{{right}}} }}")
    result = run_with_rlimit("ask 'Does a0 cause b0?' --graph wide.dot", resource.RLIMIT_DATA, 2**31)
    assert "more than 1,000,000 edges" in result.stderr


def test_predict_streams_file_above_row_limit(monkeypatch):
    propter.generate("ts2", count=30, output="long.jsonl")
    monkeypatch.setattr(files, "MAX_ROWS", 20)
    with pytest.raises(InputError, match="more than 20 rows"):
        propter.audit("long.jsonl")
    assert len(propter.predict("solver", "long.jsonl")) == 30


class BatchSizeSpy(Model):
    """Answers Yes to short questions, and records the size of each batch."""

    def __init__(self):
        self.batch_sizes = []

    def predict(self, examples):
        self.batch_sizes.append(len(examples))
        return [float(len(example.hypothesis) < 18) for example in examples]


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_results_do_not_depend_on_chunk_size(monkeypatch, suffix):
    examples = propter.generate("ts2", count=100)
    examples[57].label = not examples[57].label
    files.write_examples(examples, path := Path(f"a.{suffix}"))
    rows, scores = propter.predict(BatchSizeSpy(), path), propter.evaluate(BatchSizeSpy(), path).to_dict()
    monkeypatch.setattr(streaming, "CHUNK_SIZE", 7)
    assert propter.predict(model := BatchSizeSpy(), path) == rows
    assert propter.evaluate(model, path).to_dict() == scores
    assert (max(model.batch_sizes), scores["results"][0]["wrong_labels"]) == (7, [57])


def test_predictions_validates_all_rows_before_predicting(monkeypatch):
    propter.generate("ts2", count=30, output="a.jsonl")
    with Path("a.jsonl").open("a") as file:
        file.write(json.dumps({"premise": "a prevents b.", "hypothesis": "Does a cause b?"}))
    monkeypatch.setattr(streaming, "CHUNK_SIZE", 7)
    monkeypatch.setattr(BatchSizeSpy, "reads_free_text", False)  # otherwise the last row is valid
    with pytest.raises(InputError, match="line 31"):
        next(propter.predictions(model := BatchSizeSpy(), "a.jsonl"))
    assert not model.batch_sizes


def test_generate_keeps_original_file_if_disk_is_full(write):
    path = write("a.jsonl", "original")
    result = run_with_rlimit("generate ts2 -o a.jsonl", resource.RLIMIT_FSIZE, 10_000)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "a.jsonl" in result.stderr
    assert (path.read_text(), list(Path().iterdir())) == ("original", [Path("a.jsonl")])


def test_train_can_be_rerun_after_full_disk(cli):
    command = "train transitivity --set count=60 --set epochs=1 --no-eval -o run"
    result = run_with_rlimit(command, resource.RLIMIT_FSIZE, 20_000)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert cli(*command.split()).code == 0


@pytest.mark.parametrize("command", ["generate ts2", "predict solver flipped"])
def test_closed_stdout_pipe_prints_no_error(command):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*PROPTER_COMMAND, *command.split()], **pipes) as process:
        assert json.loads(process.stdout.readline())["premise"]
        process.stdout.close()
        assert process.stderr.read() == b""
