"""The tasks `association`, `intervention` and `counterfactual`."""

import re
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import chain

from propter.errors import InputError
from propter.example import Example
from propter.tasks.base import (
    Certificate,
    FormalTask,
    Solution,
    ValidationIssue,
    find_unknown_variable,
)
from propter.tasks.curriculum.generator import CurriculumGenerator, build_family
from propter.tasks.explanations.fields import build_set_field, combine_fields
from propter.tasks.grammar import Template
from propter.tasks.graph_task import INVALID_QUERY, find_cycle_issue
from propter.tasks.quantitative import solvers
from propter.tasks.quantitative.premise import ModelGrammar, list_variables, parse_model
from propter.tasks.quantitative.solvers import Derivation

_NUMBER = re.compile(r"\W*?(\d{0,20}\.?\d{1,20}) ?(\\?%)?\W*")
_TOLERANCE = Fraction(2, 1000)
_MAX_PROOF_STEPS = 30  # a longer proof keeps only its last steps; a trace keeps all


@dataclass(frozen=True)
class QuantitativeTask(FormalTask):
    grammar: ModelGrammar

    def __reduce__(self) -> str:
        """Pickle by reference, because the solvers recognize templates by identity."""
        return f"{self.name.upper()}_TASK"

    def solve(self, example: Example) -> Solution:
        holds, steps, _ = self._derive_answer(example)
        ellipsis = ["…"] if len(steps) > _MAX_PROOF_STEPS else []
        return Solution(holds, " ".join([*ellipsis, *map(str, steps[-_MAX_PROOF_STEPS:])]))

    def write_trace(self, example: Example) -> list[str]:
        return list(map(str, self._derive_answer(example).steps))

    def build_certificate(self, example: Example) -> Certificate:
        result = self._derive_answer(example).result
        if isinstance(result, list):
            variables = self.grammar.list_variables(example.premise)
            description = "all variables that are certain to hold after the intervention"
            return combine_fields([build_set_field("true", description, result)], variables)
        is_difference = len(self.grammar.parse_question(example.hypothesis).names) == 2
        quantity = "difference of probabilities" if is_difference else "probability"
        instruction = (
            f"The certificate is only a number with 3 decimals: the {quantity} that decides the answer."
        )
        # A wording may reverse the subtraction or negate the event. The answer shows which side is larger.
        accepted = [abs(result)] if is_difference else [result, 1 - result]
        return Certificate(instruction, f"{float(result):.3f}", partial(_verify_number, accepted))

    def validate_example(self, example: Example) -> list[ValidationIssue]:
        self.grammar.parse_premise(example.premise)
        self.grammar.parse_question(example.hypothesis)
        try:
            self._derive_answer(example)
        except InputError as error:
            return [ValidationIssue(INVALID_QUERY, str(error), is_answerable=False)]
        return []

    def _derive_answer(self, example: Example) -> Derivation:
        model = parse_model(self.grammar, example.premise)
        question, graph = self.grammar.parse_question(example.hypothesis), model.distribution.graph
        variables = list_variables(question)
        observed = [event.variable for event in model.observations]
        if issues := find_cycle_issue(graph) + find_unknown_variable(variables + observed, graph.children):
            raise InputError(issues[0].message)
        if len(set(variables)) < len(variables):
            raise InputError(f"the question names {max(variables, key=variables.count)!r} twice.")
        return solvers.derive_answer(model, question)


def _verify_number(accepted: list[Fraction], text: str) -> bool:
    if not (match := _NUMBER.fullmatch(text.rpartition("=")[2])):
        return False
    return any(abs(Fraction(match[1]) / (100 if match[2] else 1) - value) <= _TOLERANCE for value in accepted)


def _build_task(name: str, summary: str, *questions: list[Template]) -> QuantitativeTask:
    return QuantitativeTask(
        name=name,
        summary=summary,
        grammar=ModelGrammar(list(chain(*questions))),
        training_sets={name: CurriculumGenerator(count=20_000, tasks=(name,), style=("formal",))},
        families={name: build_family(f"{name} questions, by difficulty", tasks=(name,), style=("formal",))},
    )


ASSOCIATION_TASK = _build_task(
    "association",
    "Is Y likely, and does observing X make it more so?",
    *(solvers.MAJORITY, solvers.CONDITIONAL_MAJORITY, solvers.ASSOCIATION, solvers.CONDITIONAL_ASSOCIATION),
)
INTERVENTION_TASK = _build_task("intervention", "Does setting X make Y more likely?", solvers.AVERAGE_EFFECT)
COUNTERFACTUAL_TASK = _build_task(
    "counterfactual",
    "Would Y hold had X been otherwise? Also effects on the treated, and natural effects.",
    *([solvers.WOULD_HOLD], solvers.TREATED_EFFECT, solvers.DIRECT_EFFECT, solvers.INDIRECT_EFFECT),
)
