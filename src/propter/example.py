"""The record that tasks generate and models predict, and the spellings of its label."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from propter.errors import InputError, error_context, quote_truncated

_ANTONYMS = {"yes": "no", "true": "false", "1": "0", "entailment": "neutral"}  # positive to negative
_LABEL_VALUES = {
    **dict.fromkeys(_ANTONYMS, True),
    **dict.fromkeys([*_ANTONYMS.values(), "contradiction"], False),
    **dict.fromkeys(["", "nan"], None),
}
_OPPOSITES = _ANTONYMS | {no: yes for yes, no in _ANTONYMS.items()} | {"contradiction": "entailment"}
_ROW_KEYS = ("premise", "hypothesis", "rewording", "label", "meta")
_PLAIN_KEYS = {"premise", "hypothesis", "label", "meta"}

# A generator may put auxiliary targets in `meta`: a list of [start, end, bit flags], with character offsets
# into the premise, one separator and the hypothesis.
HINTS_KEY, HINT_BITS = "hints", 4

# Keys of `meta` that restate a free-text row's premise and hypothesis in a task's own templates.
FORMAL_KEYS = "formal_premise", "formal_hypothesis"
# Rows with the same `meta[PAIR_KEY]` are a contrast pair: similar texts with opposite labels.
PAIR_KEY = "pair"

LABEL_ALIASES = {
    *("answer", "answers", "correct_answer", "expected", "expected_answer", "gold", "gold_answer"),
    *("gold_label", "ground_truth", "labels", "target", "true_label", "truth"),
}


@dataclass(slots=True)
class Example:
    """A yes/no question (`hypothesis`) about a text (`premise`).

    `label` may be given as "Yes" or "No" and is stored as a bool. `location` prefixes error messages
    ("data.csv, line 7"). `rewording` is a paraphrase of `hypothesis`, as in CaT-Bench, which is also scored
    and trained on. `task` is set for a user's axiom and by CLEAR's reader; otherwise the question decides.
    """

    premise: str
    hypothesis: str
    label: bool | None = None
    meta: dict[str, Any] = field(default_factory=dict)
    location: str = field(default="", compare=False, repr=False, kw_only=True)
    rewording: str = field(default="", repr=False, kw_only=True)
    task: Any = field(default=None, compare=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if not (isinstance(self.premise, str) and isinstance(self.hypothesis, str)):
            raise InputError("the premise and the hypothesis must be strings.")
        if self.label is not None and type(self.label) is not bool:
            if (spelling := normalize_label(self.label)) not in _LABEL_VALUES:
                raise InputError(f"the label {quote_truncated(str(self.label))} is neither Yes nor No.")
            self.label = _LABEL_VALUES[spelling]

    @classmethod
    def from_row(cls, row: Mapping[str, Any], location: str = "") -> Self:
        """Parse `row`, or raise InputError. Keys are case-insensitive, and unknown keys go into `meta`."""
        if (
            type(row) is dict and row.keys() <= _PLAIN_KEYS
        ):  # the layout that Propter writes, without the search
            premise, hypothesis, meta = row.get("premise"), row.get("hypothesis"), row.get("meta", {})
            is_valid = type(premise) is type(hypothesis) is str and premise.strip() and hypothesis.strip()
            if is_valid and type(meta) is dict and (label := row.get("label")) in ("Yes", "No"):
                return cls(row["premise"], row["hypothesis"], label == "Yes", dict(meta), location=location)
        if not isinstance(row, Mapping):
            raise InputError(
                f"{location}: expected a premise and a hypothesis by name, not {quote_truncated(str(row))}."
            )
        fields: dict[str, Any] = {}
        extra: dict[str, Any] = {}
        for key, value in row.items():
            if (name := str(key).strip().lower()) in _ROW_KEYS:
                fields[name] = value
            else:
                extra[key] = value
        alias = None if "label" in fields else find_label_key(extra)
        if alias and normalize_label(extra[alias]) in _LABEL_VALUES:  # otherwise it is not a label
            fields["label"] = extra.pop(alias)
        with error_context(location):
            for name in ("premise", "hypothesis"):
                if not isinstance(fields.get(name), str) or not fields[name].strip():
                    hint = "" if name in fields else f" The row has: {', '.join(map(repr, row))}."
                    raise InputError(f"the {name} is missing, empty or not text.{hint}")
            meta = fields.pop("meta", None) or {}
            meta = meta if isinstance(meta, dict) and meta.keys().isdisjoint(extra) else {"meta": meta}
            fields["rewording"] = str(fields.get("rewording") or "")
            return cls(**fields, meta=extra | meta, location=location)

    def to_row(self) -> dict[str, Any]:
        row: dict[str, Any] = {"premise": self.premise, "hypothesis": self.hypothesis}
        if self.rewording:
            row["rewording"] = self.rewording
        if self.label is not None:
            row["label"] = format_label(self.label)
        if self.meta:
            row["meta"] = self.meta
        return row

    def to_formal(self) -> Self:
        """Return the example that `meta` restates this one as, for a solver, or else this one."""
        if not all(texts := [self.meta.get(key) for key in FORMAL_KEYS]):
            return self
        return replace(self, premise=str(texts[0]), hypothesis=str(texts[1]), meta={})

    def to_prediction(self, p_yes: float | None) -> dict[str, Any]:
        answer = threshold_probability(p_yes)
        prediction = None if answer is None else format_label(answer)
        row = self.to_row()
        row["prediction"], row["p_yes"] = prediction, p_yes
        return row


ExampleLike = Example | Mapping[str, Any]


def to_examples(items: Iterable[ExampleLike]) -> list[Example]:
    if isinstance(items, str | Mapping) or not isinstance(items, Iterable):
        raise InputError("expected a list of examples. To read a file or a suite, call propter.predict.")
    return [
        item if isinstance(item, Example) else Example.from_row(item, f"example {number}")
        for number, item in enumerate(items, start=1)
    ]


def group_by_premise(examples: Iterable[Example]) -> list[list[Example]]:
    return _group_examples(examples, lambda example: example.premise)


def group_by_pair(examples: Iterable[Example]) -> list[list[Example]]:
    """Group the contrast pairs, and the other examples by premise."""
    return _group_examples(examples, lambda example: str(example.meta.get(PAIR_KEY, example.premise)))


def _group_examples(examples: Iterable[Example], get_key: Callable[[Example], str]) -> list[list[Example]]:
    groups: dict[str, list[Example]] = {}
    for example in examples:
        groups.setdefault(get_key(example), []).append(example)
    return list(groups.values())


def expand_paraphrases(examples: Iterable[Example]) -> list[Example]:
    return [
        replace(example, hypothesis=question, rewording="") if example.rewording else example
        for example in examples
        for question in (example.hypothesis, example.rewording)
        if question
    ]


def threshold_probability(p_yes: float | None) -> bool | None:
    return None if p_yes is None else p_yes > 0.5


def format_label(answer: bool) -> str:
    return "Yes" if answer else "No"


def normalize_key(key: object) -> str:
    return str(key).strip().lower().replace(" ", "_").replace("-", "_")


def find_label_key(row: Mapping[str, Any]) -> str | None:
    """Return the key "label" in any letter case, or else the only key of `row` in LABEL_ALIASES."""
    keys = {normalize_key(key): key for key in row}
    if "source" in keys:
        keys.pop("target", None)  # it names a variable
    aliases = [key for name, key in keys.items() if name in LABEL_ALIASES]
    return keys.get("label") or (aliases[0] if len(aliases) == 1 else None)


def flip_label(label: Any, column_labels: Iterable[Any]) -> Any:
    """Return the opposite of `label` as `column_labels` spell it, or else in its style: "NO" for "YES"."""
    is_positive = _LABEL_VALUES.get(normalize_label(label), False)  # Corr2Cause's 2 also means No
    for spelling in column_labels:
        if _LABEL_VALUES.get(normalize_label(spelling)) is (not is_positive):
            return spelling
    if not isinstance(label, str):
        return type(label)(not is_positive)
    word = _OPPOSITES.get(normalize_label(label), "1")
    if label.isupper():
        return word.upper()
    return word.capitalize() if label.istitle() else word


def is_valid_label(label: Any) -> bool:
    """Whether `label` spells Yes, No or a missing label."""
    return label is None or normalize_label(label) in _LABEL_VALUES


def normalize_label(label: Any) -> str:
    text = str(label).strip().lower().removesuffix(".")
    try:  # a spreadsheet may write 1 as 1.00 or 1E+00
        return text if text in _LABEL_VALUES else format(float(text), ".17g")
    except ValueError:
        return text
