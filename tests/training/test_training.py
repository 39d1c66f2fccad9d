import json
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch
from filelock import FileLock

import propter
from propter import InputError
from propter.models.gpt import GPT
from propter.models.recurrent_gnn import RecurrentGNN
from propter.training import distributed
from propter.training.muon import Muon
from propter.training.recipe_loader import find_recipe, override_settings, read_recipe
from propter.training.trainer import Trainer

MODEL_KINDS = ["looped", "decoder"]
VALID_ROW = ("a causes b.", "Does a cause b?", "Yes")
TINY_SETTINGS = {"epochs": 1, "width": 8, "max_steps": 1, "suites": []}
SIGKILL_SCRIPT = """
import os, signal
import propter
from propter.training import trainer

trainer.MIN_CHECKPOINT_INTERVAL_SECONDS, trainer.MAX_CHECKPOINT_TIME_FRACTION = 0, 1e9
replace, file_names = os.replace, []

def kill_before_third_checkpoint(source, target):
    file_names.append(os.path.basename(target))
    if file_names.count("checkpoint.safetensors") == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    replace(source, target)

os.replace = kill_before_third_checkpoint
propter.train("small.toml", output="killed")
"""


def read_weights(directory):
    return Path(directory, "model.safetensors").read_bytes()


def snapshot_files(directory):
    paths = Path(directory).glob("[!.]*")
    return {path.name: (path.stat().st_mtime_ns, path.read_bytes()) for path in paths}


def invert_labels(examples):
    return [(example.premise, example.hypothesis, not example.label) for example in examples]


@pytest.mark.parametrize("recipe", MODEL_KINDS, indirect=True)
def test_resumed_run_matches_uninterrupted_run(recipe, step_spy):
    uninterrupted = propter.train(recipe, output="uninterrupted")
    step_count = len(step_spy.batches)
    step_spy.batches.clear()
    # Within an epoch, after an epoch, and on both sides of the stage boundary.
    step_spy.interrupt_after = (2, 5, 11, 13, 18)
    for _ in step_spy.interrupt_after:
        with pytest.raises(KeyboardInterrupt):
            propter.train(recipe, output="resumed")
    resumed = propter.train(recipe, output="resumed")
    assert len(step_spy.batches) == step_count + len(step_spy.interrupt_after)  # only those are repeated
    assert read_weights(resumed) == read_weights(uninterrupted)
    assert resumed.metrics["epochs"] == uninterrupted.metrics["epochs"]


def test_run_killed_while_saving_checkpoint_matches_uninterrupted_run(recipe, capsys):
    killed = subprocess.run([sys.executable, "-c", SIGKILL_SCRIPT], capture_output=True, text=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    resumed = propter.train(recipe, output="killed")
    assert "Resuming stage 1 after step 2" in capsys.readouterr().err
    assert read_weights(resumed) == read_weights(propter.train(recipe))


def test_truncated_checkpoint_is_reported_and_kept(recipe, step_spy):
    step_spy.interrupt_after = (3,)
    with pytest.raises(KeyboardInterrupt):
        propter.train(recipe, output="run")
    path = Path("run/checkpoint.safetensors")
    truncated = path.read_bytes()[:2000]
    path.write_bytes(truncated)
    with pytest.raises(InputError, match=r"checkpoint.safetensors is missing or damaged.*delete it"):
        propter.train(recipe, output="run")
    assert path.read_bytes() == truncated


def test_attempts_stop_when_goal_is_reached(recipe):
    assert len(propter.train(recipe, settings={"attempts": 3, "goal": 0}).metrics["attempts"]) == 1


def test_best_attempt_survives_interruptions(recipe, step_spy, monkeypatch):
    single_attempt = propter.train(recipe, output="single")
    step_count = len(step_spy.batches)
    step_spy.interrupt_after = (2 * step_count + 1, 3 * step_count + 5)  # both after the first attempt
    finish_attempt = Trainer._finish_attempt

    def finish_with_decreasing_accuracy(self, accuracy):
        finish_attempt(self, 0.9 - 0.1 * len(self.state.attempts))

    monkeypatch.setattr(Trainer, "_finish_attempt", finish_with_decreasing_accuracy)
    for _ in step_spy.interrupt_after:
        with pytest.raises(KeyboardInterrupt):
            propter.train(recipe, settings={"attempts": 3}, output="three")
    run = propter.train(recipe, settings={"attempts": 3}, output="three")
    first_losses = [epoch["loss"] for epoch in run.metrics["epochs"] if epoch["stage"] == epoch["epoch"] == 1]
    assert len(set(first_losses)) == 3  # each attempt has different initial weights
    assert read_weights(run) == read_weights(single_attempt)


def test_seed_changes_weights_and_directory_but_not_global_rng(recipe):
    rng_state = torch.get_rng_state()
    assert read_weights(propter.train(recipe)) != read_weights(propter.train(recipe, seed=1))
    assert sorted(path.name for path in Path("runs").iterdir()) == ["small", "small-seed1"]
    assert torch.equal(torch.get_rng_state(), rng_state)


def test_mix_sets_passes_over_each_source(recipe, step_spy):
    propter.train(recipe, settings={"epochs": 1, "batch_size": 100})
    first_stage, second_stage = (Counter(map(id, batch)) for batch in step_spy.batches)
    assert list(first_stage.values()) == [1] * 40
    assert [count for key, count in second_stage.items() if key in first_stage] == [1] * 20
    assert [count for key, count in second_stage.items() if key not in first_stage] == [2] * 20


def test_early_stopping_keeps_best_epoch(write):
    examples = propter.generate("ts2", count=200, output="data/train.jsonl")
    write("data/validation.jsonl", invert_labels(examples))
    settings = {"layers": 1, "width": 16, "batch_size": 20, "lr": 0.005, "schedule": "constant", "suites": []}
    stopped = propter.train("decoder-paper", data="data", settings=settings | {"epochs": 50, "patience": 2})
    losses = [epoch["validation"]["loss"] for epoch in stopped.metrics["epochs"]]
    best_epoch = losses.index(min(losses)) + 1
    assert len(losses) == best_epoch + 2 < 50
    expected = propter.train("decoder-paper", data="data", settings=settings | {"epochs": best_epoch})
    assert read_weights(stopped) == read_weights(expected)


def test_looped_model_learns_inverted_labels(write):
    examples = propter.generate("transitivity", count=3000, settings={"nodes": 3})
    path = write("inverted.jsonl", invert_labels(examples))
    settings = {"steps": 4, "epochs": 5, "suites": "sequential-3"}
    [result] = propter.train("transitivity", data=path, settings=settings).evaluation.results
    assert result.scores.accuracy < 0.2


def test_finished_run_is_not_overwritten(recipe, step_spy, capsys):
    run = propter.train(recipe, settings={"suites": "flipped-7"}, output="run")
    snapshot = snapshot_files(run)
    assert set(snapshot) == {
        *("run.json", "recipe.json", "metrics.json", "model.json", "model.safetensors"),
        *("scores.json", "predictions.jsonl"),
    }
    step_spy.batches.clear()
    assert propter.train("run/recipe.json", output="run").evaluation.to_dict() == run.evaluation.to_dict()
    assert "already holds this run" in capsys.readouterr().err
    with pytest.raises(InputError, match="a finished run that differs in seed"):
        propter.train("run/recipe.json", seed=1, output="run")
    propter.generate("flipped-5", count=20, output="validation.jsonl")
    with pytest.raises(InputError, match="a file has changed"):
        propter.train("run/recipe.json", output="run")
    assert (snapshot_files(run), step_spy.batches) == (snapshot, [])


def test_foreign_or_locked_directory_is_refused(recipe, write):
    write("foreign/model.safetensors", "content")
    with pytest.raises(InputError, match="would be lost"):
        propter.train(recipe, output="foreign")
    with FileLock("locked/.lock"), pytest.raises(InputError, match="another process"):
        propter.train(recipe, output="locked")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("a prevents b.", "Does a cause b?", "No"), "line 2: cannot read 'a prevents b.'"),
        (("a causes b. b causes a.", "Does a cause b?", "Yes"), "line 2: the premise has a cycle"),
        (("a causes b.", "Does a cause z?", "No"), "line 2: there is no variable 'z'"),
        (("a causes b.", "Does a cause b?"), "line 2: the label is missing"),
        (("a causes bbb.", "Does a cause bbb?", "Yes"), "line 2: the text is 13 tokens long"),
    ],
)
def test_invalid_row_is_reported_before_training(write, row, message):
    settings = TINY_SETTINGS | {"positions": "learned", "max_positions": 10}
    with pytest.raises(InputError, match=message):
        propter.train("decoder-small", data=write("a.jsonl", [VALID_ROW, row]), settings=settings)
    assert not Path("runs").exists()


def test_suite_that_model_cannot_encode_is_refused_before_training():
    overrides = {"count": 10, "positions": "learned", "max_positions": 100, "suites": "chain-50"}
    with pytest.raises(InputError, match=r"chain-50: .* 100 learned positions"):
        propter.train("decoder-small", settings=TINY_SETTINGS | overrides)
    assert not Path("runs").exists()


def test_suite_that_overlaps_training_data_is_reported(write, capsys):
    path = write("a.jsonl", [VALID_ROW])
    propter.train("transitivity", data=path, settings=TINY_SETTINGS | {"suites": "a.jsonl"})
    assert "overlaps the training data" in capsys.readouterr().err


def test_divergence_stops_run(recipe):
    with pytest.raises(InputError, match="diverged"):
        propter.train(recipe, settings={"lr": 1e30}, output="run")
    assert not Path("run/model.json").exists()


def test_train_step_on_microbatches_matches_whole_batch():
    pretrained = str(Path(__file__).parents[1] / "stored" / "tiny-t5")
    settings = {"pretrained": pretrained, "own_dropout": False, "precision": "fp32"}
    settings |= {"data": "procedures", "count": 24, "steps": 4, "validation_rows": 2, "batch_size": 48}
    recipe = override_settings(read_recipe(find_recipe("seq2seq-base-plans")), settings)

    def run_step(max_batch_tokens):
        trainer = Trainer.from_recipe(recipe)
        trainer.model.max_batch_tokens = max_batch_tokens
        batch = trainer.start_stage(0)[0]
        loss = trainer.train_step(batch)
        return len(trainer.model.split_microbatches(batch)), (loss, trainer.optimizer.state_dict())

    (split_count, split_result), (whole_count, whole_result) = run_step(400), run_step(10**6)
    assert split_count > whole_count
    torch.testing.assert_close(split_result, whole_result)


def test_capturable_step_matches_eager_step():
    """The function that a CUDA graph captures also runs on a CPU."""
    settings = TINY_SETTINGS | {"count": 20, "layers": 1, "validation_rows": 2}
    recipe = override_settings(read_recipe(find_recipe("decoder-small")), settings)
    eager, captured = Trainer.from_recipe(recipe), Trainer.from_recipe(recipe)
    batch = eager.start_stage(0)[0]
    captured.start_stage(0)
    captured._graph_runner = lambda inputs: captured._run_capturable_step(
        *(tensor.to(captured.context.device) for tensor in inputs)
    )
    torch.testing.assert_close(captured.train_step(batch), eager.train_step(batch))
    torch.testing.assert_close(captured.model.state_dict(), eager.model.state_dict())


def test_time_steps_runs_each_batch(recipe, step_spy):
    trainer = Trainer.from_recipe(read_recipe(recipe))
    batches = trainer.start_stage(0)
    assert trainer.time_steps([batches[0], batches[1]]) > 0
    assert step_spy.batches == [batches[0], batches[1]]


@pytest.mark.parametrize(
    ("model_class", "has_fast_bf16", "expected"),
    [(GPT, True, "bf16"), (GPT, False, "fp32"), (RecurrentGNN, True, "fp32")],
)
def test_auto_precision_depends_on_model_and_hardware(monkeypatch, model_class, has_fast_bf16, expected):
    monkeypatch.setattr(distributed, "has_fast_bf16", lambda device: has_fast_bf16)
    assert distributed.DistributedContext(model_class, "auto").precision == expected


@pytest.mark.parametrize("recipe", MODEL_KINDS, indirect=True)
def test_bf16_training_saves_fp32_weights(recipe):
    run = propter.train(recipe, settings={"precision": "bf16", "epochs": 1})
    assert json.loads(Path(run, "metrics.json").read_text())["hardware"].endswith("bf16")
    assert {parameter.dtype for parameter in propter.load(run).parameters()} == {torch.float32}


@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
def test_muon_matches_torch_muon_within_bf16_tolerance(shape):
    torch.manual_seed(0)
    actual, expected = (torch.ones(shape, requires_grad=True) for _ in range(2))
    optimizers = [Muon([actual], 0.1, 0.1), torch.optim.Muon([expected], 0.1, 0.1)]
    for _ in range(3):
        actual.grad = expected.grad = torch.randn(shape)
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(actual, expected, atol=0.01, rtol=0)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
def test_cuda_graph_steps_match_eager_steps(monkeypatch, optimizer):
    settings = {"layers": 2, "width": 32, "count": 2000, "epochs": 3, "lr": 1e-3, "precision": "fp32"}
    settings |= {"optimizer": optimizer, "muon_lr": 1e-3, "suites": []}
    graph_run = propter.train("decoder-paper", settings=settings, output="graph")
    monkeypatch.setattr("propter.training.trainer.CudaGraphRunner", lambda *_: None)
    eager_run = propter.train("decoder-paper", settings=settings, output="eager")
    graph_losses, eager_losses = (
        [epoch["loss"] for epoch in run.metrics["epochs"]] for run in (graph_run, eager_run)
    )
    assert graph_losses == pytest.approx(eager_losses, abs=1e-3)
