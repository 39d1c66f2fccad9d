"""The interface between a model and the rest of Propter, and the exact solver as a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from typing import Any, ClassVar

from propter.errors import InputError, UnsupportedQuestionError, error_context
from propter.example import Example, ExampleLike, to_examples
from propter.tasks import assign_tasks, get_formal_task, normalize_names
from propter.tasks.axioms.axiom import Axiom
from propter.tasks.base import DistributionShift
from propter.tasks.preconditions import WordRange
from propter.utils.progress import ProgressCallback


def _ignore_progress(count: int) -> None:
    pass


# Not an argument of `predict`, so that an override needs only the examples.
_progress_callback: ContextVar[ProgressCallback] = ContextVar("progress_callback", default=_ignore_progress)


class Model(ABC):
    """Maps examples to P(yes). Subclass it and override `predict`."""

    # Shifts that do not change the model's input. A suite with no other shift is passed by construction.
    invariances: ClassVar[frozenset[DistributionShift]] = frozenset()
    reads_free_text: ClassVar[bool] = True  # if not, rows that no task parses are refused beforehand
    axioms: Sequence[Axiom] = ()  # the user-defined axioms that it was trained on

    @abstractmethod
    def predict(self, examples: Sequence[Example]) -> Sequence[float | None]:
        """Return P(yes) for each example, in order, or None for no answer. Propter passes no labels."""

    def find_events(self, sentences: Sequence[str]) -> list[list[WordRange]]:
        """Return the events of each sentence, as ranges of its space-separated words."""
        raise InputError("this model was not trained to find events. Mark each in the text, as in [[rain]].")

    def get_usage_metadata(self) -> dict[str, Any]:
        """Return the settings and the usage so far, for `scores.json`."""
        return {}


class BatchedModel(Model):
    """Also accepts rows as dicts, and reports its progress after each batch."""

    def predict(self, examples: Iterable[ExampleLike]) -> Sequence[float | None]:
        inputs = assign_tasks([remove_label(example) for example in to_examples(examples)], self.axioms)
        return self._predict(inputs, _progress_callback.get())

    @abstractmethod
    def _predict(self, examples: list[Example], on_progress: ProgressCallback) -> Sequence[float | None]: ...


class Solver(BatchedModel):
    """Answers with the exact algorithm of each example's task."""

    reads_free_text = False

    def _predict(self, examples: list[Example], on_progress: ProgressCallback) -> list[float | None]:
        return list(map(self._solve_example, examples))

    def _solve_example(self, example: Example) -> float | None:
        with error_context(example.location):
            try:
                return float(get_formal_task(example).compute_label(normalize_names(example)))
            except UnsupportedQuestionError:
                return None


def run_prediction(
    model: Model, examples: Sequence[Example], on_progress: ProgressCallback = _ignore_progress
) -> list[float | None]:
    """Call `model.predict` on unlabeled copies of `examples`, and validate its output."""
    remaining_count = len(examples)

    def advance(count: int) -> None:
        nonlocal remaining_count
        count = min(count, remaining_count)
        remaining_count -= count
        on_progress(count)

    token = _progress_callback.set(advance)
    try:
        output = model.predict([remove_label(example) for example in examples])
    finally:
        _progress_callback.reset(token)
    advance(remaining_count)
    with error_context(f"{type(model).__name__}.predict"):
        return _validate_probabilities(output, len(examples))


def remove_label(example: Example) -> Example:
    """Return a copy without the label, and without `meta`, which may reveal the label."""
    return Example(example.premise, example.hypothesis, location=example.location, task=example.task)


def _validate_probabilities(output: Any, expected_count: int) -> list[float | None]:
    try:
        p_yes = [None if value is None else float(value) for value in output]
    except (TypeError, ValueError) as error:
        raise InputError(f"expected a number or None for each example: {error}.") from None
    if len(p_yes) != expected_count:
        raise InputError(f"returned {len(p_yes):,} values for {expected_count:,} examples.")
    for value in p_yes:
        if value is not None and not 0 <= value <= 1:
            raise InputError(f"returned {value}, which is not a probability between 0 and 1.")
    return p_yes
