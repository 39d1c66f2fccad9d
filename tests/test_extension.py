"""Models and tasks defined outside the package: in a script, in docs/extending.md, or in a plugin."""

import json
import re
import subprocess
import sys
import threading
from dataclasses import make_dataclass
from pathlib import Path

import pytest
import torch
from torch import nn

import propter
from propter import InputError
from propter.models.gpt import GPT
from propter.registry import MODEL_REGISTRY, TASK_REGISTRY
from propter.studies.worker import serialize_job
from propter.tasks import list_tasks
from propter.training.recipe_loader import find_recipe, override_settings, read_recipe

PAGE = (Path(__file__).parents[1] / "docs" / "extending.md").read_text()
PREDICTOR_SCRIPT, TRAINING_SCRIPT, TASK_SCRIPT = re.findall(r"(?ms)^```python\n(.*?)^```", PAGE)
TINY_SETTINGS = {"count": 40, "validation_rows": 10, "epochs": 1, "suites": []}
ROWS = [{"premise": "a causes b. b causes c.", "hypothesis": "Does a cause c?"}]

PLUGIN_MODULE = """
import torch
import propter
from propter.tasks.base import Generator, Task

class BiasModel(propter.TrainableModel):
    kind = "bias"

    def __init__(self, config):
        super().__init__(config)
        self.bias = torch.nn.Parameter(torch.zeros(1))

    def encode(self, example):
        return example.premise

    def compute_logits(self, batch):
        return self.bias.expand(len(batch))

class ParityGenerator(Generator):
    def describe(self):
        return "numbers"

    def iter_examples(self, split, rng):
        for _ in range(self.count):
            number = rng.randrange(10**6)
            yield propter.Example(f"The number is {number}.", "Is it even?", number % 2 == 0)

class ParityTask(Task):
    def matches_question(self, question):
        return question == "Is it even?"

TASK = ParityTask("parity", "Is a number even?", {"parity": ParityGenerator(count=20)})
"""
# No `__main__` guard, string annotations, and an import that only the script's sys.path resolves.
STUDY_SCRIPT = """
from __future__ import annotations
import sys
from dataclasses import dataclass
from typing import Literal

sys.path.append("library")
from constants import get_width
{definitions}
@dataclass
class Config:
    mode: Literal["a", "b"] = "a"

@propter.register_model
class WideModel(BiasModel):
    kind = "wide"
    config_class = Config

    def get_metadata(self):
        return {{"width": get_width()}}

with open("script_runs.txt", "a") as file:
    file.write("x")
propter.register_task(TASK)
propter.reproduce("study.toml", output="out")
"""
STUDY = """
[[grids]]
axes.model.wide = { recipe = "transitivity", kind = "wide", data = "parity", mode = "b", suites = "parity" }
"""


class LengthModel(propter.TrainableModel):
    """The smallest useful subclass: it has no config, and uses the default loss."""

    kind = "length"

    def __init__(self, config):
        super().__init__(config)
        self.layers = nn.Sequential(nn.BatchNorm1d(1), nn.Linear(1, 1))

    def encode(self, example):
        return example.premise

    def compute_logits(self, batch):
        return self.layers(torch.tensor([[float(len(text))] for text in batch], device=self.device))[:, 0]


@pytest.fixture(autouse=True)
def _isolate_registries(monkeypatch):
    def clear_caches():
        list_tasks.cache_clear()
        for registry in (MODEL_REGISTRY, TASK_REGISTRY):
            vars(registry).pop("_entry_points", None)

    for registry in (MODEL_REGISTRY, TASK_REGISTRY):
        monkeypatch.setattr(registry, "registered", {})
    monkeypatch.setattr("propter.api.report", lambda directory: None)  # slower than the training
    clear_caches()
    yield
    clear_caches()
    sys.modules.pop("example_plugin", None)


@pytest.fixture
def install_plugin(write, monkeypatch):
    def install(entry_points, source=PLUGIN_MODULE):
        module_path = write("site/example_plugin.py", source)
        write("site/example_plugin-1.0.dist-info/METADATA", "Name: example-plugin\nVersion: 1.0\n")
        write("site/example_plugin-1.0.dist-info/entry_points.txt", entry_points)
        monkeypatch.syspath_prepend(module_path.parent)

    return install


def run_script(source, capsys):
    """Execute `source`, and return its output as {first word: second word}."""
    exec(source, {"__name__": __name__})
    return dict(line.split() for line in capsys.readouterr().out.splitlines())


def test_manual_predictor_script_runs(capsys):
    accuracies = run_script(PREDICTOR_SCRIPT, capsys)
    assert float(accuracies["sequential-7"]) > 0.5 > float(accuracies["reversed-3"])


def test_manual_training_script_trains_custom_model_and_position_encoding(capsys):
    assert len(TRAINING_SCRIPT.splitlines()) < 60
    assert list(run_script(TRAINING_SCRIPT, capsys)) == ["byte-gru", "alibi"]
    assert propter.load("runs/byte-gru").config.width == 16
    alibi = propter.load("runs/alibi")
    decoder = GPT(alibi.config, alibi.keywords).to(alibi.device)
    decoder.load_state_dict(alibi.state_dict())
    assert alibi.predict(ROWS) != decoder.predict(ROWS)


def test_manual_task_script_registers_solvable_and_trainable_task(capsys):
    accuracies = run_script(TASK_SCRIPT, capsys)
    assert (list(accuracies), accuracies["solver"]) == (["solver", "decoder"], "1.0")
    assert "adjacency" in propter.list()["tasks"]


def test_importing_propter_does_not_import_torch():
    script = (
        "import sys; from propter import *; register_model, register_task; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert issubclass(propter.TrainableModel, nn.Module)
    assert not hasattr(propter, "NoSuchName")


def test_default_loss_is_binary_cross_entropy():
    model, batch = LengthModel(None).eval(), ["a", "abc"]
    p_yes = model.compute_logits(batch).sigmoid()
    torch.testing.assert_close(model(batch, [True, False]), -(p_yes[0].log() + (1 - p_yes[1]).log()) / 2)


def test_saved_model_keeps_buffers():
    propter.register_model(LengthModel)
    run = propter.train("transitivity", settings=TINY_SETTINGS | {"kind": "length"})
    assert propter.load(run).layers[0].running_mean.item() > 1


def test_encode_never_receives_label_or_meta():
    examples = []

    @propter.register_model
    class EncodeSpy(LengthModel):
        kind = "spy"

        def encode(self, example):
            examples.append(example)
            return super().encode(example)

    propter.train("transitivity", settings=TINY_SETTINGS | {"kind": "spy", "suites": "flipped-7"})
    assert len(examples) > 40 + 10 + 500
    assert all(example.label is None and not example.meta for example in examples)


@pytest.mark.parametrize(
    ("base", "attributes", "message"),
    [
        (propter.Model, {"kind": "a"}, "expected a subclass of propter.TrainableModel"),
        (LengthModel, {}, "Custom must define the class attribute `kind`"),
        (LengthModel, {"kind": 1}, "Custom must define the class attribute `kind`"),
        (LengthModel, {"kind": "decoder"}, "'decoder' is a built-in kind of model"),
        (LengthModel, {"kind": "a", "config_class": dict}, "config_class must be a dataclass"),
        (LengthModel, {"kind": "a", "config_class": make_dataclass("Config", ["kind"])}, "reserved"),
        (propter.TrainableModel, {"kind": "a"}, "Custom must implement compute_logits, encode"),
    ],
)
def test_register_model_refuses_invalid_class(base, attributes, message):
    with pytest.raises(InputError, match=message):
        propter.register_model(type("Custom", (base,), attributes))


@pytest.mark.parametrize("kind", ["length", "payload", "payload:Model", "payload.Model"])
def test_load_never_imports_module_named_by_saved_model(write, monkeypatch, kind):
    propter.register_model(LengthModel)
    run = propter.train("transitivity", settings=TINY_SETTINGS | {"kind": "length"}, output="run")
    MODEL_REGISTRY.registered.clear()
    write("run/payload.py", "open('executed', 'w').close()")
    monkeypatch.syspath_prepend(run.folder)
    manifest = json.loads(Path(run, "model.json").read_text())
    write("run/model.json", json.dumps(manifest | {"kind": kind, "module": "payload"}))
    with pytest.raises(InputError, match=rf"unknown kind of model '{kind}'.*must be registered first"):
        propter.load(run)
    assert not Path("executed").exists()


def test_entry_points_provide_model_and_task(cli, install_plugin):
    install_plugin(
        "[propter.models]\nbias = example_plugin:BiasModel\n[propter.tasks]\nparity = example_plugin:TASK\n"
    )
    options = ["--data", "parity", "--set", "kind=bias", "--set", "suites=parity", "-o", "run"]
    result = cli("train", "transitivity", *options)
    assert result.code == 0, result.err
    assert type(propter.load("run")).__name__ == "BiasModel"
    assert "Is a number even?" in cli("list").out


@pytest.mark.parametrize(
    ("group", "source", "cause"),
    [
        ("models", "import absent", "failed to load (ModuleNotFoundError: No module named 'absent')"),
        ("tasks", "raise RuntimeError('no license')", "failed to load (RuntimeError: no license)"),
        ("models", "class ITEM:\n    kind = 'other'", "must have the `kind` 'broken'"),
        ("tasks", "ITEM = 1", "must have the `name` 'broken'"),
    ],
)
def test_broken_entry_point_gives_one_message(cli, install_plugin, group, source, cause):
    install_plugin(f"[propter.{group}]\nbroken = example_plugin:ITEM\n", source)
    result = cli("train", "transitivity", "--set", "kind=broken")
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert f"the propter.{group} entry point 'broken = example_plugin:ITEM' {cause}" in result.err
    assert "uninstall the package 'example-plugin'" in result.err


def test_unused_model_entry_point_is_not_imported(install_plugin):
    install_plugin("[propter.models]\nbroken = example_plugin:ITEM\n", "raise RuntimeError")
    assert propter.load("transitivity").predict(ROWS)[0] > 0.5


def test_study_worker_uses_model_and_task_from_unguarded_script(write):
    write("library/constants.py", "def get_width():\n    return 7")
    write("study.toml", STUDY)
    script = write("script.py", STUDY_SCRIPT.format(definitions=PLUGIN_MODULE))
    result = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    manifest = json.loads(Path("out/wide.0/model.json").read_text())
    assert (manifest["kind"], manifest["config"], manifest["width"]) == ("wide", {"mode": "b"}, 7)
    assert Path("out/wide.0/scores.json").exists()
    assert Path("script_runs.txt").read_text() == "x"


def test_unpicklable_model_is_reported_only_if_trial_uses_it():
    propter.register_model(type("Locked", (LengthModel,), {"kind": "locked", "lock": threading.Lock()}))
    recipe = read_recipe(find_recipe("transitivity"))
    assert serialize_job(recipe)
    with pytest.raises(InputError, match=r"cannot send .* to a worker process: cannot pickle"):
        serialize_job(override_settings(recipe, {"kind": "locked"}))
