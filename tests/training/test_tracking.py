import json
from pathlib import Path
from statistics import fmean

import pytest
import torch
from accelerate.utils import LoggerType
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import propter
from propter import InputError
from propter.training import trainer

TENSORBOARD = {"report_to": "tensorboard"}


def read_scalars(run):
    """Return {tag: {step: value}} from the run's TensorBoard event files."""
    events = EventAccumulator(str(Path(run, "logs/propter"))).Reload()
    return {
        tag: {event.step: event.value for event in events.Scalars(tag)} for tag in events.Tags()["scalars"]
    }


def test_tensorboard_gets_config_losses_learning_rates_and_validation(recipe):
    run = propter.train(recipe, settings=TENSORBOARD)
    scalars, epochs = read_scalars(run), run.metrics["epochs"]
    assert list(scalars["train/loss"]) == list(range(1, 18))
    assert fmean(scalars["train/loss"][step] for step in (1, 2, 3)) == pytest.approx(epochs[0]["loss"])
    learning_rates = [scalars["train/lr"][step] for step in (1, 9, 10)]
    assert learning_rates == pytest.approx([0.3, 0.3 / 9, 0.001])
    for metric in ("loss", "accuracy", "macro_f1"):
        expected = dict(
            zip((3, 6, 9, 13, 17), (epoch["validation"][metric] for epoch in epochs), strict=True)
        )
        assert scalars[f"validation/{metric}"] == pytest.approx(expected)
    [config_path] = run.folder.glob("logs/propter/*/hparams.yml")
    assert {"model.kind: looped", "stages.0.lr: 0.3"} <= set(config_path.read_text().splitlines())


def test_tracker_steps_continue_across_attempts_and_interruptions(recipe, step_spy, monkeypatch):
    finish_attempt = trainer.Trainer._finish_attempt
    monkeypatch.setattr(trainer.Trainer, "_finish_attempt", lambda self, _: finish_attempt(self, 0.5))
    step_spy.interrupt_after = (22,)
    with pytest.raises(KeyboardInterrupt):
        propter.train(recipe, settings=TENSORBOARD | {"attempts": 2})
    run = propter.train(recipe, settings=TENSORBOARD | {"attempts": 2})
    assert sorted(read_scalars(run)["train/loss"]) == list(range(1, 35))


def test_tracker_does_not_read_loss_at_every_step(recipe, step_spy, monkeypatch):
    step_counts_at_read = set()

    def record_read(tensor):
        step_counts_at_read.add(len(step_spy.batches))
        return tensor.item()

    monkeypatch.setattr(trainer, "MIN_CHECKPOINT_INTERVAL_SECONDS", 10**6)
    monkeypatch.setattr(torch.Tensor, "__float__", record_read)
    propter.train(recipe, settings=TENSORBOARD)
    assert step_counts_at_read == {3, 6, 9, 13, 17}


@pytest.mark.parametrize(("overrides", "name_pattern"), [({}, "small"), ({"lr": 0.01}, "small-*")])
def test_report_to_is_not_part_of_run_identity(recipe, step_spy, capsys, overrides, name_pattern):
    step_spy.interrupt_after = (3,)
    with pytest.raises(KeyboardInterrupt):
        propter.train(recipe, settings=overrides | {"report_to": ["tensorboard"]})
    run = propter.train(recipe, settings=overrides)
    assert "Resuming" in capsys.readouterr().err
    assert list(Path("runs").iterdir()) == list(Path("runs").glob(name_pattern)) == [run.folder]
    assert "report_to" not in json.loads(Path(run, "recipe.json").read_text())
    assert list(read_scalars(run)["train/loss"]) == [1, 2]


@pytest.mark.parametrize("command", [["train", "transitivity"], ["reproduce", "corr2cause"]])
@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("tensorbord", "unknown tracker 'tensorbord'. Did you mean 'tensorboard'?"),
        ("tensorboard,wandb", "'wandb', which is not installed. Run: pip install wandb"),
    ],
)
def test_unknown_or_missing_tracker_is_refused_before_training(cli, monkeypatch, command, value, message):
    monkeypatch.setattr("accelerate.tracking._available_trackers", [LoggerType.TENSORBOARD])
    result = cli(*command, "--set", f"report_to={value}")
    assert result.code == 2
    assert message in result.err
    assert not Path("runs").exists()


def test_diverged_loss_is_logged_before_run_stops(recipe):
    with pytest.raises(InputError, match="diverged"):
        propter.train(recipe, settings=TENSORBOARD | {"lr": 1e30}, output="run")
    assert not torch.tensor(list(read_scalars("run")["train/loss"].values())).isfinite().all()
