"""Runs from version 0.1.0 resume, and keep their default directories unless their built-in recipe changed.

`interrupted_runs` holds runs that this version wrote, stopped after step 5. Never regenerate them.
"""

import json
import shutil
from dataclasses import field, fields, make_dataclass, replace
from pathlib import Path

import pytest
import torch

import propter
from propter import InputError
from propter.models import migrations
from propter.models.serialization import read_tensors, write_tensors
from propter.training import sources
from propter.training.checkpoint import Checkpoint, TrainState
from propter.training.recipe_loader import find_recipe, parse_stored_recipe, read_recipe
from propter.utils.config_hash import OMIT_DEFAULT_FROM_HASH, remove_unhashed_defaults

INTERRUPTED_RUNS = Path(__file__).parent / "interrupted_runs"
CORR2CAUSE_RUN = INTERRUPTED_RUNS / "corr2cause-4-bef9665f"
COMMON_SETTINGS = {"count": 100, "epochs": 3, "suites": [], "validation_rows": 20}
# The settings of each run, and the final training and validation losses that it has in version 0.1.0.
RELEASED_RUNS = {
    "causal-591e85fd": (
        {"count": 60, "epochs": 2, "width": 4, "steps": 2, "patience": 3},
        (0.97955781, 0.93819635),
    ),
    "corr2cause-4-bef9665f": ({"batch_size": 32, "width": 4, "rules": 4}, (0.86143019, 1.03374883)),
    "decoder-small-d939d3a6": (
        {"batch_size": 32, "layers": 2, "width": 8, "heads": 2, "positions": "learned", "max_positions": 64},
        (4.32702172, 0.84530940),
    ),
}


@pytest.mark.parametrize("directory_name", ["causal-591e85fd", "decoder-small-d939d3a6"])
def test_released_run_resumes_in_default_directory(directory_name, capsys):
    settings, expected_losses = RELEASED_RUNS[directory_name]
    directory = shutil.copytree(INTERRUPTED_RUNS / directory_name, Path("runs", directory_name))
    run = propter.train(directory_name.rpartition("-")[0], settings=COMMON_SETTINGS | settings)
    assert run.folder == directory
    assert "Resuming stage 1 after step 5" in capsys.readouterr().err
    last_epoch = run.metrics["epochs"][-1]
    assert (last_epoch["loss"], last_epoch["validation"]["loss"]) == pytest.approx(expected_losses, rel=1e-4)


@pytest.mark.parametrize("directory_name", RELEASED_RUNS)
def test_released_run_resumes_from_stored_recipe(directory_name, cli):
    directory = shutil.copytree(INTERRUPTED_RUNS / directory_name, Path("run"))
    result = cli("train", directory / "recipe.json", "-o", directory)
    assert (result.code, "Resuming stage 1 after step 5" in result.err) == (0, True)
    last_epoch = json.loads((directory / "metrics.json").read_text())["epochs"][-1]
    losses = last_epoch["loss"], last_epoch["validation"]["loss"]
    assert losses == pytest.approx(RELEASED_RUNS[directory_name][1], rel=1e-4)
    assert propter.load(directory).kind == read_recipe(directory / "recipe.json").model.kind
    assert cli("report", directory).code == 0


def test_stored_recipe_keeps_hash_and_old_sampling():
    recipe = read_recipe(CORR2CAUSE_RUN / "recipe.json")
    assert recipe.sources["hypotheses"].generated.generator.balance == "overall"
    assert CORR2CAUSE_RUN.name.endswith(recipe.compute_hash())


def test_stored_axiom_recipe_keeps_training_and_validation_data():
    recipe_dict = json.loads(json.dumps(read_recipe(find_recipe("regulation")).to_run_dict()))
    recipe_dict["sources"]["problems"]["count"] = 20
    assert recipe_dict["sources"]["problems"].pop("negatives") == "near-miss"
    fingerprint = sources.compute_fingerprint(sources.load_sources(parse_stored_recipe(recipe_dict)))
    assert fingerprint.startswith("24511a2d848d")  # before `negatives` existed


def test_hand_written_json_recipe_uses_current_sampling(write):
    recipe_dict = {"model": {"kind": "pairwise"}, "sources": {"a": {"data": "corr2cause"}}, "stages": [{}]}
    recipe = read_recipe(write("recipe.json", json.dumps(recipe_dict)))
    assert recipe.sources["a"].generated.generator.balance == "relation"


def test_current_recipe_is_refused_in_released_directory_with_resume_command():
    shutil.copytree(CORR2CAUSE_RUN, "run")
    with pytest.raises(InputError, match=r"differs in .* `propter train run/recipe\.json -o run`"):
        propter.train("corr2cause-4", settings=COMMON_SETTINGS, output="run")


def test_checkpoint_migrates_tensor_names_of_format_1_only(monkeypatch):
    monkeypatch.setitem(migrations._FORMAT_1_RENAMES, "example", {"old": "new"})

    def build_checkpoint(name):
        weights, best_weights, best_attempt = ({name: torch.ones(1)} for _ in range(3))
        return Checkpoint(TrainState(), weights, {"0.0.old": torch.ones(1)}, best_weights, best_attempt)

    build_checkpoint("old").save(path := Path("checkpoint.safetensors"))
    assert Checkpoint.load(path, "example") == build_checkpoint("old")

    tensors, metadata = read_tensors(path)
    assert metadata.pop("format") == "2"
    tensors["optimiser/0.0.old"] = tensors.pop("optimizer/0.0.old")
    write_tensors(path, tensors, metadata)
    assert Checkpoint.load(path, "example") == build_checkpoint("new")


def test_checkpoint_of_newer_format_is_refused():
    write_tensors(path := Path("checkpoint.safetensors"), {}, {"format": "3"})
    with pytest.raises(InputError, match="has format '3', and this Propter reads up to 2"):
        Checkpoint.load(path)


def add_setting(config, value, metadata):
    """Return `config` as an instance of a subclass that has one more field, whose default is 0."""
    new_field = ("new_setting", int, field(default=0, metadata=metadata))
    subclass = make_dataclass("Extended", [new_field], bases=(type(config),), frozen=True)
    return subclass(**{item.name: getattr(config, item.name) for item in fields(config)}, new_setting=value)


@pytest.mark.parametrize("part", ["recipe", "model", "source", "generator", "stage"])
def test_marked_setting_changes_hash_only_when_not_default(part):
    recipe = read_recipe(find_recipe("decoder-small"))
    source = recipe.sources["chains"]

    def compute_hash(value, metadata):
        def extend(config, name):
            return add_setting(config, value, metadata) if name == part else config

        generated = replace(source.generated, generator=extend(source.generated.generator, "generator"))
        extended = replace(
            recipe,
            model=replace(recipe.model, config=extend(recipe.model.config, "model")),
            sources={"chains": extend(replace(source, generated=generated), "source")},
            stages=(extend(recipe.stages[0], "stage"),),
        )
        return extend(extended, "recipe").compute_hash()

    assert compute_hash(0, OMIT_DEFAULT_FROM_HASH) == recipe.compute_hash()
    assert compute_hash(1, OMIT_DEFAULT_FROM_HASH) != recipe.compute_hash()
    assert compute_hash(0, {}) != recipe.compute_hash()


def test_remove_unhashed_defaults_handles_nested_config_and_default_factory():
    inner = make_dataclass(
        "Inner", [("mix", dict, field(default_factory=dict, metadata=OMIT_DEFAULT_FROM_HASH))]
    )
    config_dict = {"inner": {"mix": {}}}
    remove_unhashed_defaults(make_dataclass("Outer", ["inner"])(inner()), config_dict)
    assert config_dict == {"inner": {}}
