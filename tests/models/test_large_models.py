"""Load dtypes, device maps, gradient checkpointing and LoRA targets, on tiny models with random weights."""

import pytest
import torch
from safetensors.torch import load_file
from tiny_models import save_tiny_causal, save_tiny_model, train_tiny_model
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import AutoModelForCausalLM

import propter
from propter import InputError
from propter.models.gpt import GPT
from propter.models.llm.language_model import LanguageModel, LanguageModelConfig
from propter.models.loading import LoadOptions, use_load_options
from propter.models.span_pair.classifier import SpanPairClassifier, SpanPairConfig

EXAMPLES = propter.generate("flipped-4", count=4)
MAMBA_SETTINGS = {
    "mamba": {},
    "falcon_h1": {
        "num_key_value_heads": 1,
        "mamba_d_ssm": 32,
        "mamba_n_heads": 2,
        "mamba_d_state": 4,
        "mamba_chunk_size": 16,
    },
}


class Fp32AllocationSpy(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.max_size = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        output = func(*args, **kwargs or {})
        if isinstance(output, torch.Tensor) and output.dtype == torch.float32 and not output.is_meta:
            self.max_size = max(self.max_size, output.untyped_storage().nbytes() // 4)
        return output


@pytest.fixture
def small_memory(monkeypatch):
    """Make `device_map` offload to disk what does not fit in 350 kB."""
    monkeypatch.setattr(
        "transformers.integrations.accelerate.get_max_memory", lambda *_, **__: {"cpu": 350_000}
    )


def build_model(directory, options, **settings):
    torch.manual_seed(0)
    with use_load_options(options):
        return LanguageModel(LanguageModelConfig(directory, **settings))


@pytest.mark.parametrize("is_tied", [False, True])
def test_bf16_load_matches_conversion_after_an_fp32_load(is_tied):
    directory = save_tiny_causal("model", tie_word_embeddings=is_tied)
    expected = build_model(directory, LoadOptions(), lora_rank=2)
    for module in expected.modules():
        if isinstance(module, nn.Linear) and not module.weight.requires_grad:
            module.bfloat16()
    model = build_model(directory, LoadOptions(bf16_autocast=True), lora_rank=2)
    torch.testing.assert_close(model.state_dict(), expected.state_dict(), rtol=0, atol=0)
    assert (model.backbone.lm_head.weight is model.backbone.model.embed_tokens.weight) == is_tied


def test_frozen_weights_get_no_fp32_copy(monkeypatch):
    monkeypatch.setenv("HF_DEACTIVATE_ASYNC_LOAD", "1")  # a dispatch mode sees only its own thread
    directory = save_tiny_causal("model", tie_word_embeddings=True)
    AutoModelForCausalLM.from_pretrained(directory, dtype=torch.bfloat16).save_pretrained(directory)
    for bf16_autocast in (False, True):
        with Fp32AllocationSpy() as spy:
            build_model(directory, LoadOptions(bf16_autocast=bf16_autocast), lora_rank=2)
        assert (spy.max_size < 64 * 64) == bf16_autocast


def test_trainable_weights_stay_fp32_under_bf16_autocast(tiny_llama):
    model = build_model(tiny_llama, LoadOptions(bf16_autocast=True))
    assert {parameter.dtype for parameter in model.parameters()} == {torch.float32}


@pytest.mark.parametrize("scoring", ["likelihood", "text"])
@pytest.mark.usefixtures("small_memory")
def test_device_map_offloads_without_changing_predictions(scoring):
    name = f"hf:{propter.export(train_tiny_model(save_tiny_causal('model'), 'run'), 'exported')}"
    settings = {"scoring": scoring, "max_tokens": 2, "precision": "fp32"}
    model = propter.load(name, settings | {"device_map": "auto"})
    assert "disk" in model.language_model.backbone.hf_device_map.values()
    assert model.predict(EXAMPLES) == pytest.approx(propter.load(name, settings).predict(EXAMPLES), abs=1e-4)


@pytest.mark.usefixtures("small_memory")
def test_run_loads_in_bf16_and_rejects_offloading(tiny_llama):
    run = train_tiny_model(tiny_llama, "run", lora_rank=2, max_steps=2)
    model = propter.load(run, {"precision": "bf16", "scoring": "likelihood"})
    dtypes = {(weight.requires_grad, weight.dtype) for weight in model.language_model.parameters()}
    assert dtypes == {(False, torch.bfloat16), (True, torch.float32)}
    expected = propter.load(run, {"scoring": "likelihood"}).predict(EXAMPLES)
    assert model.predict(EXAMPLES) == pytest.approx(expected, abs=0.03)
    with pytest.raises(InputError, match="Export the run"):
        propter.load(run, {"device_map": "auto"})


def test_mps_is_the_default_only_for_models_that_support_it(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert (LanguageModel.get_default_device().type, GPT.get_default_device().type) == ("mps", "cpu")
    monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
    assert LanguageModel.get_default_device().type == "cpu"


@pytest.mark.parametrize(("lora_rank", "own_dropout"), [(0, True), (2, False)])
@pytest.mark.parametrize("kind", ["language", "spans"])
def test_gradient_checkpointing_stores_less_and_keeps_gradients(kind, lora_rank, own_dropout):
    if kind == "language":
        model_class, directory, examples = LanguageModel, save_tiny_causal("model", "gpt2"), EXAMPLES
    else:
        model_class, directory = SpanPairClassifier, save_tiny_model("t5", "model")
        examples = propter.generate("procedures", count=4)

    def compute_gradients(is_enabled):
        torch.manual_seed(0)
        config = model_class.config_class(
            directory, lora_rank, own_dropout=own_dropout, gradient_checkpointing=is_enabled
        )
        model, saved_sizes = model_class(config).train(), []
        inputs, labels = zip(*model.encode_training_set(examples)[0], strict=True)

        def record_size(tensor):
            saved_sizes.append(tensor.numel())
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(record_size, lambda tensor: tensor):
            loss = model(inputs, labels)
        loss.backward()
        return sum(saved_sizes), [weight.grad for weight in model.parameters() if weight.grad is not None]

    (plain_size, expected), (size, gradients) = compute_gradients(False), compute_gradients(True)
    assert size < plain_size
    torch.testing.assert_close(gradients, expected)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("family", MAMBA_SETTINGS)
def test_lora_trains_every_adapter_of_a_mamba_model(family, precision, write):
    directory = save_tiny_causal("model", family, num_hidden_layers=1, **MAMBA_SETTINGS[family])
    settings = {"lora_rank": 2, "max_steps": 2, "batch_size": 2, "precision": precision}
    run = train_tiny_model(directory, "run", ordinary_text=str(write("text.txt", "It rains.")), **settings)
    adapters = {
        name: tensor for name, tensor in load_file("run/model.safetensors").items() if "lora_B" in name
    }
    assert any("in_proj" in name for name in adapters)
    assert all(tensor.any() for tensor in adapters.values())
    settings = {"scoring": "likelihood", "precision": "fp32"}
    expected = propter.load(f"hf:{propter.export(run, 'exported')}", settings).predict(EXAMPLES)
    assert propter.load(run, settings).predict(EXAMPLES) == pytest.approx(expected, abs=1e-4)


def test_spans_does_not_build_the_decoder():
    directory, stacks = save_tiny_model("t5", "model"), []

    def record_stack(parent, name, module):
        stacks.append(name)

    with nn.modules.module.register_module_module_registration_hook(record_stack):
        SpanPairClassifier(SpanPairConfig(directory))
    assert "encoder" in stacks
    assert "decoder" not in stacks


@pytest.mark.parametrize("bf16_autocast", [False, True])
def test_relative_lora_scales_adapters_by_the_loaded_weights(tiny_llama, bf16_autocast):
    model = build_model(tiny_llama, LoadOptions(bf16_autocast=bf16_autocast), lora_rank=2, relative_lora=True)
    weight = load_file(f"{tiny_llama}/model.safetensors")["model.layers.0.mlp.up_proj.weight"]
    expected = 2 * weight.square().mean().sqrt().item() / 0.05
    assert model.backbone.model.layers[0].mlp.up_proj.scaling["default"] == pytest.approx(expected, rel=1e-3)
