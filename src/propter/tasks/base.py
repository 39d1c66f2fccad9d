"""Base classes of tasks and their generators."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from propter.errors import InputError, format_suggestion, quote_truncated
from propter.example import Example
from propter.tasks.grammar import Grammar
from propter.tasks.names import ALPHABET, Split, sample_names
from propter.utils.config import IntRange, PositiveInt
from propter.utils.rng import SeededRandom

TRAINING_NODES = (3, 6)
TRAINING_NAME_LENGTH = (1, 3)
MAX_NODES = 100_000
MAX_NAME_LENGTH = 100
UNKNOWN_VARIABLE = "unknown variable"
REPEATED_VARIABLE = "repeated variable"
CAUSAL_TOPIC = " regarding causal relationship between two variables"

# An axis on which test examples can differ from training examples.
DistributionShift = Literal["size", "branching", "spelling", "order"]


class Solution(NamedTuple):
    """A solver's result: `holds` is True for Yes, and `proof` justifies either answer in one line of text."""

    holds: bool
    proof: str


class Certificate(NamedTuple):
    """Evidence for an answer that a guess is unlikely to produce, such as a path, a set or a number."""

    instruction: str  # what to give, for a prompt; it must not reveal the answer
    reference: str  # one valid certificate
    verify: Callable[[str], bool]  # accepts every valid certificate of the correct answer


class ValidationIssue(NamedTuple):
    """A defect of an example that parses. `audit` counts issues by `kind`, and `ask` raises `message`."""

    kind: str
    message: str
    is_answerable: bool = True  # whether the solver can still label the example


def find_unknown_variable(names: Iterable[str], variables: Collection[str]) -> list[ValidationIssue]:
    """Return an issue for the first of `names` that is not in `variables`, or an empty list."""
    for name in names:
        if name not in variables:
            message = f"there is no variable {quote_truncated(name)}.{format_suggestion(name, variables)}"
            return [ValidationIssue(UNKNOWN_VARIABLE, message)]
    return []


@dataclass(frozen=True)
class Generator(ABC):
    """A source of `count` labeled examples.

    A subclass is a frozen dataclass. Its fields are settings: `--set` and recipes override them, and their
    annotations validate the values. Raise InputError in `__post_init__` for an invalid combination.
    """

    count: PositiveInt = 500

    @abstractmethod
    def iter_examples(self, split: Split, rng: SeededRandom) -> Iterator[Example]:
        """Yield exactly `count` correctly labeled examples, using `rng` as the only source of randomness.

        The splits must be disjoint for all seeds: see `names.sample_names` and `names.assign_split`.
        """

    @abstractmethod
    def describe(self) -> str:
        """Return a one-line description for `propter list`."""

    @property
    def shifts(self) -> set[DistributionShift]:
        """The axes on which these examples differ from the task's training sets."""
        return set()

    @property
    def input_paths(self) -> list[Path]:
        """The files that the examples are generated from."""
        return []


@dataclass(frozen=True)
class SizedGenerator(Generator):
    """A generator whose premises have `nodes` random names of `name_length` characters."""

    min_nodes: ClassVar[int] = 3

    nodes: IntRange = TRAINING_NODES
    name_length: IntRange = TRAINING_NAME_LENGTH

    def __post_init__(self) -> None:
        if self.nodes[0] < self.min_nodes or self.nodes[1] > MAX_NODES:
            raise InputError(f"a generated graph has {self.min_nodes} to {MAX_NODES:,} nodes.")
        if self.name_length[0] < 1 or self.name_length[1] > MAX_NAME_LENGTH:
            raise InputError(f"a generated name has 1 to {MAX_NAME_LENGTH} characters.")
        self.check_name_limit(self.nodes[1])

    def check_name_limit(self, node_count: int) -> None:
        if node_count > len(ALPHABET) ** self.name_length[1] // 2:
            raise InputError(f"{node_count} nodes need longer names: increase 'name_length'.")

    @property
    def shifts(self) -> set[DistributionShift]:
        is_shifted: dict[DistributionShift, bool] = {
            "size": self.nodes[1] > TRAINING_NODES[1],
            "spelling": self.name_length[1] > TRAINING_NAME_LENGTH[1],
        }
        return {shift for shift in is_shifted if is_shifted[shift]}

    def sample_names(self, split: Split, rng: SeededRandom) -> list[str]:
        return sample_names(rng.randint(*self.nodes), self.name_length, split, rng)


class SuiteFamily(NamedTuple):
    """Test suites that differ only in size. Each is named FAMILY-SIZE, such as "flipped-12"."""

    summary: str  # for `propter list`
    group: str  # a name that selects several families, such as "paper"
    sizes: Sequence[int]  # those that the family's name alone selects; other sizes also work
    generator: Callable[[int], Generator]  # builds the generator for a size


class Span(NamedTuple):
    """The characters `text[start:end]`. `position` is the index of that step, or of its first word."""

    start: int
    end: int
    position: int


class SpanPair(NamedTuple):
    """A question about how two spans of one text relate."""

    text: str
    first: Span
    second: Span
    steps: tuple[Span, ...] = ()  # all steps, if the text is a plan


@dataclass(frozen=True)
class Task(ABC):
    """A type of yes/no question. Pass an instance of a subclass to `register_task`."""

    name: str
    summary: str  # for `propter list`
    training_sets: Mapping[str, Generator]  # by data set name
    _: KW_ONLY
    families: Mapping[str, SuiteFamily] = field(default_factory=dict)  # of test suites, by name
    has_published_families: bool = False  # whether a file such as flipped-07.jsonl stands for its suite
    primary_metric: str = "accuracy"  # the one that reports plot
    default_model: str | None = None  # the bundled model whose P(yes) `ask` shows
    few_shot_source: Generator | str | None = None  # or a data set's name; by default, the first training set
    prompt_template: str = "{premise} {hypothesis}"  # for a language model
    prompt_topic: str = ""  # completes the instruction before few-shot examples

    def format_question(self, example: Example) -> str:
        return self.prompt_template.format(premise=example.premise, hypothesis=example.hypothesis)

    @abstractmethod
    def matches_question(self, question: str) -> bool:
        """Whether `question` belongs to this task. It may still fail to parse."""


@dataclass(frozen=True)
class GeneratorOnlyTask(Task):
    """A task that only provides data sets. Each of their questions is free text, or another task's."""

    def matches_question(self, question: str) -> bool:
        return False


@dataclass(frozen=True)
class FormalTask(Task):
    """A task whose sentences follow `grammar`, and whose labels a solver computes.

    Subclass it as a frozen dataclass and implement `solve` and `validate_example`, or use `GraphTask`.
    """

    grammar: Grammar

    def matches_question(self, question: str) -> bool:
        for template in self.grammar.questions:  # noqa: SIM110 - it runs per row, and `any` is slower
            if template.pattern.match(question):
                return True
        return False

    @abstractmethod
    def solve(self, example: Example) -> Solution:
        """Return the exact answer and its proof. Raises InputError if `example` has no answer."""

    def compute_label(self, example: Example) -> bool:
        """Return the answer alone. Override it if that is cheaper than `solve`."""
        return self.solve(example).holds

    def write_trace(self, example: Example) -> list[str]:
        """Return the steps of a derivation, in the order of the search, without the verdict."""
        return [self.solve(example).proof]

    def build_certificate(self, example: Example) -> Certificate | None:
        """Return the certificate that a reward can require, or None if the task defines none."""
        return None

    @abstractmethod
    def validate_example(self, example: Example) -> list[ValidationIssue]:
        """Return the issues of `example`, most important first. Raises InputError if it does not parse."""


@dataclass(frozen=True)
class TextTask(Task):
    """A task whose premises are free text. It has no solver, so answers come from labels."""

    question_pattern: re.Pattern[str]  # matches the start of a question
    read: Callable[[Example], SpanPair]
    instructions: Mapping[str, str]  # by name, for instruction-tuned models
    format_prompt: Callable[[Example], str]
    # The evaluation slices that contain an example, such as {"distance": "close"}.
    get_slices: Callable[[Example], dict[str, str]] = lambda _: {}
    _: KW_ONLY
    primary_metric: str = "macro_f1"

    def format_question(self, example: Example) -> str:
        return self.format_prompt(example)

    def matches_question(self, question: str) -> bool:
        return bool(self.question_pattern.match(question))
