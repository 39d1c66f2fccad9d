"""Hugging Face models with random weights, small enough to train in a test with no network."""

import string
from itertools import pairwise

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    BertConfig,
    BertModel,
    PreTrainedTokenizerFast,
    T5Config,
    T5ForConditionalGeneration,
)

import propter
from propter.tasks.prompts import format_prompt

CHAT = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def save_tiny_model(kind, directory):
    text = " ".join(example.premise for example in propter.generate("procedures", count=3000))
    pre_tokenizer = pre_tokenizers.Whitespace()
    words = {word for word, _ in pre_tokenizer.pre_tokenize_str(f"{text} yes no Yes No before after because")}
    vocabulary = {word: index for index, word in enumerate(["_", "?", *sorted(words)])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "?"))
    tokenizer.pre_tokenizer = pre_tokenizer
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="_").save_pretrained(directory)

    torch.manual_seed(0)
    size = {"vocab_size": len(words) + 2, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    if kind == "t5":
        config = T5Config(
            **size, d_kv=8, d_ff=32, num_decoder_layers=1, decoder_start_token_id=0, dropout_rate=0.0
        )
        T5ForConditionalGeneration(config).save_pretrained(directory)
    else:
        config = BertConfig(**size, intermediate_size=32, max_position_embeddings=128)
        BertModel(config).save_pretrained(directory)
    return str(directory)


def save_tiny_causal(directory, family="llama", chat=CHAT, sentencepiece=False, **settings):
    tokenizer = Tokenizer(models.BPE())
    if sentencepiece:  # a space is part of the next token, and one is prepended to the text
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
        tokenizer.decoder = decoders.Metaspace(prepend_scheme="first")
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=380,
        special_tokens=["<|im_end|>", "<|im_start|>"],
        initial_alphabet=list(string.printable) if sentencepiece else pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    examples = propter.generate("transitivity", count=40)
    tokenizer.train_from_iterator([format_prompt(example, examples[:2]) for example in examples], trainer)
    options = {"chat_template": chat, "eos_token": "<|im_end|>", "pad_token": "<|im_end|>"}
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **options).save_pretrained(directory)

    torch.manual_seed(0)
    size = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    tokens = {"vocab_size": tokenizer.get_vocab_size(), "bos_token_id": 1, "eos_token_id": 0}
    config = AutoConfig.for_model(family, **size | tokens | {"initializer_range": 0.1} | settings)
    AutoModelForCausalLM.from_config(config).save_pretrained(directory)
    return str(directory)


@torch.no_grad()
def save_scripted_model(directory, reply_tokens, chat=CHAT):
    """A bigram model whose reply is always `reply_tokens`, which must be distinct."""
    tokenizer = AutoTokenizer.from_pretrained(save_tiny_causal(directory, chat=chat))
    tokenizer.add_tokens([token for token in reply_tokens if token.startswith("<")], special_tokens=True)
    tokenizer.save_pretrained(directory)
    model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(directory, vocab_size=len(tokenizer)))
    for layer in model.model.layers:
        layer.self_attn.o_proj.weight.zero_()
        layer.mlp.down_proj.weight.zero_()
    prompt_ids = tokenizer.apply_chat_template([{"role": "user", "content": ""}], add_generation_prompt=True)
    reply_ids = tokenizer.encode("".join(reply_tokens))
    for previous_id, next_id in pairwise([prompt_ids["input_ids"][-1], *reply_ids, tokenizer.eos_token_id]):
        model.lm_head.weight[next_id] = 3 * model.model.embed_tokens.weight[previous_id]
    model.save_pretrained(directory)
    return str(directory)


def train_tiny_model(pretrained, directory, **settings):
    """Run the `language` recipe just long enough for the model to learn the answer format."""
    propter.generate("flipped-4", count=4, split="validation", output=(validation := f"{directory}.jsonl"))
    sizes = {"sources.chains.count": 400, "sources.everyday.count": 40, "validation": validation}
    defaults = {"pretrained": pretrained, "lora_rank": 0, "bare": 0.0, "lr": 0.01, "warmup_steps": 0}
    defaults |= {"batch_size": 8, "epochs": 1, "precision": "fp32"}
    return propter.train("language", settings=sizes | defaults | settings, evaluate=False, output=directory)
