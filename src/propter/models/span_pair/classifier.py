"""A pretrained encoder reads a text once, and a small head scores all its pairs of spans together.

For plans the predictions satisfy the axioms by construction: "before" and "after" share a logit, no
step depends on a later one, and dependencies are transitive.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Annotated, Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from propter.errors import InputError
from propter.example import Example, group_by_premise
from propter.graphs.closure import compute_transitive_closure
from propter.models.onednn import OneDnnLinear
from propter.models.pretrained import MAX_TOKENS, PretrainedConfig, PretrainedModel
from propter.models.span_pair.calibration import apply_calibration, fit_calibration
from propter.models.span_pair.event_tagger import EventTagger, encode_tags
from propter.models.span_pair.head import PairHead, PairScores, SpanLayout
from propter.models.span_pair.imputation import UNKNOWN, find_direct_edges, has_all_negatives, impute_labels
from propter.models.trainable import EncodedExample
from propter.tasks import get_text_task
from propter.tasks.base import Span
from propter.tasks.preconditions import EVENTS_KEY, WordRange, get_annotated_events
from propter.utils.config import (
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    Probability,
    max_value,
    parse_config,
)

_WORD_PATTERN = re.compile(r"[^\W\d]{3,}")
_STEM_LENGTH = 5
_TYPICAL_PAIR_COUNT = 50
_MAX_CACHED_TOKENS = 100_000


@dataclass(frozen=True)
class SpanPairConfig(PretrainedConfig):
    width: Annotated[PositiveInt, max_value(1_024)] = 48
    rounds: Annotated[NonNegativeInt, max_value(20)] = 2
    dropout: Probability = 0.3
    flow_weight: NonNegativeFloat = 1.0  # of the auxiliary loss on a plan's transitions
    balanced: bool = False  # whether both classes have equal total weight in each source
    calibrated: bool = True


@dataclass(frozen=True, eq=False)  # hashed by identity, since it is a dictionary key for every pair
class TokenizedText:
    ids: tuple[int, ...]
    offsets: tuple[tuple[int, int], ...]  # each token's character range
    stem_ids: tuple[int, ...]  # from 1 at the first token of a word, and 0 elsewhere
    steps: tuple[Span, ...]  # empty unless the text is a plan
    word_starts: list[int]  # the first token of each space-separated word


@dataclass(frozen=True)
class SpanQuery:
    """A text, and the pairs of its spans to classify."""

    text: TokenizedText
    pairs: list[tuple[Span, Span]]

    def __len__(self) -> int:
        return len(self.text.ids)

    @property
    def is_plan(self) -> bool:
        return bool(self.text.steps)

    @property
    def spans(self) -> Sequence[Span]:
        return self.text.steps or sorted({span for pair in self.pairs for span in pair})

    def get_matrix_indices(self) -> tuple[list[int], list[int]]:
        """Return the rows and the columns of `pairs` in a (spans, spans) matrix."""
        indices = {span: index for index, span in enumerate(self.spans)}
        return [indices[source] for source, _ in self.pairs], [indices[target] for _, target in self.pairs]


@dataclass(frozen=True)
class _Metadata:
    revision: str | None
    tags_events: bool = False


class TextLabels(NamedTuple):
    matrix: Tensor  # (spans, spans) of 0, 1 and UNKNOWN
    class_weights: Tensor  # (2,)
    tags: list[int] | None  # per word, if all of the text's events are annotated


class SpanPairClassifier(PretrainedModel[SpanQuery]):
    kind = "spans"
    reads_free_text = False
    config_class = SpanPairConfig
    config: SpanPairConfig
    shares_premise = True

    def __init__(
        self, config: SpanPairConfig, revision: str | None = None, *, tags_events: bool = False
    ) -> None:
        super().__init__(config, revision)
        self.head = PairHead(self.encoder_width, config.width, config.rounds, config.dropout)
        self.calibration = nn.Parameter(torch.zeros(2, 2))  # indexed by `is_plan`, and fitted after training
        self.tagger = EventTagger(self.encoder_width, config.dropout) if tags_events else None
        self._get_tokenized_text = lru_cache(maxsize=1024)(self._tokenize_text)
        # Token states by token ids, from the last `find_events`, for the questions about its events.
        self._cached_states: dict[tuple[int, ...], Tensor] = {}

    @classmethod
    def from_examples(cls, config: Any, examples: Sequence[Example]) -> Self:
        return cls(config, tags_events=any(EVENTS_KEY in example.meta for example in examples))

    def get_metadata(self) -> dict[str, Any]:
        return super().get_metadata() | {"tags_events": self.tagger is not None}

    @classmethod
    def from_metadata(cls, config: Any, metadata: Mapping[str, Any]) -> Self:
        saved = parse_config(_Metadata, metadata)
        return cls(config, saved.revision, tags_events=saved.tags_events)

    def _load_backbone(self, backbone_config: Any, options: dict[str, Any]) -> nn.Module:
        from transformers import MODEL_FOR_TEXT_ENCODING_MAPPING, AutoModel, AutoModelForTextEncoding

        self.encoder_width: int = backbone_config.hidden_size
        is_seq2seq = backbone_config.is_encoder_decoder
        has_encoder_class = is_seq2seq and type(backbone_config) in MODEL_FOR_TEXT_ENCODING_MAPPING
        auto_class = (
            AutoModelForTextEncoding if has_encoder_class else AutoModel
        )  # the first skips the decoder
        model = auto_class.from_pretrained(self.config.pretrained, **options)
        model.config.use_cache = False  # gradient checkpointing would append to a cache twice
        return model.get_encoder() if is_seq2seq else model

    def train(self, mode: bool = True) -> Self:
        if mode:
            self._cached_states.clear()
        return super().train(mode)

    def encode(self, example: Example) -> SpanQuery:
        text, source, target, steps = get_text_task(example).read(example)
        return SpanQuery(self._get_tokenized_text(text, steps), [(source, target)])

    def _tokenize_text(self, text: str, steps: tuple[Span, ...]) -> TokenizedText:
        tokens = self.tokenize(text, MAX_TOKENS)
        ids, offsets = tuple(tokens.input_ids), tuple(tokens.offset_mapping)
        stem_ids, vocabulary = [0] * len(ids), dict[str, int]()
        for word in _WORD_PATTERN.finditer(text):
            if (index := tokens.char_to_token(word.start())) is not None:
                stem = word[0].lower().rstrip("s")[:_STEM_LENGTH]
                stem_ids[index] = vocabulary.setdefault(stem, len(vocabulary) + 1)
        word_starts = [tokens.char_to_token(word.start()) or 0 for word in re.finditer(r"\S+", text)]
        return TokenizedText(ids, offsets, tuple(stem_ids), steps, word_starts)

    def encode_training_set(self, examples: Sequence[Example]) -> list[list[EncodedExample]]:
        """Each encoded example is a whole text, with the labels of all its pairs."""
        queries, matrices, tags = [], [], []
        for group in group_by_premise(examples):
            query = _merge_queries([self.encode_checked(example) for example in group])
            matrix = torch.full((len(query.spans),) * 2, UNKNOWN)
            matrix[query.get_matrix_indices()] = torch.tensor([int(bool(row.label)) for row in group])
            events = None if query.is_plan else get_annotated_events(group[0])
            queries.append(query)
            matrices.append(matrix)
            tags.append(None if events is None else encode_tags(events, len(query.text.word_starts)))

        plan_indices = [index for index, query in enumerate(queries) if query.is_plan]
        missing_is_positive = has_all_negatives([matrices[index] for index in plan_indices])
        # Most imputed labels are positive. The class weights restore the data set's original balance.
        counts = _count_classes(matrices).float()
        for index in plan_indices:
            matrices[index] = impute_labels(matrices[index], missing_is_positive=missing_is_positive)
        weights = (counts.mean() if self.config.balanced else counts) / _count_classes(matrices).clamp(min=1)
        return [
            [EncodedExample(query, TextLabels(matrix, weights, word_tags))]
            for query, matrix, word_tags in zip(queries, matrices, tags, strict=True)
        ]

    def _compute_token_states(self, texts: Sequence[TokenizedText]) -> Sequence[Tensor]:
        """(tokens, encoder width) per text. A token's state is its mean over the windows that contain it."""
        ids, windows = list[int](), list[list[int]]()
        for text in texts:
            for window in _split_windows(len(text.ids), self.max_length):
                windows.append([len(ids) + index for index in window])
            ids += text.ids
        inputs = self.pad_batch([[ids[index] for index in window] for window in windows])
        states = self.backbone(**inputs).last_hidden_state[inputs["attention_mask"].bool()].float()
        indices = torch.tensor(list(chain(*windows)), device=self.device)
        sums = states.new_zeros(len(ids), states.shape[1]).index_add(0, indices, states)
        return (sums / indices.bincount()[:, None]).split([len(text.ids) for text in texts])

    def _iter_token_states(self, texts: Iterable[TokenizedText]) -> Iterator[tuple[TokenizedText, Tensor]]:
        """Yield each text with its token states, which come from the cache if it has them."""
        uncached_texts = []
        for text in texts:
            if text.ids in self._cached_states:
                yield text, self._cached_states[text.ids]
            else:
                uncached_texts.append(text)
        for bucket in self.bucket_by_length(uncached_texts, lambda text: len(text.ids)):
            yield from zip(bucket, self._compute_token_states(bucket), strict=True)

    def _score_pairs(self, query: SpanQuery, token_states: Tensor) -> PairScores:
        starts, ends, positions = torch.tensor(query.spans, device=self.device).T
        token_starts, token_ends = torch.tensor(query.text.offsets, device=self.device).T
        token_mask = (token_ends > starts[:, None]) & (token_starts < ends[:, None])
        if not token_mask.any(1).all():
            raise InputError(f"{self.config.pretrained} has no token for one of the question's spans.")
        stems = F.one_hot(torch.tensor(query.text.stem_ids, device=self.device))[:, 1:].float()
        with torch.autocast(self.device.type, enabled=False):  # products along paths need fp32
            return self.head(token_states, SpanLayout(token_mask, positions, stems, query.is_plan))

    def forward(self, batch: Sequence[SpanQuery], labels: Sequence[TextLabels]) -> Tensor:
        states = self._compute_token_states([query.text for query in batch])
        losses = [
            self.tagger.compute_loss(token_states[query.text.word_starts], tags)
            for query, token_states, (_, _, tags) in zip(batch, states, labels, strict=True)
            if self.tagger and tags
        ]
        scores = list(map(self._score_pairs, batch, states))
        losses += map(self._compute_pair_loss, scores, labels)
        return torch.stack(losses).sum() / len(batch)

    def _compute_pair_loss(self, scores: PairScores, labels: TextLabels) -> Tensor:
        is_labeled = (labels.matrix != UNKNOWN).to(self.device)
        targets = labels.matrix.to(self.device)[is_labeled]
        logits, weights = scores.logits[is_labeled], labels.class_weights.to(self.device)[targets]
        loss = F.binary_cross_entropy_with_logits(logits, targets.float(), weights, reduction="sum")
        # Between equal weight per pair, which lets long plans dominate, and equal weight per text.
        loss = loss / (len(targets) * _TYPICAL_PAIR_COUNT) ** 0.5
        if not scores.transition_log_probs or (edges := find_direct_edges(labels.matrix)) is None:
            return loss
        # The target is uniform over a step's direct successors, or the step itself if it has none.
        target_probs = F.normalize((edges | (~edges.any(1)).diag()).float(), p=1, dim=1).to(self.device)
        transition_loss = -(target_probs * torch.stack(scores.transition_log_probs).mean(0)).sum()
        return loss + self.config.flow_weight * (transition_loss / _TYPICAL_PAIR_COUNT**0.5)

    def compute_logits(self, batch: Sequence[SpanQuery]) -> Tensor:
        rows_by_text: dict[TokenizedText, list[int]] = {}
        for row, query in enumerate(batch):
            rows_by_text.setdefault(query.text, []).append(row)
        output = torch.empty(len(batch), device=self.device)
        for text, token_states in self._iter_token_states(rows_by_text):
            query = _merge_queries([batch[row] for row in rows_by_text[text]])
            logits, _ = self._score_pairs(query, token_states)
            logits = apply_calibration(logits, self.calibration[int(query.is_plan)])
            if query.is_plan:  # makes the predictions transitive at every threshold
                logits = compute_transitive_closure(logits)
            output[rows_by_text[text]] = logits[query.get_matrix_indices()]
        return output

    @torch.inference_mode()
    def find_events(self, sentences: Sequence[str]) -> list[list[WordRange]]:
        if not self.tagger:
            return super().find_events(sentences)
        self.eval()
        texts, events = [self._get_tokenized_text(sentence, ()) for sentence in sentences], {}
        should_cache = sum(len(text.ids) for text in texts) <= _MAX_CACHED_TOKENS
        self._cached_states.clear()
        with OneDnnLinear():
            for text, token_states in self._iter_token_states(dict.fromkeys(texts)):
                events[text] = self.tagger.predict_events(token_states[text.word_starts])
                if should_cache:
                    self._cached_states[text.ids] = token_states
        return [events[text] for text in texts]

    def calibrate(self, examples: Sequence[Example]) -> None:
        for is_plan in (False, True):
            subset = [example for example in examples if self.encode_checked(example).is_plan == is_plan]
            if subset and self.config.calibrated:
                logits = torch.tensor(self.predict(subset)).logit(1e-7)
                labels = logits.new_tensor([example.label for example in subset])
                self.calibration.data[int(is_plan)] = fit_calibration(logits, labels)


def _merge_queries(queries: Sequence[SpanQuery]) -> SpanQuery:
    return SpanQuery(queries[0].text, [pair for query in queries for pair in query.pairs])


def _split_windows(length: int, window_size: int) -> list[list[int]]:
    """Token indices of half-overlapping windows. Each includes the first and last, the special tokens."""
    inner_size = min(window_size, length) - 2
    starts = [*range(1, length - 1 - inner_size, max(inner_size // 2, 1)), length - 1 - inner_size]
    return [[0, *range(start, start + inner_size), length - 1] for start in starts]


def _count_classes(matrices: Sequence[Tensor]) -> Tensor:
    return torch.cat([matrix[matrix != UNKNOWN] for matrix in matrices]).bincount(minlength=2)
