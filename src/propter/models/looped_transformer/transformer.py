"""A transformer that learns causal rules from text, and applies them over any number of hops.

Unknown words share one embedding, so all that the model is told about a name is which tokens equal it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from propter.errors import InputError, error_context
from propter.example import HINT_BITS, HINTS_KEY, Example, group_by_premise
from propter.models.looped_transformer.attention_bias import PADDING
from propter.models.looped_transformer.encoder import Context, LoopedEncoder
from propter.models.looped_transformer.hyperparameters import LoopedTransformerConfig
from propter.models.looped_transformer.sparse_attention import MAX_PAIRS, TooManyPairsError
from propter.models.looped_transformer.tokenizer import UNKNOWN_ID, Tokenizer, WordStatistics
from propter.models.trace import Trace
from propter.models.trainable import EncodedExample, TrainableModel
from propter.utils.config import parse_config
from propter.utils.progress import ProgressCallback, format_count, log_info

MAX_TRAINING_TOKENS = 1_000  # attention is dense in training

_MAX_MICROBATCH_PAIRS = 200_000
_MAX_GROUP_ROWS = 8  # keeps a premise with many questions from filling a batch
_MAX_TRACE_CANDIDATES, _MAX_TRACE_TOKENS = 200, 40
_RUN_SAMPLE_SIZE = 5_000  # training texts from which `max_unknown_run` is measured
_INITIAL_GATE_SCALE = 0.2
_FREE_SPAN = 6  # tokens that the distance bias may reach without a penalty
_NOISE_FREE_ITERATIONS = 2  # at the end, so that convergence can be measured
# Fractions of the first stage between which the regularizers ramp up. Any earlier, they prevent learning.
_RAMP_START, _RAMP_END = 0.25, 0.5

Encoding = NDArray[np.int32]  # (tokens, 2): each token's vocabulary id, and an id that equal tokens share


@dataclass(frozen=True)
class _Metadata:
    vocabulary: tuple[str, ...]
    max_unknown_run: int | None = None  # the most consecutive unknown words in a training text


class Target(NamedTuple):
    label: bool
    hints: NDArray[np.int32]  # (tokens,) bit flags from the generator's solver, or PADDING for none


class LoopedTransformer(TrainableModel[Encoding]):
    kind = "looped-transformer"
    config_class = LoopedTransformerConfig
    config: LoopedTransformerConfig
    max_batch_tokens = 50_000  # long texts share their many iterations
    max_batch_rows = 256  # short ones stay in the cache

    def __init__(self, config: LoopedTransformerConfig, vocabulary: Sequence[str]) -> None:
        super().__init__(config)
        self.tokenizer = Tokenizer(vocabulary, spell_unknown=config.tokens == "characters")
        is_punctuation = [not any(map(str.isalnum, word)) for word in vocabulary]
        self.encoder = LoopedEncoder(config, [False, *is_punctuation])  # the first id is UNKNOWN_ID
        self.classifier = nn.Linear(config.width, 1)
        self.hint_classifier = nn.Linear(config.width, HINT_BITS) if config.hint_weight else None
        self._dropout_rates = torch.zeros(len(vocabulary) + 1)
        self._max_unknown_run: int | None = None
        self._unconverged_count = self._unfamiliar_count = 0

    @classmethod
    def from_examples(cls, config: LoopedTransformerConfig, examples: Sequence[Example]) -> Self:
        statistics = WordStatistics(examples, Tokenizer([]))
        # A name with an embedding of its own would be memorized, and would not generalize to other names.
        vocabulary = [
            word
            for word in statistics.list_words()
            if statistics.get_frequency(word) >= config.min_frequency
            and not (config.exclude_names and statistics.is_used_as_name(word))
        ]
        if config.tokens == "characters":
            statistics = WordStatistics(examples, Tokenizer(vocabulary, spell_unknown=True))
            vocabulary = statistics.list_words()
        model = cls(config, vocabulary)
        # Any word of the vocabulary may still be a name, unless it is in every text.
        frequencies = torch.tensor(list(map(statistics.get_frequency, vocabulary)))
        model._dropout_rates[1:] = config.word_dropout * (1 - frequencies)
        sample = examples[:: math.ceil(len(examples) / _RUN_SAMPLE_SIZE)]
        model._max_unknown_run = max(_measure_unknown_run(model.encode(example)) for example in sample)
        return model

    def get_metadata(self) -> dict[str, Any]:
        return {"vocabulary": self.tokenizer.vocabulary, "max_unknown_run": self._max_unknown_run}

    @classmethod
    def from_metadata(cls, config: LoopedTransformerConfig, metadata: Mapping[str, Any]) -> Self:
        parsed = parse_config(_Metadata, metadata)
        model = cls(config, parsed.vocabulary)
        model._max_unknown_run = parsed.max_unknown_run
        return model

    def get_hidden_matrices(self) -> list[nn.Parameter]:
        parameters = [*self.encoder.conv_layers.parameters(), *self.encoder.blocks.parameters()]
        return [parameter for parameter in parameters if parameter.ndim == 2]

    def encode(self, example: Example) -> Encoding:
        words = [token.text for token in self.tokenizer.tokenize(example)]
        identities = {word: index for index, word in enumerate(dict.fromkeys(words))}
        rows = np.array(
            [(self.tokenizer.get_id(word), index) for word, index in identities.items()], np.int32
        )
        return rows[[identities[word] for word in words]]

    def encode_training_set(self, examples: Sequence[Example]) -> list[list[EncodedExample]]:
        """A premise's questions share a batch: a positive beside a negative isolates what decides them."""
        return [
            [self._encode_with_target(example) for example in group[start : start + _MAX_GROUP_ROWS]]
            for group in group_by_premise(examples)
            for start in range(0, len(group), _MAX_GROUP_ROWS)
        ]

    def _encode_with_target(self, example: Example) -> EncodedExample:
        encoding = self.encode_checked(example)
        if len(encoding) > MAX_TRAINING_TOKENS:
            with error_context(example.location):
                raise InputError(
                    f"the text has {len(encoding):,} tokens, "
                    f"and the limit in training is {MAX_TRAINING_TOKENS:,}."
                )
        hints = np.full(len(encoding), PADDING, np.int32)
        if self.hint_classifier and HINTS_KEY in example.meta:
            offsets = np.array([token.offset for token in self.tokenizer.tokenize(example)])
            for start, end, flags in example.meta[HINTS_KEY]:
                hints[(start <= offsets) & (offsets < end)] = flags
        return EncodedExample(encoding, Target(bool(example.label), hints))

    def split_microbatches(self, batch: Sequence[EncodedExample]) -> list[Sequence[EncodedExample]]:
        microbatches: list[list[EncodedExample]] = [[]]
        for example in sorted(batch, key=lambda example: len(example.encoded)):
            pair_count = len(microbatches[-1]) * len(example.encoded) ** 2
            if pair_count > _MAX_MICROBATCH_PAIRS * self.batch_scale:
                microbatches.append([])
            microbatches[-1].append(example)
        return list(microbatches)

    def _pad(self, arrays: Sequence[NDArray[np.int32]]) -> Tensor:
        """Pad on the left, so that every text ends at the last position."""
        padded = np.full((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), PADDING)
        for row, array in zip(padded, arrays, strict=True):
            row[-len(array) :] = array
        return torch.as_tensor(padded, device=self.device)

    @property
    def _ramp(self) -> float:
        if self.stage_index > 0:
            return 1
        return min(max((self.progress - _RAMP_START) / (_RAMP_END - _RAMP_START), 0), 1)

    def compute_context(self, batch: Sequence[Encoding]) -> Context:
        ids, identities = self._pad(batch).unbind(2)
        ids = ids.clamp(min=UNKNOWN_ID)
        if self.training:  # a word is dropped throughout a text
            is_dropped = self._dropout_rates.expand(len(batch), -1).bernoulli().bool().to(self.device)
            ids = ids.masked_fill(is_dropped.gather(1, ids), UNKNOWN_ID)
        # A closed gate has no gradient, so the gates start slow, and sharpen once the model has learned.
        gate_scale = _INITIAL_GATE_SCALE + (1 - _INITIAL_GATE_SCALE) * self._ramp
        return self.encoder.compute_context(ids, identities, gate_scale)

    def classify(self, hidden: Tensor) -> Tensor:
        """(..., length, width) to the log-odds of Yes, which are read at the last token."""
        return self.classifier(hidden[..., -1, :]).squeeze(-1)

    def forward(self, batch: Sequence[Encoding], labels: Sequence[Target]) -> Tensor:
        config, context, ramp = self.config, self.compute_context(batch), self._ramp
        biases = context.compute_dense_biases()
        states = self._run_noisy_iterations(context, biases, ramp)  # (iterations, batch, length, width)

        targets = states.new_tensor([target.label for target in labels])
        logits = self.classify(states)
        loss = _compute_iterated_loss(logits, targets, config.anytime_weight)
        hints = self._pad([target.hints for target in labels])
        if self.hint_classifier and (has_hint := hints != PADDING).any():
            flags = hints[has_hint, None] >> torch.arange(HINT_BITS, device=self.device) & 1
            hint_logits = self.hint_classifier(states)[:, has_hint]
            loss = loss + config.hint_weight * _compute_iterated_loss(hint_logits, flags.float(), 0.5)

        penalties = (
            config.convergence_weight * _compute_distance(states[-1], states[-2:][0])
            # A signal that no answer needs is harmless in a chain, but circulates in a cyclic premise.
            + config.activity_weight * _compute_distance(states[-1], context.inputs)
            + config.gate_weight * context.gate_penalties
        )
        # Short texts can also be solved by attending to all of them, which fails on long ones.
        span_penalties = config.span_weight * (biases[0].exp().sum(2) - _FREE_SPAN).relu()
        # While the model is at chance, the penalties would be its only signal, and would close every gate.
        skill = (2 * ((logits[-1] > 0) == targets).float().mean() - 1).relu()
        return loss + (ramp * skill**2 * penalties + span_penalties)[context.mask].mean()

    def _run_noisy_iterations(self, context: Context, biases: list[Tensor], ramp: float) -> Tensor:
        """Return the states of the iterations that have a gradient. The noise stands in for large graphs."""
        config, (batch_size, length) = self.config, context.mask.shape

        def sample_uniform(*shape: int) -> Tensor:
            return torch.rand(batch_size, *shape, device=self.device)

        # Adding log(n) to a key's bias is the same as repeating its token n times.
        biases = [
            bias + ramp * config.key_noise * sample_uniform(1, 1).sqrt() * sample_uniform(1, length)
            for bias in biases
        ]
        detached_count = 0
        if config.looped and torch.rand(()) < ramp / 2:
            detached_count = math.ceil(torch.rand(()).item() * config.max_detached_iterations)
        iteration_count = detached_count + config.iterations
        states = [context.inputs]
        for iteration in range(iteration_count):
            hidden = states[-1]
            if iteration < iteration_count - _NOISE_FREE_ITERATIONS:
                noise_std = 2 * ramp * config.state_noise * sample_uniform(1, 1)
                hidden = hidden + noise_std * torch.randn_like(hidden)
            with torch.set_grad_enabled(iteration >= detached_count):
                states.append(self.encoder(hidden, context.inputs, biases, iteration))
        return torch.stack(states[-config.iterations :])

    def compute_logits(self, batch: Sequence[Encoding]) -> Tensor:
        try:
            hidden, unconverged_count = self.encoder.run_to_convergence(self.compute_context(batch))
        except TooManyPairsError:
            if (middle := len(batch) // 2) > 0:
                return torch.cat([self.compute_logits(batch[:middle]), self.compute_logits(batch[middle:])])
            raise InputError(
                f"in a text of {len(batch[0]):,} tokens, this model attends to more than {MAX_PAIRS:,} pairs."
            ) from None
        self._unconverged_count += unconverged_count
        if self._max_unknown_run is not None:
            self._unfamiliar_count += sum(_measure_unknown_run(row) > self._max_unknown_run for row in batch)
        return self.classify(hidden)

    def _predict(self, examples: list[Example], on_progress: ProgressCallback) -> list[float]:
        previous_count, self._unfamiliar_count = self._unconverged_count, 0
        p_yes = super()._predict(examples, on_progress)
        if self._unfamiliar_count:
            log_info(
                f"P(yes) is unreliable for {format_count(self._unfamiliar_count, 'example')} with more "
                "consecutive unknown words than in training, as in a longer name or a new wording."
            )
        if unconverged_count := self._unconverged_count - previous_count:
            log_info(
                f"The model's state had not converged at the iteration limit for "
                f"{format_count(unconverged_count, 'example')}, so P(yes) is unreliable there."
            )
        return p_yes

    @torch.inference_mode()
    def compute_trace(self, examples: Sequence[Example]) -> Trace | None:
        """Trace the short positive example whose P(yes) takes the most iterations to rise."""
        positives = [example for example in examples if example.label][:_MAX_TRACE_CANDIDATES]
        candidates = [example for example in positives if len(self.encode(example)) <= _MAX_TRACE_TOKENS]
        if not candidates:
            return None
        self.eval()
        context = self.compute_context(list(map(self.encode, candidates)))
        states, attention = self.encoder.record_iterations(context)
        p_yes = self.classify(states).sigmoid()  # (iterations, batch)
        row = int(((p_yes < 0.5).sum(0) * (p_yes[-1] > 0.5)).argmax())
        mask = context.mask[row]

        def to_list(tensor: Tensor) -> list[Any]:
            return tensor.double().round(decimals=3).tolist()

        return Trace(
            tokens=[token.text for token in self.tokenizer.tokenize(candidates[row])],
            p_yes=to_list(p_yes[:, row]),
            activity=to_list(_compute_distance(states[:, row, mask], context.inputs[row, mask])),
            attention={
                name: to_list(weights[row][:, mask][:, :, mask]) for name, weights in attention.items()
            },
        )

    def get_usage_metadata(self) -> dict[str, Any]:
        return {"unconverged": self._unconverged_count}


def _measure_unknown_run(encoding: Encoding) -> int:
    """Return the greatest number of consecutive tokens that are not in the vocabulary."""
    known_indices = np.flatnonzero(encoding[:, 0] != UNKNOWN_ID)
    return int(np.diff(known_indices, prepend=-1, append=len(encoding)).max()) - 1


def _compute_iterated_loss(logits: Tensor, targets: Tensor, anytime_weight: float) -> Tensor:
    """BCE at the last iteration. The anytime term keeps a negative negative at every iteration.

    Acyclic data also fits the rule "positive until refuted", which fails on cycles.
    """
    anytime_loss = (F.softplus(logits) * (1 - targets)).mean()
    return F.binary_cross_entropy_with_logits(logits[-1], targets) + anytime_weight * anytime_loss


def _compute_distance(first: Tensor, second: Tensor) -> Tensor:
    """The RMS difference at each token. Summed unsquared, it favors exact zeros."""
    return ((first - second).square().mean(-1) + 1e-5).sqrt()
