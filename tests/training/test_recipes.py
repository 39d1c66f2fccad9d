from pathlib import Path

import pytest

import propter
from propter import InputError
from propter.training.recipe_loader import find_recipe, override_data, override_settings, read_recipe

TWO_SOURCE_RECIPE = """
model = { kind = "looped" }
sources.short = { data = "occ" }
sources.custom = { data = "custom.jsonl" }
stages = [{ mix = { short = 1 }, lr = 0.1 }, { lr = 0.2 }]
"""


@pytest.fixture
def two_source_recipe(write):
    write("recipes/custom.jsonl", [("a causes b.", "Does a cause b?", "Yes")])
    return read_recipe(write("recipes/two.toml", TWO_SOURCE_RECIPE))


@pytest.mark.parametrize("name", ["transitivity", "decoder-small", "decoder-paper"])
def test_builtin_transitivity_recipe_trains(name):
    settings = {"epochs": 1, "count": 24, "width": 16, "suites": "flipped-7"}
    run = propter.train(name, settings=settings)
    assert {epoch["epoch"] for epoch in run.metrics["epochs"]} == {1}
    assert run.evaluation.results[0].rows == 500


def test_decoder_paper_has_published_settings():
    recipe = read_recipe(find_recipe("decoder-paper"))
    [stage], config = recipe.stages, recipe.model.config
    assert (config.layers, config.heads, config.width, config.positions) == (12, 8, 512, "none")
    assert (stage.optimizer, stage.lr, stage.epochs) == ("adamw", 1e-4, 100)
    assert recipe.sources["chains"].data == "ts2"


def test_paths_are_relative_to_recipe_file(two_source_recipe):
    assert Path(two_source_recipe.sources["custom"].data) == Path("recipes/custom.jsonl").resolve()


def test_suffix_key_sets_every_match_and_full_path_sets_one(two_source_recipe):
    assert [stage.lr for stage in override_settings(two_source_recipe, {"lr": 1}).stages] == [1, 1]
    assert [stage.lr for stage in override_settings(two_source_recipe, {"stages.1.lr": 1}).stages] == [0.1, 1]
    overridden = override_settings(
        two_source_recipe, {"count": 9, "model.width": 8, "stages.0.mix.custom": 2}
    )
    assert (overridden.sources["short"].generated.generator.count, overridden.model.config.width) == (9, 8)
    assert overridden.get_source_weights(overridden.stages[0]) == {"short": 1, "custom": 2}


def test_overriding_data_or_kind_resets_dependent_settings(two_source_recipe):
    overridden = override_settings(
        two_source_recipe, {"layers": 2, "count": 9, "short.data": "ts1", "kind": "decoder"}
    )
    generator = overridden.sources["short"].generated.generator
    assert (generator.count, generator.flipped, overridden.model.config.layers) == (9, 73 / 174, 2)


def test_empty_overrides_return_equal_recipe(two_source_recipe):
    assert override_settings(override_data(two_source_recipe, {}), {}) == two_source_recipe


def test_data_override_requires_valid_source_name(two_source_recipe):
    assert override_data(two_source_recipe, {"custom": "ts1"}).sources["custom"].generated.name == "ts1"
    with pytest.raises(InputError, match="say which source"):
        override_data(two_source_recipe, "ts1")
    with pytest.raises(InputError, match="Did you mean 'short'"):
        override_data(two_source_recipe, {"shrot": "ts1"})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("lr = 0.2", "epoch = 2", "two.toml: unknown setting 'stages.1.epoch'. Did you mean 'epochs'"),
        ('"looped"', '"looped", widht = 8', "unknown setting 'model.widht'"),
        ('"looped"', '"loped"', "Did you mean 'looped'"),
        ('"looped"', '"decoder", width = 10', "multiple of twice its heads"),
        ('"occ"', '"occ", cuont = 3', "unknown setting 'sources.short.cuont'"),
        ('"occ"', '"missing.csv"', "no file or generator is called 'missing.csv'"),
        ('"occ"', '"paper"', "group of suites"),
        ("short = 1", "shirt = 1", "names no source: 'shirt'"),
        ("short = 1", "short = 0", "a weight of 0"),
        ("lr = 0.2", 'lr = "fast"', "'stages.1.lr' must be a number"),
        ("lr = 0.2", "epochs = 0", "must be at least 1"),
        ("lr = 0.2", "lr = ", "not valid TOML"),
        ("stages =", "suites = ['flipd-7']\nstages =", "Did you mean 'flipped-7'"),
    ],
)
def test_invalid_recipe_is_reported_before_training(write, old, new, message):
    write("custom.jsonl", [("a causes b.", "Does a cause b?", "Yes")])
    with pytest.raises(InputError, match=message):
        propter.train(write("two.toml", TWO_SOURCE_RECIPE.replace(old, new)))
    assert not Path("runs").exists()
