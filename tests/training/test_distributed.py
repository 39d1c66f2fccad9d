"""Training under torchrun, on two CPU processes."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch
from safetensors.torch import load_file
from tiny_models import save_tiny_causal, save_tiny_model

import propter
from propter import InputError

WIDTH = 8
RECIPE = f"""
model = {{ kind = "decoder", layers = 1, heads = 2, width = {WIDTH} }}
precision = "fp32"
suites = ["flipped-4"]
sources.chains = {{ data = "transitivity", count = 46, validation = "flipped-3" }}

[[stages]]
epochs = 3
batch_size = 15  # odd, and an epoch's last batch gives one process an empty shard
optimizer = "muon"
"""
FSDP_RECIPE = """
model = { kind = "language", pretrained = "llama", fsdp = true, gradient_checkpointing = true }
precision = "fp32"
sources.chains = { data = "transitivity", count = 46, validation_rows = 5 }

[[stages]]
epochs = 3
batch_size = 15
patience = 5

[[stages]]
max_steps = 2
"""
T5_RECIPE = """
model = { kind = "seq2seq", pretrained = "t5", fsdp = true }
precision = "fp32"
attempts = 2
sources.plans = { data = "procedures", count = 24, steps = 4, validation_rows = 20 }
stages = [{ batch_size = 16, max_steps = 2 }]
"""
PAUSE_SCRIPT = """
import time
from pathlib import Path
from propter.cli import main
from propter.training import trainer

trainer.MIN_CHECKPOINT_INTERVAL_SECONDS, trainer.MAX_CHECKPOINT_TIME_FRACTION = 0, 1e9
train_step = trainer.Trainer.train_step

def pause_at_step_6(self, batch):
    if self.state.step == 6:
        weights = [getattr(weight, "to_local", weight.detach)() for weight in self.model.parameters()]
        Path(f"paused-{self.context.rank}").write_text(str(sum(weight.numel() for weight in weights)))
        time.sleep(600)
    return train_step(self, batch)

trainer.Trainer.train_step = pause_at_step_6
main()
"""


def launch_training(program, *options, **variables):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*launcher, "--nproc-per-node=2", *program, "train", "small.toml", "-o", "parallel", *options]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""} | variables
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def kill_after_step_6(script):
    with launch_training([script]) as launcher:
        while len(list(Path().glob("paused-*"))) < 2:
            assert launcher.poll() is None, launcher.stderr.read()
            time.sleep(0.05)
        for process in [*psutil.Process(launcher.pid).children(), launcher]:
            process.kill()


def test_two_processes_killed_and_resumed_match_one_process(write):
    """Launching is slow, so the second launch also tests a conflicting precision and a tracker."""
    single_run = propter.train(write("small.toml", RECIPE), output="single")
    kill_after_step_6(write("pause.py", PAUSE_SCRIPT))

    stdout, stderr = launch_training(
        ["-m", "propter"], "--set", "report_to=tensorboard", ACCELERATE_MIXED_PRECISION="bf16"
    ).communicate()
    assert stderr.count("Resuming stage 1 after step 6") == 1, stderr
    assert stderr.count("Ignoring accelerate's mixed_precision=bf16") == 1
    assert "2 processes" in stderr
    assert stdout.count("Run folder: parallel") == 1
    assert len(list(Path("parallel/logs/propter").glob("events.*"))) == 1  # from rank 0 only

    expected, actual = (load_file(f"{name}/model.safetensors") for name in ("single", "parallel"))
    for name, tensor in expected.items():
        # The key projection's bias has no gradient but rounding error, which Adam scales up.
        is_qkv_bias = tensor.shape == (3 * WIDTH,)
        if not is_qkv_bias:
            torch.testing.assert_close(actual[name], tensor, atol=2e-4, rtol=0)
    parallel_epochs = propter.train("small.toml", output="parallel").metrics["epochs"]
    for epoch, expected_epoch in zip(parallel_epochs, single_run.metrics["epochs"], strict=True):
        assert epoch["loss"] == pytest.approx(expected_epoch["loss"], rel=1e-5)
        assert epoch["validation"]["loss"] == pytest.approx(expected_epoch["validation"]["loss"], rel=1e-4)


@pytest.mark.integration
def test_fsdp_on_two_processes_killed_and_resumed_matches_one_process(write):
    # The small window splits a shard into microbatches, whose number differs between the processes.
    save_tiny_causal("llama", "mistral", num_key_value_heads=1, sliding_window=150, tie_word_embeddings=True)
    expected = propter.train(write("small.toml", FSDP_RECIPE), output="single").metrics
    kill_after_step_6(write("pause.py", PAUSE_SCRIPT))
    local_counts = [int(path.read_text()) for path in Path().glob("paused-*")]
    assert sum(local_counts) == expected["parameters"]
    assert max(local_counts) < 0.51 * expected["parameters"]
    shutil.copytree("parallel", "unsharded")

    _, stderr = launch_training(["-m", "propter"]).communicate()
    assert stderr.count("Resuming stage 1 after step 6") == 1, stderr
    assert "2 processes, FSDP" in stderr
    assert Path("parallel/model.json").exists(), stderr

    for directory in ("parallel", "unsharded"):  # the second resumes the same checkpoint in one process
        metrics = propter.train("small.toml", output=directory).metrics
        assert metrics["perplexity"] == pytest.approx(expected["perplexity"], rel=1e-4)
        for epoch, expected_epoch in zip(metrics["epochs"], expected["epochs"], strict=True):
            assert epoch["curve"] == pytest.approx(expected_epoch["curve"], rel=1e-5)
            assert epoch["validation"] == pytest.approx(expected_epoch["validation"], rel=1e-4)
        weights, expected_weights = (load_file(f"{name}/model.safetensors") for name in (directory, "single"))
        torch.testing.assert_close(weights, expected_weights, atol=2e-4, rtol=0)


@pytest.mark.integration
def test_fsdp_trains_t5_with_several_attempts(write):
    save_tiny_model("t5", "t5")
    expected = propter.train(write("small.toml", T5_RECIPE), output="single").metrics
    assert len(expected["attempts"]) == 2
    _, stderr = launch_training(["-m", "propter"]).communicate()
    assert "2 processes, FSDP" in stderr
    assert Path("parallel/model.json").exists(), stderr
    weights, expected_weights = (load_file(f"{name}/model.safetensors") for name in ("parallel", "single"))
    torch.testing.assert_close(weights, expected_weights, atol=2e-4, rtol=0)


def test_unsupported_fsdp_options_are_rejected(recipe, monkeypatch):
    with pytest.raises(InputError, match="'lora_rank' must be 0, not 16"):
        propter.train("language", settings={"fsdp": True})
    monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")
    with pytest.raises(InputError, match="--set fsdp=true"):
        propter.train(recipe)
