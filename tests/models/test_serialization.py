import json
import pickle
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import save_file

import propter
from propter import InputError, models
from propter.models.gpt import GPT, GPTConfig
from propter.models.migrations import migrate_tensor_name
from propter.models.serialization import FORMAT, read_tensors, write_tensors
from propter.training.checkpoint import Checkpoint, TrainState

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"
ROWS = [{"premise": "a causes b.", "hypothesis": "Does a cause b?"}]


@pytest.fixture
def directory():
    return Path(shutil.copytree(STORED_DIRECTORY / "format-1-looped", "run"))


@pytest.mark.parametrize(
    "model_directory", sorted(STORED_DIRECTORY.glob("format-*")), ids=lambda path: path.name
)
def test_stored_model_reproduces_its_predictions(model_directory, monkeypatch):
    monkeypatch.chdir(STORED_DIRECTORY)  # the manifests name their backbones by relative path
    rows = [json.loads(line) for line in (model_directory / "predictions.jsonl").read_text().splitlines()]
    expected = [row["p_yes"] for row in rows]
    assert propter.load(model_directory).predict(rows) == pytest.approx(expected, abs=1e-4)


def test_migration_renames_optional_decoder_tensors():
    model = GPT(GPTConfig(layers=1, heads=2, width=8, lookback=2, normalised_attention=True))
    names = {migrate_tensor_name(f"blocks.0.{name}", "decoder", 1) for name in ("taps", "sharpness")}
    assert names == {"blocks.0.conv_weight", "blocks.0.attention_scale"} <= model.state_dict().keys()


@pytest.mark.parametrize(
    ("name", "kind", "stored_format", "expected"),
    [
        ("body.body.head.flow.weight", "spans", 1, "backbone.body.head.flow.weight"),
        ("body.weight", "spans", 2, "body.weight"),
        ("body.weight", "user-defined", 1, "body.weight"),
    ],
)
def test_migration_renames_only_built_in_format_1_attributes(name, kind, stored_format, expected):
    assert migrate_tensor_name(name, kind, stored_format) == expected


def test_load_never_executes_a_pickle(directory):
    class Payload:
        def __reduce__(self):
            return Path.touch, (Path("executed"),)

    (directory / "model.safetensors").write_bytes(pickle.dumps(Payload()))
    with pytest.raises(InputError, match="damaged"):
        propter.load(directory)
    assert not Path("executed").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "has format 3"),
        ({"kind": "os.system"}, "unknown kind of model"),
        ({"config": {"width": 4_000_000}}, "at most 128"),
        ({"config": {"width": 100}}, "do not fit"),
    ],
)
def test_load_rejects_invalid_manifest(directory, change, message):
    manifest = directory / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(InputError, match=message):
        propter.load(directory)


def test_run_directory_shadows_bundled_model_only_in_load(directory):
    directory.rename("transitivity")
    expected = propter.load(STORED_DIRECTORY / "format-1-looped").predict(ROWS)
    assert propter.load("transitivity").predict(ROWS) == expected
    assert propter.ask("Does a cause b?", premise="a causes b.").p_yes > 0.99


def test_load_rejects_partly_zeroed_weights():
    path = Path(shutil.copytree(models.list_bundled_models()["transitivity"], "run"), "model.safetensors")
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    with pytest.raises(InputError, match=r"model\.safetensors is damaged.*checksum"):
        propter.load("run")


@pytest.mark.parametrize("name", models.list_bundled_models())
def test_bundled_weights_have_current_format_and_valid_checksum(name):
    path = models.list_bundled_models()[name] / "model.safetensors"
    with safe_open(path, "pt") as file:
        assert "sha256" in file.metadata()
    assert read_tensors(path)[0]
    assert json.loads(path.with_suffix(".json").read_text())["format"] == FORMAT


def test_write_tensors_round_trips_scalar_empty_and_bfloat16_tensors():
    tensors = {"scalar": torch.tensor(2.0), "empty": torch.zeros(0, 3), "half": torch.ones(2, 2).bfloat16()}
    write_tensors(path := Path("a.safetensors"), tensors, {"key": "value"})
    loaded, metadata = read_tensors(path)
    torch.testing.assert_close(loaded, tensors)
    assert metadata == {"key": "value"}


def test_checkpoint_load_detects_every_bit_flip_that_changes_its_contents():
    checkpoint = Checkpoint(TrainState(step=4), {"w": torch.ones(1)}, {"0.0.step": torch.tensor(4.0)})
    checkpoint.save(path := Path("checkpoint.safetensors"))
    content, rejected_count = path.read_bytes(), 0
    for index, byte in enumerate(content):
        path.write_bytes(content[:index] + bytes([byte ^ 1]) + content[index + 1 :])
        try:
            assert Checkpoint.load(path) == checkpoint
        except InputError:
            rejected_count += 1
    assert len(content) - rejected_count == len("sha256")  # these only hide the checksum


def format_position(**changes):
    return {"position": json.dumps(asdict(TrainState()) | changes)}


TENSOR_NAMES = ["weights/w", "optimiser/0.0.step"]


@pytest.mark.parametrize(
    ("names", "metadata", "cause"),
    [
        (TENSOR_NAMES, None, "no complete 'position'"),
        (TENSOR_NAMES, {"position": '{"step": 1}'}, "no complete 'position'"),
        (TENSOR_NAMES, {"position": '{"step": '}, "not valid JSON"),
        (TENSOR_NAMES, format_position(step="1"), "must be a whole number"),
        (TENSOR_NAMES, format_position(stage=-1), "must be at least 0"),
        (TENSOR_NAMES, format_position(attempts=[None]), "must be a number"),
        (TENSOR_NAMES, format_position(epochs=[{}]), "is incomplete"),
        (TENSOR_NAMES, format_position(other=1), "unknown setting"),
        ([*TENSOR_NAMES, "w"], format_position(), "unknown tensor 'w'"),
        ([*TENSOR_NAMES, "optimiser/step"], format_position(), "unknown tensor 'optimiser/step'"),
        (TENSOR_NAMES[1:], format_position(), "are missing"),
    ],
)
def test_checkpoint_load_validates_file_without_checksum(names, metadata, cause):
    save_file({name: torch.ones(1) for name in TENSOR_NAMES}, path := Path("old"), format_position(step=3))
    assert Checkpoint.load(path).position.step == 3
    save_file({name: torch.ones(1) for name in names}, path, metadata)
    with pytest.raises(InputError, match=f"old is damaged: .*{cause}.*delete it"):
        Checkpoint.load(path)
