"""Problems whose premise is a graph with probabilities.

`depth` is the number of edges that the answer depends on. A distractor is a variable attached by one edge.
"""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import count, pairwise, product
from typing import NamedTuple

from propter.graphs.mixed_graph import MixedGraph
from propter.tasks.contrast_pairs import NO_FAILURE
from propter.tasks.curriculum.problem import Level, Problem
from propter.tasks.grammar import Sentence, Template
from propter.tasks.quantitative import premise, solvers
from propter.tasks.quantitative.premise import NEGATION
from propter.utils.rng import SeededRandom

MARGIN = Fraction(2, 100)  # between a result and its threshold, so that rounding cannot change a label

_NO_EFFECT_RATE = 0.4  # of the negatives, in a scenario that has `null_links`
# Those whose result changes sign when x and its negation are exchanged.
_ANTISYMMETRIC_QUESTIONS = solvers.ASSOCIATION, solvers.CONDITIONAL_ASSOCIATION, solvers.AVERAGE_EFFECT

_Conditions = dict[str, list[str]]  # the variables that each table conditions on
_Percentages = dict[str, list[int]]  # each table's rows, in the order of `product((True, False), ...)`


def _sample_contrast(rng: SeededRandom) -> list[int]:
    return [rng.randint(78, 97), rng.randint(3, 22)]


def _sample_reversal(rng: SeededRandom) -> _Percentages:
    """x lowers y in both strata, but by less than z raises it, so x and y are positively associated."""
    untreated = [rng.randint(65, 90), rng.randint(15, 35)]
    treated = [percentage - rng.randint(4, 11) for percentage in untreated]
    return {"z": [rng.randint(35, 65)], "x": _sample_contrast(rng), "y": treated + untreated}


def _sample_instrument(rng: SeededRandom) -> _Percentages:
    """Arbitrary values could imply an effect beyond ±1, so start from the two interventional risks."""
    uptake, treated, untreated = _sample_contrast(rng), rng.randint(3, 97), rng.randint(3, 97)
    return {"x": uptake, "y": [round(untreated + (treated - untreated) * rate / 100) for rate in uptake]}


class Scenario(NamedTuple):
    """The question is about x and y. `=>` grows to a chain of tables, and `~>` to a path without any."""

    min_difficulty: int
    questions: Sequence[Template]
    links: str
    tables: str  # such as "z y|xz", for P(z) and P(y | x, z); "y&x" states joint probabilities
    given: str = ""
    null_links: str = ""  # other links under which the same numbers imply no effect
    sample_tables: Callable[[SeededRandom], _Percentages] | None = None


_CONFOUNDED, _MEDIATED = "z ~> x, z ~> y, x ~> y", "x => m, m -> y, x -> y"
_FRONTDOOR, _COLLIDER = "x ~> m, m ~> y, x <-> y", "x -> c, y -> c"
_CHAIN, _FORK = "x ~> m, m ~> y", "m ~> x, m ~> y"

SCENARIOS = {
    "association": [
        Scenario(1, solvers.ASSOCIATION, "x => y", "y|x"),
        Scenario(1, solvers.ASSOCIATION, _FORK, "y|x"),
        Scenario(1, solvers.MAJORITY, "x => y", "x y|x"),
        Scenario(2, solvers.MAJORITY, _CONFOUNDED, "x y|x"),
        Scenario(2, solvers.ASSOCIATION, _CHAIN, "x y&x"),
        Scenario(2, solvers.CONDITIONAL_ASSOCIATION, _COLLIDER, "y|xc", "c"),
        Scenario(3, solvers.ASSOCIATION, _CONFOUNDED, "x y&x"),
        Scenario(4, solvers.CONDITIONAL_MAJORITY, "y => x", "y x|y", "x"),
        Scenario(5, solvers.ASSOCIATION, "z => x, z => y", "z x|z y|z"),
        Scenario(5, solvers.CONDITIONAL_ASSOCIATION, _COLLIDER, "x y c|xy", "c"),
        Scenario(6, solvers.ASSOCIATION, _CONFOUNDED, "z x|z y|xz", sample_tables=_sample_reversal),
    ],
    "intervention": [
        Scenario(1, solvers.AVERAGE_EFFECT, "x => y", "y|x"),
        Scenario(1, solvers.AVERAGE_EFFECT, "x ~> y", "y|x", null_links="y ~> x"),
        Scenario(1, solvers.AVERAGE_EFFECT, _CHAIN, "y|x", null_links=_FORK),
        Scenario(2, solvers.AVERAGE_EFFECT, "x ~> m, m ~> y, x -> y", "y|x"),
        Scenario(2, solvers.AVERAGE_EFFECT, _CONFOUNDED, "z y|xz"),
        Scenario(3, solvers.AVERAGE_EFFECT, "z ~> x, x ~> y, x <-> y", "x|z y|z", "", "", _sample_instrument),
        Scenario(4, solvers.AVERAGE_EFFECT, _FRONTDOOR, "x m|x y|xm"),
        Scenario(4, solvers.AVERAGE_EFFECT, _CONFOUNDED, "z x|z y|xz", sample_tables=_sample_reversal),
        Scenario(5, solvers.AVERAGE_EFFECT, _MEDIATED, "m|x y|xm"),
        Scenario(8, solvers.AVERAGE_EFFECT, f"{_CONFOUNDED}, w ~> x, w ~> y", "z w y|xzw"),
    ],
    "counterfactual": [
        Scenario(1, solvers.TREATED_EFFECT, "x => y", "y|x"),
        Scenario(1, solvers.TREATED_EFFECT, _CHAIN, "y|x", null_links=_FORK),
        Scenario(2, solvers.INDIRECT_EFFECT, _CHAIN, "y|x", null_links=_FORK),
        Scenario(2, solvers.TREATED_EFFECT, "x ~> m, m ~> y, x -> y", "y|x"),
        Scenario(3, solvers.DIRECT_EFFECT, _MEDIATED, "m|x y|xm"),
        Scenario(3, solvers.INDIRECT_EFFECT, _MEDIATED, "m|x y|xm"),
        Scenario(4, solvers.TREATED_EFFECT, _CONFOUNDED, "z x|z y|xz"),
        Scenario(5, solvers.TREATED_EFFECT, _FRONTDOOR, "m|x y|xm"),
    ],
}


def iter_pairs(task_name: str, level: Level, rng: SeededRandom) -> Iterator[Sequence[Problem]]:
    scenarios = [item for item in SCENARIOS[task_name] if item.min_difficulty <= level.difficulty]
    while True:
        yield _sample_pair(rng.choice(scenarios), level, rng)


def _sample_pair(scenario: Scenario, level: Level, rng: SeededRandom) -> list[Problem]:
    difficulty = level.difficulty
    links = [link.split() for link in scenario.links.split(",")]
    conditions = {table[0]: list(table[2:]) for table in scenario.tables.split()}
    roles = sorted({role for link in links for role in link[::2]})
    names = map("v{}".format, count())
    inner_nodes: list[list[str]] = [[] for _ in links]
    growing = [nodes for nodes, link in zip(inner_nodes, links, strict=True) if link[1] in ("=>", "~>")]
    for _ in range((difficulty - scenario.min_difficulty + rng.randrange(3)) // 3 if growing else 0):
        rng.choice(growing).append(next(names))
    for (start, arrow, end), nodes in zip(links, inner_nodes, strict=True):
        if arrow == "=>" and nodes:
            chain = {child: [parent] for parent, child in pairwise([start, *nodes, end])}
            conditions = {name: conditions[name] for name in conditions if name == start} | chain | conditions
            conditions[end] = chain[end]
    distractors = []
    for _ in range((difficulty + rng.randrange(3)) // 3):
        role, name = rng.choice(roles), next(names)
        distractors.append((role, name) if rng.bernoulli(0.6) else (name, role))
        if distractors[-1][1] == name and rng.bernoulli(0.3):
            conditions[name] = [role]
    graph = _build_graph(scenario.links, inner_nodes, distractors)
    dag, question = graph.to_dag(), _sample_question(scenario, level, rng)
    depth = len(graph.edges) + len(graph.confounders) - len(distractors)

    def solve(percentages: _Percentages) -> Problem | None:
        facts = _write_facts(scenario, conditions, percentages)
        holds, _, result = solvers.derive_answer(premise.build_model(dag, facts), question)
        is_majority = len(question.names) == 1
        assert isinstance(result, Fraction)
        if abs(result - Fraction(1, 2) if is_majority else result) < MARGIN:
            return None
        failure = "below one half" if is_majority else "opposite sign"
        failure = "Simpson's reversal" if scenario.sample_tables is _sample_reversal else failure
        return Problem(graph, question, NO_FAILURE if holds else failure, depth, len(distractors), facts)

    while True:
        percentages = _sample_percentages(scenario, conditions, rng)
        # Swapping a variable's two values reverses the answer, and leaves the numbers equally likely.
        swapped = rng.choice("xy") if scenario.questions in _ANTISYMMETRIC_QUESTIONS else "y"
        first = solve(percentages)
        second = first and solve(_swap_values(swapped, conditions, percentages))
        if first and second and first.label != second.label:  # joint probabilities are rounded after the swap
            break
    positive, negative = (first, second) if first.label else (second, first)
    if scenario.null_links and rng.bernoulli(_NO_EFFECT_RATE):
        null_graph = _build_graph(scenario.null_links, inner_nodes, distractors)
        negative = positive._replace(graph=null_graph, failure="no effect")
    return rng.shuffled([positive, negative])


def _build_graph(links: str, inner_nodes: list[list[str]], distractors: list[tuple[str, str]]) -> MixedGraph:
    graph = MixedGraph([], [], [])
    for (start, arrow, end), nodes in zip(map(str.split, links.split(",")), inner_nodes, strict=True):
        (graph.confounders if arrow == "<->" else graph.edges).extend(pairwise([start, *nodes, end]))
    graph.edges.extend(distractors)
    return graph


def _sample_question(scenario: Scenario, level: Level, rng: SeededRandom) -> Sentence:
    template = scenario.questions[0] if rng.bernoulli(level.skew) else rng.choice(scenario.questions)
    names = [slot.lower() for slot in template.slots]
    if level.difficulty > 2 and rng.bernoulli(0.15):
        index = rng.randrange(2) if scenario.questions in _ANTISYMMETRIC_QUESTIONS else -1
        names[index] = NEGATION + names[index]
    given = tuple(NEGATION * rng.bernoulli(0.3) + name for name in scenario.given)
    return Sentence(template, tuple(names), given)


def _sample_percentages(scenario: Scenario, conditions: _Conditions, rng: SeededRandom) -> _Percentages:
    percentages = {
        # The effect along a chain is a product, which weak links would take below the margin.
        name: rng.shuffled(_sample_contrast(rng))
        if name.startswith("v")
        else [rng.randint(5, 95) for _ in range(2 ** len(parents))]
        for name, parents in conditions.items()
    }
    if scenario.sample_tables:
        percentages |= scenario.sample_tables(rng)
        for name in "xyz":
            percentages = _swap_values(name, conditions, percentages) if rng.bernoulli(0.5) else percentages
    return percentages


def _swap_values(variable: str, conditions: _Conditions, percentages: _Percentages) -> _Percentages:
    swapped = dict(percentages)
    for name, rows in percentages.items():
        if name == variable:
            swapped[name] = [100 - percentage for percentage in rows]
        elif variable in conditions[name]:
            bit = 1 << conditions[name][::-1].index(variable)
            swapped[name] = [rows[index ^ bit] for index in range(len(rows))]
    return swapped


def _write_facts(scenario: Scenario, conditions: _Conditions, percentages: _Percentages) -> list[Sentence]:
    facts = []
    for name, parents in conditions.items():
        rows = product(*[(parent, NEGATION + parent) for parent in parents])
        for given, percentage in zip(rows, percentages[name], strict=True):
            if f"{name}&" in scenario.tables:
                marginal = percentages["x"][0] if given == ("x",) else 100 - percentages["x"][0]
                facts.append(Sentence(premise.JOINT, (*given, name, f"0.{marginal * percentage // 100:02}")))
            else:
                template = premise.CONDITIONAL if given else premise.MARGINAL
                facts.append(Sentence(template, (name, f"0.{percentage:02}"), given))
    if scenario.sample_tables is _sample_instrument:
        facts.append(Sentence(premise.CONSTANT_EFFECT, ("x", "y")))
    return facts
