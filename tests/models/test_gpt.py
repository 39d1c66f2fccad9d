from dataclasses import dataclass

import pytest
import torch
import torch.nn.functional as F

import propter
from propter import Example, InputError
from propter.models.gpt import GPT, NO, YES, GPTConfig
from propter.models.packing import pack_batch
from propter.registry import MODEL_REGISTRY
from propter.tasks.transitivity import GRAMMAR

EXAMPLES = [*propter.generate("ts1", count=50), *propter.generate("branching-2-8", count=6)]
EXAMPLES = [*EXAMPLES[::2], *EXAMPLES[1::2], EXAMPLES[0]]  # interleaved premises, and a duplicate
LABELS = [example.label for example in EXAMPLES]


@dataclass(frozen=True)
class AlibiConfig(GPTConfig):
    slope: float = 0.5


class AlibiGPT(GPT):
    kind = "alibi"
    config_class = AlibiConfig

    def compute_attention_bias(self, positions):
        slopes = self.config.slope ** torch.arange(1, self.config.heads + 1, device=positions.device)
        return slopes[:, None, None] * (positions[..., None, :] - positions[..., :, None])


class LogPositionGPT(GPT):
    kind = "log-position"

    def __init__(self, config, keywords):
        super().__init__(config, keywords)
        self.position_direction = torch.nn.Parameter(torch.zeros(config.width))

    def embed_tokens(self, ids, positions):
        return super().embed_tokens(ids, positions) + positions[:, None].log1p() * self.position_direction


ENCODINGS = {name: {"positions": name} for name in ("none", "sinusoidal", "learned", "rotary")}
ENCODINGS |= {model_class.kind: {"model_class": model_class} for model_class in (AlibiGPT, LogPositionGPT)}


def build_gpt(model_class=GPT, **settings):
    """The weights are large, because at their initial scale a wrong mask barely changes the logits."""
    torch.manual_seed(0)
    config = model_class.config_class(layers=3, heads=2, width=16, **settings)
    model = model_class(config, sorted(GRAMMAR.keywords))
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    return model.double().eval()


def compute_all_logits(model, batch, pad_multiple=1):
    packed, paths = pack_batch(batch, model.device, pad_multiple=pad_multiple)
    return model.compute_next_token_logits(packed, torch.tensor([token for path in paths for token in path]))


def convert_to_gpt2(model):
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(vocab_size=69, n_embd=16, n_layer=3, n_head=2, bos_token_id=None, eos_token_id=None)
    gpt2 = GPT2LMHeadModel(config).double().eval()
    gpt2_names = {
        "embed": "wte",
        "embed_position": "wpe",
        "norm": "ln_f",
        "blocks": "h",
        "attention_norm": "ln_1",
        "qkv_proj": "attn.c_attn",
        "out_proj": "attn.c_proj",
        "mlp_norm": "ln_2",
        "up_proj": "mlp.c_fc",
        "down_proj": "mlp.c_proj",
    }
    weights = {"wpe.weight": torch.zeros(1024, 16)}
    for name, weight in model.state_dict().items():
        is_linear = name.startswith("blocks") and weight.ndim == 2
        gpt2_name = ".".join(gpt2_names.get(part, part) for part in name.split("."))
        weights[gpt2_name] = weight.T if is_linear else weight
    gpt2.transformer.load_state_dict(weights)
    return gpt2


@pytest.mark.parametrize("settings", [{}, {"lookback": 3, "normalised_attention": True}])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_packed_and_unpacked_logits_agree(encoding, settings):
    model = build_gpt(**ENCODINGS[encoding], **settings)
    batch = [model.encode(example) for example in EXAMPLES]
    expected = torch.cat([compute_all_logits(model, [tokens]) for tokens in batch])
    torch.testing.assert_close(compute_all_logits(model, batch), expected)
    torch.testing.assert_close(compute_all_logits(model, batch, pad_multiple=64), expected)
    assert len(pack_batch(batch, model.device)[0].ids) < len(expected) / 2


@pytest.mark.parametrize("positions", ["none", "learned"])
def test_logits_match_gpt2(positions):
    model = build_gpt(positions=positions)
    gpt2 = convert_to_gpt2(model)
    batch = [model.encode(example) for example in EXAMPLES]
    expected = [gpt2(torch.tensor([[*tokens.premise, *tokens.question]])).logits[0] for tokens in batch]
    torch.testing.assert_close(compute_all_logits(model, batch), torch.cat(expected))


@pytest.mark.parametrize(("loss", "scored_slice"), [("label", slice(-1, None)), ("next-token", slice(None))])
def test_loss_matches_gpt2(loss, scored_slice):
    model = build_gpt(loss=loss)
    gpt2 = convert_to_gpt2(model)
    batch = [model.encode(example) for example in EXAMPLES]
    logits, targets = [], []
    for tokens, label in zip(batch, LABELS, strict=True):
        ids = torch.tensor([*tokens.premise, *tokens.question, YES if label else NO])
        logits.append(gpt2(ids[None, :-1]).logits[0][scored_slice])
        targets.append(ids[1:][scored_slice])
    torch.testing.assert_close(model(batch, LABELS), F.cross_entropy(torch.cat(logits), torch.cat(targets)))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_single_layer_is_order_invariant_only_without_position_encoding(encoding):
    model = build_gpt(**ENCODINGS[encoding])
    del model.blocks[1:]
    examples = [Example(premise, "Does a cause b?") for premise in ["a causes b.", "b causes a."]]
    logits = model.compute_logits([model.encode(example) for example in examples])
    assert torch.isclose(*logits) == (encoding == "none")


def test_attention_bias_is_added_to_the_attention_logits():
    model = build_gpt(AlibiGPT)
    tokens = model.encode(EXAMPLES[0])
    positions = torch.arange(len(tokens))
    distances = (positions[:, None] - positions).double()
    mask = (torch.tensor([-0.5, -0.25])[:, None, None] * distances).masked_fill(distances < 0, -torch.inf)
    output = convert_to_gpt2(model)(
        torch.tensor([[*tokens.premise, *tokens.question]]), attention_mask=mask[None]
    )
    torch.testing.assert_close(compute_all_logits(model, [tokens]), output.logits[0])


@pytest.mark.parametrize(("model_class", "settings"), [(AlibiGPT, "slope = 0.25"), (LogPositionGPT, "")])
def test_registered_subclass_trains_and_loads(model_class, settings, monkeypatch, write):
    monkeypatch.setitem(MODEL_REGISTRY.registered, model_class.kind, model_class)
    recipe = f"""
        [model]
        kind = "{model_class.kind}"
        layers = 1
        heads = 2
        width = 8
        {settings}
        [sources.chains]
        data = "ts2"
        count = 40
        [[stages]]
        epochs = 1
    """
    run = propter.train(write("recipe.toml", recipe), settings={"validation_rows": 8}, evaluate=False)
    model = propter.load(run)
    assert type(model) is model_class
    assert model.config.slope == 0.25 if model_class is AlibiGPT else model.position_direction.any()
    assert len(model.predict(EXAMPLES)) == len(EXAMPLES)


def test_tokenizer_matches_the_paper():
    model = build_gpt()
    assert model.embed.num_embeddings == 69
    tokens = model.encode(Example("No causes x7.", "Does No cause x7?"))
    assert (len(tokens.premise), len(tokens.question)) == (2 + 1 + 2 + 1, 1 + 2 + 1 + 2 + 1)
    assert NO not in tokens.premise


def test_overlong_text_and_unknown_characters_are_rejected():
    example = Example("a causes b.", "Does a cause b?")
    assert len(build_gpt(positions="learned", max_positions=9).predict([example])) == 1
    with pytest.raises(InputError, match="9 tokens long, and this model has 8 learned positions"):
        build_gpt(positions="learned", max_positions=8).predict([example])
    with pytest.raises(InputError, match="'café' contains 'é'"):
        build_gpt().predict([Example("café causes b.", "Does café cause b?")])
