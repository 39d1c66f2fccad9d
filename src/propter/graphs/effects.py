"""Associations and causal effects as differences of probabilities (Pearl, 2009, chapters 3, 4 and 8).

Each function compares the event `cause` with its negation, and logs its steps in the distribution.
"""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial

from propter.errors import InputError
from propter.graphs import frontdoor, instruments, separation
from propter.graphs.graph import Graph
from propter.graphs.probability import Distribution, Event, Events, Term, UndeterminedError

_ZERO = Fraction()


def compute_association(distribution: Distribution, cause: Event, effect: Event, given: Events) -> Fraction:
    """P(effect | cause, given) - P(effect | not cause, given)."""
    conditions = [(cause, *given), (cause.negate(), *given)]
    terms = [Term([effect], condition) for condition in conditions]
    distribution.log("The question compares the observed {} with {}.", *terms)
    if not distribution.is_connected(effect.variable, [cause.variable], [name for name, _ in given]):
        distribution.log("The two variables are d-separated, so the difference is 0.")
        return _ZERO
    return _subtract(
        distribution, terms, [distribution.compute_probability(effect, item) for item in conditions]
    )


def compute_total_effect(
    distribution: Distribution, cause: Event, effect: Event, *, is_constant: bool, on_treated: bool = False
) -> Fraction:
    """P(effect | do(cause)) - P(effect | do(not cause)), among the units with `cause` if `on_treated`.

    An instrument identifies it only if the effect `is_constant`: equal in all strata of the confounders.
    """
    population = (cause,) if on_treated else ()
    terms = [Term([effect], [f"do({event})", *population]) for event in (cause, cause.negate())]
    distribution.log("The question compares the interventional {} with {}.", *terms)
    if effect.variable not in distribution.graph.find_descendants(cause.variable):
        distribution.log("No directed path leads from {} to {}, so the difference is 0.", cause[0], effect[0])
        return _ZERO
    errors, step_count = [], len(distribution.steps)
    for estimate in _iter_estimators(distribution, cause, effect, is_constant):
        try:
            return estimate(population, terms)
        except UndeterminedError as error:
            errors.append(error)
            del distribution.steps[step_count:]
    if errors:
        raise errors[0]
    raise UndeterminedError(
        f"the variables that have probabilities include no backdoor or frontdoor set for the effect of "
        f"{cause.variable} on {effect.variable}. An instrument can be used only if the effect is constant."
    )


def _iter_estimators(
    distribution: Distribution, cause: Event, effect: Event, is_constant: bool
) -> Iterator[Callable[[Events, Sequence[Term]], Fraction]]:
    """Yield each formula that is valid in the graph, and uses only variables that have probabilities."""
    source, target, dag = cause.variable, effect.variable, distribution.graph
    observed = distribution.list_variables()
    graph = Graph(dag.edges, latent=set(dag.nodes).difference(observed, [source, target]))
    backdoor_graph = graph.remove_out_edges(source)
    excluded = {source, target, *graph.find_descendants(source), *graph.latent}
    stated = [name for name in distribution.conditions.get(target, ()) if name not in excluded]
    if not separation.find_active_trail(backdoor_graph, source, target, stated):
        yield partial(_adjust_backdoor, distribution, cause, effect, stated)
    if (members := separation.find_minimal_separator(backdoor_graph, source, target, excluded)) is not None:
        yield partial(_adjust_backdoor, distribution, cause, effect, members)
    if mediators := frontdoor.find_minimal_set(graph, source, target):
        yield partial(_adjust_frontdoor, distribution, cause, effect, mediators)
    for name in observed if is_constant else ():
        if name not in excluded and not instruments.find_violation(graph, name, source, target):
            yield partial(_compute_wald_ratio, distribution, cause, effect, Event(name))


def _adjust_backdoor(
    distribution: Distribution,
    cause: Event,
    effect: Event,
    members: list[str],
    population: Events,
    terms: Sequence[Term],
) -> Fraction:
    if members:
        distribution.log("{{{}}} blocks every backdoor trail, so adjust for it.", ", ".join(members))
    else:
        distribution.log("No backdoor trail is open, so setting {0} equals observing {0}.", cause.variable)
    strata = distribution.compute_joint(members, population)
    risks = [
        _average(distribution, term, effect, event, strata)
        for term, event in zip(terms, (cause, cause.negate()), strict=True)
    ]
    return _subtract(distribution, terms, risks)


def _adjust_frontdoor(
    distribution: Distribution,
    cause: Event,
    effect: Event,
    mediators: list[str],
    population: Events,
    terms: Sequence[Term],
) -> Fraction:
    distribution.log("{{{}}} is a frontdoor set.", ", ".join(mediators))
    treatments = {population: Fraction(1)} if population else distribution.compute_joint([cause.variable])
    joints = [distribution.compute_joint(mediators, (event,)) for event in (cause, cause.negate())]
    responses = {
        values: distribution.sum_products(
            Term([effect], [*(f"do({event})" for event in values), *population]),
            [
                (weight, distribution.compute_probability(effect, item + values))
                for item, weight in treatments.items()
            ],
        )
        for values in joints[0] | joints[1]
    }
    risks = [
        distribution.sum_products(term, [(weight, responses[values]) for values, weight in joint.items()])
        for term, joint in zip(terms, joints, strict=True)
    ]
    return _subtract(distribution, terms, risks)


def _compute_wald_ratio(
    distribution: Distribution,
    cause: Event,
    effect: Event,
    instrument: Event,
    population: Events,
    terms: Sequence[Term],
) -> Fraction:
    distribution.log("{} is an instrument, and the effect is constant.", instrument)
    conditions = [(instrument,), (instrument.negate(),)]
    numerator, denominator = (
        _subtract(
            distribution,
            [Term([event], condition) for condition in conditions],
            [distribution.compute_probability(event, condition) for condition in conditions],
        )
        for event in (effect, cause)
    )
    if not denominator:
        raise UndeterminedError(f"the instrument {instrument} does not change the probability of {cause}.")
    if abs(ratio := numerator / denominator) > 1:
        raise InputError(f"the instrument {instrument} gives an effect of {float(ratio):.3g}, beyond ±1.")
    distribution.log("{} - {} = {} / {} = {}.", *terms, numerator, denominator, ratio)
    return ratio


def compute_natural_effect(
    distribution: Distribution, cause: Event, effect: Event, *, is_direct: bool, is_constant: bool
) -> Fraction:
    """The natural direct or indirect effect of `cause`, by the mediation formula."""
    source, target, graph = cause.variable, effect.variable, distribution.graph
    descendants = graph.find_descendants(source)
    mediators = [name for name in dict.fromkeys(graph.parents[target]) if name in descendants]
    distribution.log(
        "Of the parents of {}, find those that transmit an effect of {}: {{{}}}.",
        *(target, source, ", ".join(mediators)),
    )
    has_edge = source in graph.parents[target]
    if not (has_edge if is_direct else mediators):
        distribution.log("There is no {} path, so that effect is 0.", "direct" if is_direct else "indirect")
        return _ZERO
    if not (has_edge and mediators):
        distribution.log("There is no other path, so that effect is the total effect.")
        return compute_total_effect(distribution, cause, effect, is_constant=is_constant)
    for node, blocked in [(source, [source]), (target, [source, *mediators])]:
        confounded = separation.get_d_connected_nodes(graph.remove_out_edges(*blocked), node, [])
        if not {source, *mediators}.isdisjoint(confounded):
            raise UndeterminedError(f"the mediation formula does not apply, because {node} is confounded.")
    baseline = cause.negate()
    arms = [(cause, baseline) if is_direct else (baseline, cause), (baseline, baseline)]
    indirect_causes = dict.fromkeys(indirect for _, indirect in arms)
    joints = {event: distribution.compute_joint(mediators, (event,)) for event in indirect_causes}
    terms = [Term([effect], [f"do({direct})", f"mediators as under {indirect}"]) for direct, indirect in arms]
    risks = [
        _average(distribution, term, effect, direct, joints[indirect])
        for term, (direct, indirect) in zip(terms, arms, strict=True)
    ]
    return _subtract(distribution, terms, risks)


def _average(
    distribution: Distribution, subject: Term, effect: Event, cause: Event, strata: dict[Events, Fraction]
) -> Fraction:
    """The sum of P(effect | cause, stratum), weighted by `strata`."""
    risks = {stratum: distribution.compute_probability(effect, (cause, *stratum)) for stratum in strata}
    if () in risks:
        return risks[()]
    return distribution.sum_products(subject, [(strata[stratum], risk) for stratum, risk in risks.items()])


def _subtract(distribution: Distribution, terms: Sequence[Term], values: Sequence[Fraction]) -> Fraction:
    difference = values[0] - values[1]
    distribution.log("{} - {} = {} - {} = {}.", *terms, *values, difference)
    return difference
