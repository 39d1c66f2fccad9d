"""Baseline implementations that use only networkx or transformers."""

import random
from collections.abc import Sequence
from itertools import pairwise, permutations

import networkx as nx
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import GPT2Config, GPT2LMHeadModel

from propter.models.gpt import GPT
from propter.models.packing import TokenizedExample
from propter.tasks.names import ALPHABET


def generate_ts2_with_networkx(count: int) -> list[dict[str, object]]:
    rng, rows = random.Random(0), []
    while len(rows) < count:
        names = {"".join(rng.choices(ALPHABET, k=rng.randint(1, 3))) for _ in range(rng.randint(3, 6))}
        flip_probability = 0.5 if rng.random() < 42 / 174 else 0.0
        edges = [edge[::-1] if rng.random() < flip_probability else edge for edge in pairwise(names)]
        graph, premise = nx.DiGraph(edges), " ".join(f"{cause} causes {effect}." for cause, effect in edges)
        for cause, effect in permutations(graph, 2):
            question, label = f"Does {cause} cause {effect}?", nx.has_path(graph, cause, effect)
            rows.append({"premise": premise, "hypothesis": question, "label": label})
    return rows[:count]


def build_stock_gpt2(decoder: GPT, dropout: float = 0.1) -> GPT2LMHeadModel:
    """Return an fp32 model with the size and vocabulary of `decoder`."""
    config = GPT2Config(
        vocab_size=decoder.embed.num_embeddings,
        n_embd=decoder.config.width,
        n_layer=decoder.config.layers,
        n_head=decoder.config.heads,
        resid_pdrop=dropout,
        embd_pdrop=dropout,
        attn_pdrop=dropout,
        bos_token_id=None,
        eos_token_id=None,
    )
    return GPT2LMHeadModel(config)


def compute_answer_logits(model: GPT2LMHeadModel, batch: Sequence[TokenizedExample]) -> Tensor:
    """Return the logits at each question's last token, with one padded row per question."""
    rows = [torch.tensor([*tokens.premise, *tokens.question]) for tokens in batch]
    ids = pad_sequence(rows, batch_first=True).to(model.device)
    mask = pad_sequence([torch.ones_like(row) for row in rows], batch_first=True).to(model.device)
    return model(ids, attention_mask=mask, use_cache=False).logits[range(len(batch)), mask.sum(1) - 1]
