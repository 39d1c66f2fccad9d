"""`hf:` models and their fine-tuning, on tiny models with random weights."""

import json
from pathlib import Path

import pytest
import torch
from tiny_models import CHAT, save_scripted_model, save_tiny_causal, save_tiny_model, train_tiny_model
from transformers import AutoModelForCausalLM, AutoTokenizer

import propter
from propter import InputError
from propter.data.few_shot import FewShotConfig
from propter.models.llm import huggingface
from propter.models.llm.language_model import LanguageModel, LanguageModelConfig

EXAMPLES = propter.generate("flipped-7", count=12)
TOLERANCE = 1e-2 if torch.cuda.is_available() else 1e-4  # a GPU runs in bf16
INST_CHAT = (
    "{% for message in messages %}{% if message.role == 'user' %}[INST] {{ message.content }} [/INST]"
    "{% else %} {{ message.content }}<|im_end|>{% endif %}{% endfor %}"
)
TRAILING_SPACE_CHAT = (
    "{% for message in messages %}{{ message.role }}: {{ message.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}assistant: {% endif %}"
)


@pytest.fixture(scope="module")
def tuned_run(tiny_llama, tmp_path_factory):
    return train_tiny_model(tiny_llama, tmp_path_factory.mktemp("tuned") / "run")


@torch.no_grad()
def compute_reference_p_yes(directory, prompts, tokens=None):
    """P(yes) from plain `transformers`, one prompt at a time. `tokens` are those of No and Yes."""
    model = AutoModelForCausalLM.from_pretrained(directory)
    tokenizer = AutoTokenizer.from_pretrained(directory)
    words = ["No", "Yes"] if tokenizer.chat_template else [" No", " Yes"]
    ids = tokenizer.convert_tokens_to_ids(tokens or [tokenizer.tokenize(word)[0] for word in words])
    p_yes = []
    for text in prompts:
        if tokenizer.chat_template:
            chat = [{"role": "user", "content": text}]
            text = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False).rstrip(" ")
        p_yes.append(model(torch.tensor([tokenizer.encode(text)])).logits[0, -1, ids].softmax(0)[1].item())
    return p_yes


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("llama", {}),
        ("gpt2", {"chat": None}),
        ("mistral", {"sliding_window": 50, "num_key_value_heads": 1}),
        ("bloom", {}),  # derives positions from the mask
        ("mamba", {}),
        ("lfm2", {"layer_types": ["conv", "full_attention"], "num_key_value_heads": 1}),
    ],
)
def test_prefix_tree_matches_separate_prompts(family, settings, capsys):
    directory = save_tiny_causal("model", family, **settings)
    expected = compute_reference_p_yes(directory, FewShotConfig(2).format_prompts(EXAMPLES[:4]))
    model = propter.load(f"hf:{directory}", {"shots": 2, "scoring": "likelihood"})
    assert model.predict(EXAMPLES[:4]) == pytest.approx(expected, abs=TOLERANCE)
    assert ("one prompt at a time" in capsys.readouterr().err) == (family in ("bloom", "mamba", "lfm2"))


def test_error_in_the_tree_check_propagates(tiny_llama):
    def fail_on_tree(_module, _args, kwargs):
        if "position_ids" in kwargs:
            raise RuntimeError("out of memory")

    model = propter.load(f"hf:{tiny_llama}")
    model.language_model.backbone.register_forward_pre_hook(fail_on_tree, with_kwargs=True)
    with pytest.raises(RuntimeError, match="out of memory"):
        model.predict(EXAMPLES)


def test_model_that_ignores_the_tree_mask_runs_prompts_separately(tiny_llama):
    model = propter.load(f"hf:{tiny_llama}")
    model.language_model.backbone.register_forward_pre_hook(
        lambda _, args, kwargs: (args, kwargs | {"attention_mask": None}), with_kwargs=True
    )
    expected = compute_reference_p_yes(tiny_llama, FewShotConfig().format_prompts(EXAMPLES))
    assert model.predict(EXAMPLES) == pytest.approx(expected, abs=TOLERANCE)


@pytest.mark.parametrize(
    ("chat", "prefix"), [(CHAT, ""), (INST_CHAT, "▁"), (TRAILING_SPACE_CHAT, "▁"), (None, "▁")]
)
def test_sentencepiece_answer_ids_follow_the_prompt(chat, prefix):
    directory = save_tiny_causal("model", chat=chat, sentencepiece=True)
    expected = compute_reference_p_yes(
        directory, FewShotConfig().format_prompts(EXAMPLES), [f"{prefix}No", f"{prefix}Yes"]
    )
    model = propter.load(f"hf:{directory}", {"scoring": "likelihood"})
    assert model.predict(EXAMPLES) == pytest.approx(expected, abs=TOLERANCE)


def test_space_token_before_both_answers_joins_the_prompt():
    directory = save_tiny_causal("model", chat=None, sentencepiece=True)
    config = json.loads(Path(directory, "tokenizer.json").read_text())
    config["model"]["merges"] = []
    Path(directory, "tokenizer.json").write_text(json.dumps(config))
    language_model = LanguageModel(LanguageModelConfig(directory))
    ids = [*language_model.encode_prompt("Ok?"), language_model.no_id, language_model.yes_id]
    assert language_model.tokenizer.convert_ids_to_tokens(ids) == list("▁Ok?▁NY")


def test_sentencepiece_run_is_trained_and_scored_on_the_same_ids():
    run = train_tiny_model(save_tiny_causal("model", sentencepiece=True), "run")
    model = propter.load(run)
    language_model, prompts = model.language_model, FewShotConfig().format_prompts(EXAMPLES)
    first_ids = (
        language_model.compute_first_token_logits([language_model.encode(EXAMPLES[0])]).topk(2).indices[0]
    )
    assert set(language_model.tokenizer.convert_ids_to_tokens(first_ids.tolist())) == {"No", "Yes"}
    expected = compute_reference_p_yes(propter.export(run, "exported"), prompts, ["No", "Yes"])
    assert model.predict(EXAMPLES) == pytest.approx(expected, abs=1e-4)

    # A manifest of version 0.1.0, which trained on the answers tokenized alone.
    manifest = json.loads(Path("run/model.json").read_text())
    del manifest["answers_in_context"]
    Path("run/model.json").write_text(json.dumps(manifest))
    expected = compute_reference_p_yes("exported", prompts, ["▁No", "▁Yes"])
    assert propter.load("run").predict(EXAMPLES) == pytest.approx(expected, abs=1e-4)


def test_shared_shots_are_computed_once(tiny_llama):
    model, token_counts = propter.load(f"hf:{tiny_llama}", {"shots": 8}), []
    model.language_model.backbone.get_input_embeddings().register_forward_hook(
        lambda _, ids, __: token_counts.append(ids[0].numel())
    )
    model.predict(EXAMPLES)
    assert sum(token_counts) < model.usage["prompt_tokens"] / 4


def test_encoder_decoder_supports_likelihood_and_text_scoring():
    name = "hf:" + save_tiny_model("t5", "t5")
    [p_yes] = propter.load(name).predict(EXAMPLES[:1])
    assert 0 < p_yes < 1
    assert propter.load(name, {"scoring": "text", "max_tokens": 3}).predict(EXAMPLES[:1]) == [None]


@pytest.mark.parametrize(
    ("reply_tokens", "generation_suffix", "expected"),
    [
        (["<|channel|>analysis", "No", ".", "<|channel|>final", "Yes"], "", 1),
        (["<seed:think>", "Yes", ".", "</seed:think>", "No"], "", 0),
        (["Yes", ".", "</think>", "No"], "<think>", 0),
        (["*", "No"], "", 0),
    ],
)
def test_auto_scoring_generates_if_the_first_token_is_no_answer(reply_tokens, generation_suffix, expected):
    name = "hf:" + save_scripted_model("model", reply_tokens, CHAT + generation_suffix)
    assert propter.load(name).predict(EXAMPLES[:2]) == [expected] * 2
    model = propter.load(name, {"max_tokens": len(reply_tokens)})  # excludes the EOS token
    assert (model.predict(EXAMPLES[:2]), model.usage["cut_off"]) == ([None, None], 2)


def test_auto_scoring_uses_likelihood_if_the_template_only_mentions_reasoning():
    model = propter.load("hf:" + save_scripted_model("model", ["Yes"], "<think></think>" + CHAT))
    assert model.predict(EXAMPLES[:1])[0] > 0.99
    assert "reply_tokens" not in model.usage


def test_auto_scoring_is_decided_per_row(tiny_llama, monkeypatch):
    model = propter.load(f"hf:{tiny_llama}", {"max_tokens": 1})
    batch = [model.language_model.encode(example) for example in EXAMPLES]
    masses = sorted(mass for *_, mass in model.language_model.iter_likelihoods(batch))
    monkeypatch.setattr(huggingface, "MIN_ANSWER_MASS", (masses[5] + masses[6]) / 2)
    p_yes = model.predict(EXAMPLES)
    assert p_yes.count(None) == 6
    assert p_yes == pytest.approx([model.predict([example])[0] for example in EXAMPLES], abs=TOLERANCE)


def test_prompt_longer_than_the_context_is_rejected(cli):
    directory = save_tiny_causal("model", max_position_embeddings=128)
    assert cli("predict", f"hf:{directory}", "reversed-3").code == 0
    result = cli("predict", f"hf:{directory}", "reversed-3", "--set", "shots=8")
    assert (result.code, result.out, "reads at most 128" in result.err) == (2, "", True)


def test_load_rejects_invalid_settings(tiny_llama):
    with pytest.raises(InputError, match="Did you mean 'shots'"):
        propter.load(f"hf:{tiny_llama}", {"shot": 2})
    with pytest.raises(InputError, match="only a language model takes settings"):
        propter.load("causal", {"shots": 2})


def test_fine_tuned_model_answers_and_stops(tuned_run):
    text_scores = propter.load(tuned_run, {"scoring": "text", "max_tokens": 2}).predict(EXAMPLES)
    assert text_scores == [round(p_yes) for p_yes in propter.load(tuned_run).predict(EXAMPLES)]
    assert tuned_run.metrics["perplexity"]["after"] > tuned_run.metrics["perplexity"]["before"]


def test_sample_depends_on_seed_and_row_only(tuned_run):
    model = propter.load(tuned_run, {"temperature": 1, "max_tokens": 2})
    samples = model.predict(EXAMPLES)
    assert set(samples) - {None} == {0, 1}
    assert samples == model.predict(EXAMPLES[::-1])[::-1]
    assert samples != propter.load(tuned_run, {"temperature": 1, "max_tokens": 2, "seed": 1}).predict(
        EXAMPLES
    )


@pytest.mark.parametrize(("lora_rank", "precision"), [(0, "fp32"), (2, "fp32"), (2, "bf16")])
def test_plain_transformers_loads_an_export(tiny_llama, cli, lora_rank, precision):
    run = train_tiny_model(tiny_llama, "run", lora_rank=lora_rank, precision=precision, max_steps=2)
    assert cli("export", "run", "-o", "exported").code == 0
    before, after = (
        compute_reference_p_yes(path, FewShotConfig().format_prompts(EXAMPLES))
        for path in (tiny_llama, "exported")
    )
    assert after == pytest.approx(propter.load(run).predict(EXAMPLES), abs=1e-4)
    assert after != pytest.approx(before, abs=1e-3)
    assert "would be overwritten" in cli("export", "run", "-o", "exported").err


def test_report_records_settings_and_usage(tiny_llama, cli):
    report = json.loads(cli("evaluate", f"hf:{tiny_llama}", "reversed-3", "--set", "shots=2", "--json").out)
    assert (report["settings"]["shots"], report["usage"]["prompt_tokens"] > 0) == (2, True)
