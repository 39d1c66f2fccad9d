"""Text generation and chat-template variables of `hf:` models."""

import json
from pathlib import Path

import pytest
from tiny_models import CHAT, save_scripted_model, save_tiny_causal, save_tiny_model, train_tiny_model
from transformers import GenerationConfig

import propter
from propter import InputError

EXAMPLES = propter.generate("transitivity", count=6)
THINKING_CHAT = CHAT + "{% if add_generation_prompt and enable_thinking is not false %}<think>{% endif %}"


def generate_replies(directory, **settings):
    """Return each example's reply, and the row count of each forward pass."""
    model, row_counts = propter.load(f"hf:{directory}", {"max_tokens": 6, "precision": "fp32"} | settings), []
    language_model = model.language_model
    language_model.backbone.register_forward_hook(lambda _, __, output: row_counts.append(len(output.logits)))
    prompts = [language_model.encode(example) for example in EXAMPLES]
    assert len(set(map(len, prompts))) > 1
    replies = dict(model._generator.iter_replies(prompts))
    return [replies[index] for index in range(len(prompts))], row_counts


@pytest.mark.parametrize("temperature", [0, 1])
@pytest.mark.parametrize("family", ["llama", "gpt2", "t5"])
def test_batched_replies_match_unbatched_replies(family, temperature):
    directory = save_tiny_model("t5", "t5") if family == "t5" else save_tiny_causal("model", family)
    expected, _ = generate_replies(directory, temperature=temperature, batch_size=1)
    replies, row_counts = generate_replies(directory, temperature=temperature, batch_size=4)
    assert replies == expected
    assert max(row_counts) == 4


def test_recurrent_model_gets_no_padding():
    directory = save_tiny_causal("model", "rwkv")  # ignores the attention mask
    assert generate_replies(directory)[0] == generate_replies(directory, batch_size=1)[0]


def test_rows_of_a_batch_stop_separately():
    directory = save_tiny_causal("model")
    stop_id = generate_replies(directory)[0][0].token_ids[2]
    GenerationConfig(eos_token_id=[stop_id]).save_pretrained(directory)
    replies, _ = generate_replies(directory)
    assert replies == generate_replies(directory, batch_size=1)[0]
    assert len({len(reply.token_ids) for reply in replies}) > 1
    assert all(reply.truncated == (reply.token_ids[-1] not in (0, stop_id)) for reply in replies)


def test_each_reply_ends_at_the_context_limit():
    model = propter.load("hf:" + save_tiny_causal("model", "gpt2", max_position_embeddings=32))
    prompt = tuple(range(2, 32))
    replies = dict(model._generator.iter_replies([prompt, prompt[3:]]))
    assert [len(replies[index].token_ids) for index in range(2)] == [2, 5]


@pytest.mark.parametrize("temperature", [0, 1])
def test_decoding_options_of_the_checkpoint_are_ignored(temperature):
    directory = save_tiny_causal("model")
    expected, _ = generate_replies(directory, temperature=temperature)
    path = Path(directory, "generation_config.json")
    options = {"repetition_penalty": 5.0, "top_k": 2, "do_sample": True, "num_beams": 2}
    options |= {"no_repeat_ngram_size": 1, "suppress_tokens": expected[0].token_ids}
    path.write_text(json.dumps(json.loads(path.read_text()) | options | {"_from_model_config": False}))
    assert generate_replies(directory, temperature=temperature)[0] == expected


def test_chat_template_kwargs_switch_reasoning_off(cli):
    name = "hf:" + save_scripted_model("model", ["Yes"], CHAT)
    Path("model/chat_template.jinja").write_text(THINKING_CHAT)
    arguments = ["evaluate", name, "reversed-3", "--json", "--set", "max_tokens=1"]
    assert "reply_tokens" in json.loads(cli(*arguments).out)["usage"]
    report = json.loads(cli(*arguments, "--set", "chat_template_kwargs={enable_thinking=false}").out)
    assert "reply_tokens" not in report["usage"]
    assert report["settings"]["chat_template_kwargs"] == {"enable_thinking": False}


def test_run_keeps_its_chat_template_kwargs_unless_overridden():
    directory = save_tiny_causal("model", chat=THINKING_CHAT)
    run = train_tiny_model(directory, "run", max_steps=1, chat_template_kwargs={"enable_thinking": False})
    assert "<think>" not in propter.load(run).language_model.get_generation_prompt()
    model = propter.load(run, {"chat_template_kwargs": {"enable_thinking": True}})
    assert model.language_model.get_generation_prompt().endswith("<think>")


@pytest.mark.parametrize(
    ("name", "message"), [("enable_thinkin", "no chat template that uses it"), ("messages", "fails with")]
)
def test_invalid_chat_template_kwargs_are_rejected(name, message):
    directory = save_tiny_causal("model", chat=THINKING_CHAT)
    with pytest.raises(InputError, match=message):
        propter.load(f"hf:{directory}", {"chat_template_kwargs": {name: False}})
