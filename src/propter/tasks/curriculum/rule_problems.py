"""Counterfactuals in Boolean structural models.

`depth` is the length of the chain of rules from the intervention to the outcome. A distractor has a rule
that the outcome does not use.
"""

from collections.abc import Iterator, Sequence
from itertools import count

from propter.graphs import boolean_model
from propter.graphs.boolean_model import Rule
from propter.graphs.mixed_graph import MixedGraph
from propter.graphs.probability import Event
from propter.tasks.contrast_pairs import NO_FAILURE
from propter.tasks.curriculum.problem import MAX_NODES, Level, Problem
from propter.tasks.grammar import Sentence
from propter.tasks.quantitative import premise, solvers
from propter.utils.rng import SeededRandom

_NEGATION_RATE = 0.25


def iter_pairs(level: Level, rng: SeededRandom) -> Iterator[Sequence[Problem]]:
    """A pair differs in its rules or, with probability `skew`, in the value that an intervention sets."""
    difficulty = level.difficulty
    while True:
        depth, distractor_count = (difficulty + 1) // 2 + rng.randrange(2), difficulty // 4
        rules, observations, chain = _sample_model(depth, distractor_count, difficulty, rng)
        interventions = [Event(chain[0], rng.bernoulli(0.5))]
        if rng.bernoulli(0.5):
            observations.append(interventions[0].negate())
        if depth > 1 and rng.bernoulli(0.35):
            others = [name for name in rules if name < chain[-1]]
            interventions.append(Event(rng.choice(others), rng.bernoulli(0.5)))
        problems, edits_question = {}, rng.bernoulli(level.skew)
        for _ in range(2 * depth + 2):
            question = Sentence(solvers.WOULD_HOLD, (chain[-1],), tuple(map(str, interventions)))
            failure = _find_failure(rules, observations, interventions, chain[-1])
            facts = _write_facts(rules, observations)
            problem = Problem(MixedGraph([], [], []), question, failure, depth, distractor_count, facts)
            problems[problem.label] = problem
            if len(problems) == 2:
                yield rng.shuffled(problems.values())
                break
            if edits_question:
                index = rng.randrange(len(interventions))
                interventions[index] = interventions[index].negate()
            else:
                name = rng.choice(chain[1:])
                rules[name] = _edit_rule(rules[name], rng)


def _sample_model(
    depth: int, distractor_count: int, difficulty: int, rng: SeededRandom
) -> tuple[dict[str, Rule], list[Event], list[str]]:
    """Return the rules, the observations and the main chain. The names sort in topological order."""
    names = map("v{:02}".format, count())
    chain, rules, observations = [next(names)], dict[str, Rule](), list[Event]()
    spare_count = MAX_NODES - 1 - depth - distractor_count

    def sample_event(name: str) -> Event:
        return Event(name, not rng.bernoulli(_NEGATION_RATE))

    for _ in range(depth):
        inputs = [chain[-1]]
        if spare_count > 1 and rng.bernoulli(0.25 + difficulty / 40):
            if len(chain) > 1 and rng.bernoulli(0.6):  # a second route, directly or through a new variable
                inputs.append(rng.choice(chain[:-1]))
                if rng.bernoulli(0.5):
                    rules[branch := next(names)] = Rule((sample_event(inputs.pop()),), True)
                    inputs.append(branch)
            else:
                inputs.append(observed := next(names))
                if difficulty > 5 and rng.bernoulli(0.5):  # its value must be abduced from an effect
                    rules[observed := next(names)] = Rule((sample_event(inputs[-1]),), True)
                observations.append(sample_event(observed))
            spare_count -= 2
        chain.append(next(names))
        rules[chain[-1]] = Rule(tuple(map(sample_event, inputs)), len(inputs) == 1 or rng.bernoulli(0.5))
    for _ in range(distractor_count):
        rules[next(names)] = Rule((sample_event(rng.choice(chain)),), True)
    return rules, observations, chain


def _edit_rule(rule: Rule, rng: SeededRandom) -> Rule:
    if len(rule.inputs) > 1 and rng.bernoulli(0.4):
        return rule._replace(is_conjunction=not rule.is_conjunction)
    edited = rng.choice(rule.inputs)
    return rule._replace(inputs=tuple(event.negate() if event == edited else event for event in rule.inputs))


def _find_failure(
    rules: dict[str, Rule], observations: list[Event], interventions: list[Event], target: str
) -> str:
    if boolean_model.infer_values(rules, observations, interventions)[target]:
        return NO_FAILURE
    opposite = [event.negate() for event in interventions]
    return (
        "prevented"
        if boolean_model.infer_values(rules, observations, opposite)[target]
        else "false either way"
    )


def _write_facts(rules: dict[str, Rule], observations: list[Event]) -> list[Sentence]:
    return [
        *(
            Sentence(
                premise.CONJUNCTION if is_conjunction else premise.DISJUNCTION,
                (name,),
                tuple(map(str, inputs)),
            )
            for name, (inputs, is_conjunction) in rules.items()
        ),
        *(
            Sentence(premise.HOLDS if value else premise.DOES_NOT_HOLD, (name,))
            for name, value in observations
        ),
    ]
