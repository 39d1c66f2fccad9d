"""The questions of the three rungs, and the derivation of each one's answer."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from propter.errors import InputError
from propter.graphs import boolean_model, effects
from propter.graphs.probability import Event, Events, Step, Term, UndeterminedError
from propter.tasks.grammar import Sentence, Template
from propter.tasks.quantitative.premise import CausalModel, parse_events

_HALF = Fraction(1, 2)


class Derivation(NamedTuple):
    holds: bool
    steps: list[Step]
    # The number that the question is about, or else the variables that hold in the counterfactual world.
    result: Fraction | list[str]


def _decide_majority(model: CausalModel, events: Events, given: Events) -> Derivation:
    distribution, term = model.distribution, Term(events, given)
    distribution.log("The question compares the observed {} with one half.", term)
    probability = distribution.compute_probability(events[0], given)
    distribution.log("{} = {}.", term, probability)
    return Derivation(probability > _HALF, distribution.steps, probability)


def _compute_association(model: CausalModel, cause: Event, effect: Event, *given: Event) -> Fraction:
    return effects.compute_association(model.distribution, cause, effect, given)


def _compute_effect(
    compute: Callable[..., Fraction], model: CausalModel, cause: Event, effect: Event
) -> Fraction:
    if not model.has_causal_graph:
        raise InputError("a causal effect needs a graph. State its edges, as in 'X causes Y.'")
    is_constant = (cause.variable, effect.variable) in model.constant_effects
    return compute(model.distribution, cause, effect, is_constant=is_constant)


def _decide_sign(
    compute: Callable[..., Fraction], sign: int, model: CausalModel, events: Events, given: Events
) -> Derivation:
    difference = compute(model, *events, *given)
    model.distribution.log(
        "The question asks whether this difference is {} 0.", "above" if sign > 0 else "below"
    )
    return Derivation(sign * difference.numerator > 0, model.distribution.steps, difference)


def _decide_counterfactual(model: CausalModel, events: Events, interventions: Events) -> Derivation:
    [(target, expected)] = events
    values = boolean_model.infer_values(model.rules, model.observations, interventions)
    if values[target] is None:
        raise UndeterminedError(f"whether {target} would hold depends on variables that are not observed.")
    forced = dict(interventions)
    steps = [Step("Keep the background as it was, apply the intervention, and evaluate each rule in order.")]
    for name, value in values.items():
        outcome = {True: "holds", False: "does not hold", None: "is not determined"}[value]
        if name in forced or name not in model.rules:
            reason = "By intervention" if name in forced else "In the background"
            steps.append(Step("{}, {} {}.", (reason, name, outcome)))
        else:
            inputs, is_conjunction = model.rules[name]
            formula = (" and " if is_conjunction else " or ").join(map(str, inputs))
            steps.append(Step("{0} requires {1}, so {0} {2}.", (name, formula, outcome)))
    return Derivation(values[target] == expected, steps, [name for name in values if values[name]])


_Solver = Callable[[CausalModel, Events, Events], Derivation]
_SOLVERS: dict[Template, _Solver] = {}


def _define_question(text: str, solve: _Solver) -> Template:
    _SOLVERS[template := Template(text)] = solve
    return template


def _define_signs(text: str, words: str, compute: Callable[..., Fraction]) -> list[Template]:
    """Return the questions whether the result of `compute` is positive, and whether it is negative."""
    return [
        _define_question(text.replace("SIGN", word), partial(_decide_sign, compute, sign))
        for word, sign in zip(words.split(), (1, -1), strict=True)
    ]


def _define_effect(
    text: str, compute: Callable[..., Fraction], words: str = "positive negative"
) -> list[Template]:
    return _define_signs(text, words, partial(_compute_effect, compute))


MAJORITY = [_define_question("Is {Y} more likely than not?", _decide_majority)]
CONDITIONAL_MAJORITY = [_define_question("Is {Y} more likely than not given {Z+}?", _decide_majority)]
ASSOCIATION = _define_signs("Does observing {X} make {Y} SIGN likely?", "more less", _compute_association)
CONDITIONAL_ASSOCIATION = _define_signs(
    "Does observing {X} make {Y} SIGN likely given {Z+}?", "more less", _compute_association
)
AVERAGE_EFFECT = _define_effect(
    "Does setting {X} make {Y} SIGN likely?", effects.compute_total_effect, "more less"
)
TREATED_EFFECT = _define_effect(
    "Does {X} have a SIGN effect on {Y} among the treated?",
    partial(effects.compute_total_effect, on_treated=True),
)
DIRECT_EFFECT = _define_effect(
    "Does {X} have a SIGN natural direct effect on {Y}?",
    partial(effects.compute_natural_effect, is_direct=True),
)
INDIRECT_EFFECT = _define_effect(
    "Does {X} have a SIGN natural indirect effect on {Y}?",
    partial(effects.compute_natural_effect, is_direct=False),
)
WOULD_HOLD = _define_question("Would {Y} hold if we set {Z...}?", _decide_counterfactual)


def derive_answer(model: CausalModel, question: Sentence) -> Derivation:
    template, names, members = question
    if (template is WOULD_HOLD) != bool(model.rules):
        expected = "rules" if template is WOULD_HOLD else "probabilities"
        raise InputError(f"{template.example!r} needs a premise with {expected}.")
    return _SOLVERS[template](model, parse_events(names), parse_events(members))
