import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from tiny_models import save_tiny_model

import propter
from propter import InputError, recipes
from propter.studies import reference_results
from propter.studies.grid import expand_grid, find_study, read_study

STUDY = """
seeds = [0, 1]

[[grids]]
smoke = { count = 60 }
axes.size = { narrow.width = 8 }

[grids.settings]
recipe = "transitivity"
count = 90
epochs = 1
steps = 2
validation_rows = 20
suites = ["flipped-4", "flipped-5"]
"""


def get_trial_recipes(study, scale="laptop", data=None, **settings):
    path = find_study(study)
    trials = expand_grid(read_study(path), path.parent, scale, data or {}, settings)
    return {trial.directory_name: trial.recipe for trial in trials}


def wait_for_exit(processes, timeout_seconds=3):
    """An orphan stays a zombie if nothing reaps it, as in a container."""
    deadline = time.monotonic() + timeout_seconds
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, f"{process} is still running"
                time.sleep(0.05)


@pytest.mark.parametrize("scale", ["smoke", "laptop", "paper"])
@pytest.mark.parametrize("study", recipes.list_studies())
def test_builtin_study_has_trials_at_every_scale(study, scale):
    assert len(get_trial_recipes(study, scale)) >= 2


def test_paper_scale_has_published_settings():
    recipe = get_trial_recipes("axioms", "paper")["TS1-LPE.0"]
    config, [stage] = recipe.model.config, recipe.stages
    assert (config.layers, config.heads, config.width) == (12, 8, 512)
    assert (config.positions, config.lookback) == ("learned", 0)
    assert (stage.epochs, stage.lr, recipe.sources["chains"].data) == (100, 1e-4, "ts1")


def test_user_override_applies_to_trials_that_have_the_setting(write):
    trial_recipes = get_trial_recipes("axioms", layers=3, epochs=9)
    assert trial_recipes["OCC-SPE.0"].model.config.layers == 3
    assert {recipe.stages[0].epochs for recipe in trial_recipes.values()} == {9}
    with pytest.raises(InputError, match="Did you mean 'layers'"):
        get_trial_recipes("axioms", layer=3)
    path = write("test.jsonl", [("a causes b.", "Does a cause b?", "Yes")])
    assert get_trial_recipes("axioms", data={"test": path})["looped.0"].suites == ("paper", str(path))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("narrow.width", '"../up".width', "the label '../up'"),
        ("narrow.width = 8", "a.width = 8, A.width = 8", "two cells are both called"),
        ('recipe = "transitivity"', "", "name its 'recipe'"),
        ("width = 8", "width = 0", "cell narrow: .*at least 1"),
        ("[0, 1]", str(list(range(1001))), "1,001 cells"),
        ("seeds", "seed", "Did you mean 'seeds'"),
    ],
)
def test_invalid_study_is_refused_before_writing_files(write, old, new, message):
    with pytest.raises(InputError, match=message):
        propter.reproduce(write("study.toml", STUDY.replace(old, new)))
    assert not Path("runs").exists()


def test_study_is_estimated_killed_resumed_and_then_skipped(cli, write):
    command = ["reproduce", write("study.toml", STUDY), "--scale", "smoke", "--jobs", "1", "-o", "out"]
    assert cli(*command, "--estimate").out.endswith(" seconds\n")
    assert not Path("out").exists()

    with subprocess.Popen([sys.executable, "-m", "propter", *map(str, command)]) as parent:
        workers = []
        while not workers and parent.poll() is None:
            time.sleep(0.05)
            if len(list(Path("out").glob("*.log"))) == 2:  # the first trial has finished
                workers = psutil.Process(parent.pid).children()
        parent.kill()
    wait_for_exit(workers)
    [weights_path] = Path("out").glob("*/model.safetensors")
    modification_time = weights_path.stat().st_mtime_ns

    resumed = cli(*command)
    assert resumed.code == 0
    assert "2 cells, 1 finished" in resumed.err
    assert "Expect about" in resumed.err
    assert weights_path.stat().st_mtime_ns == modification_time
    assert "Expect" not in cli(*command).err

    [[model, accuracy, _, _, run_count, *_]] = propter.report("out").tables["summary"].rows
    scores = [json.loads(path.read_text())["results"] for path in Path("out").glob("*/scores.json")]
    assert (model, run_count) == ("narrow", "2")
    assert accuracy == f"{sum(result['accuracy'] for results in scores for result in results) / 4:.3f}"
    assert "differs in stages.0.lr" in cli(*command, "--set", "lr=0.5").err


def test_failed_trial_does_not_stop_other_trials(cli, write):
    study = STUDY.replace("[0, 1]", "[0]").replace(
        "narrow.width = 8", "narrow.width = 8, diverging = { lr = 1e38, epochs = 4 }"
    )
    result = cli("reproduce", write("study.toml", study), "--jobs", 2, "-o", "out")
    assert result.code == 2
    assert "1 cell failed" in result.err
    assert "Lower the learning rate" in result.err
    assert Path("out/narrow.0/scores.json").exists()


@pytest.mark.integration
@pytest.mark.parametrize(("study", "table"), [("axioms", "size-flipped"), ("corr2cause", "corr2cause-5")])
def test_axiom_studies_run_at_smoke_scale(study, table):
    report = propter.reproduce(study, scale="smoke")
    assert {row[1].split()[0] for row in report.tables[table].rows} == {"Propter", "Published"}
    assert {claim.verdict for claim in report.claims} == {"too small to tell"}


@pytest.mark.integration
def test_transfer_study_runs_at_smoke_scale(tmp_path):
    propter.generate("procedures", count=400, output="plans.jsonl")
    news = [
        {"sent": f"rain {day} fell and the river rose", "source": [0, 1], "target": [6, 7], "label": day % 2}
        for day in range(60)
    ]
    Path("news.json").write_text(json.dumps(news))
    settings = {"pretrained": save_tiny_model("t5", tmp_path / "t5")}
    data = {"plans": "plans.jsonl", "preconditions": "news.json"}
    report = propter.reproduce("transfer", scale="smoke", data=data, settings=settings)
    assert all(report.tables["plans"].rows[0])
    assert "Transfer helps T5-small" in [claim.text for claim in report.claims]


def test_reference_rows_have_one_value_per_column():
    reference = reference_results.load_reference_results()
    for table in (*reference.sizes.values(), *reference.tables.values()):
        assert {len(row) for row in table.rows.values()} <= {len(table.columns)}


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("T5-small", True),
        ("T5-base", True),
        ("T5-large", False),
        ("FLAN-T5-small", False),
        ("FLAN-T5-large", False),
        ("MiniLM", None),
        ("BERT-large", None),
    ],
)
def test_transfer_claim_is_selected_by_model_label(model, expected):
    assert reference_results.load_reference_results().get_transfer_claim(model) is expected
