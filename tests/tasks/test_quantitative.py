"""The solvers of the three rungs against enumeration of a complete structural causal model."""

from fractions import Fraction
from itertools import product

import pytest

import propter
from propter import Example, InputError
from propter.tasks import get_formal_task
from propter.utils.rng import SeededRandom

LEVELS = 4  # of each noise term, so that probabilities are exact quarters


class StructuralModel:
    """Each variable is true if its own noise is below a threshold that depends on its parents."""

    def __init__(self, edges, order, rng, thresholds=None):
        self.edges = [tuple(edge) for edge in edges.split()]
        self.parents = {name: [edge[0] for edge in self.edges if edge[1] == name] for name in order}
        self.thresholds = {
            (name, values): rng.randint(1, LEVELS - 1)
            for name, parents in self.parents.items()
            for values in product((False, True), repeat=len(parents))
        } | (thresholds or {})
        self.units = [
            dict(zip(order, noise, strict=True)) for noise in product(range(LEVELS), repeat=len(order))
        ]
        self.worlds = [self.simulate(unit) for unit in self.units]

    def simulate(self, unit, **forced):
        values = {}
        for name, parents in self.parents.items():
            natural = unit[name] < self.thresholds[name, tuple(values[parent] for parent in parents)]
            values[name] = forced.get(name, natural)
        return values

    def compute_probability(self, name, **given):
        worlds = [world for world in self.worlds if world.items() >= given.items()]
        return Fraction(sum(world[name] for world in worlds), len(worlds))

    def compute_mean(self, get_outcome, **given):
        units = [
            unit
            for unit, world in zip(self.units, self.worlds, strict=True)
            if world.items() >= given.items()
        ]
        return Fraction(sum(map(get_outcome, units)), len(units))

    def write_premise(self, tables):
        sentences = [f"{parent} causes {child}." for parent, child in self.edges]
        for name, _, *conditions in (table.ljust(2) for table in tables.split()):
            for values in product((False, True), repeat=len(conditions)):
                given = dict(zip(conditions, values, strict=True))
                text = ", ".join(key if value else f"not {key}" for key, value in given.items())
                sentences.append(
                    f"P({name}{' | ' * bool(text)}{text}) = {self.compute_probability(name, **given)}."
                )
        return " ".join(sentences)


def assert_result(premise, question, expected, threshold=0):
    example = Example(premise, question)
    task = get_formal_task(example)
    assert task._derive_answer(example).result == expected
    assert task.solve(example).holds == (expected > threshold)


EFFECT_CASES = [
    ("xy", "xy", "y|x"),
    ("xm my", "xmy", "m|x y|m"),
    ("xm my xy", "xmy", "m|x y|xm"),
    ("zx zy xy", "zxy", "z x|z y|xz"),
    ("ux uz zy xy", "uzxy", "z x|z y|xz"),
    ("zx zy wx wy xy", "zwxy", "z w x|zw y|xzw"),
    ("ux uy xm my", "uxmy", "x m|x y|xm"),
    ("ux uy xm xn my ny", "uxmny", "x m|x n|x y|xmn"),
    ("zx zy", "zxy", "y|x"),
    ("yx", "yx", "y|x"),
]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("edges", "order", "tables"), EFFECT_CASES)
def test_total_effects_match_enumeration(edges, order, tables, seed):
    model = StructuralModel(edges, order, SeededRandom(seed))
    premise = model.write_premise(tables)

    def get_effect(unit):
        return model.simulate(unit, x=True)["y"] - model.simulate(unit, x=False)["y"]

    assert_result(premise, "Does setting x make y more likely?", model.compute_mean(get_effect))
    treated = model.compute_mean(get_effect, x=True)
    assert_result(premise, "Does x have a positive effect on y among the treated?", treated)
    association = model.compute_probability("y", x=True) - model.compute_probability("y", x=False)
    assert_result(premise, "Does observing x make y more likely?", association)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("edges", "order", "tables", "mediators"),
    [
        ("xm my xy", "xmy", "m|x y|xm", "m"),
        ("xv vm my xy", "xvmy", "v|x m|v y|xm", "m"),
        ("xm xn mn my ny xy", "xmny", "m|x n|xm y|xmn", "mn"),
        ("xm my", "xmy", "y|x", "m"),
        ("xy", "xy", "y|x", ""),
    ],
)
def test_natural_effects_match_enumeration(edges, order, tables, mediators, seed):
    model = StructuralModel(edges, order, SeededRandom(seed))

    def get_nested_outcome(unit, direct, indirect):
        world = model.simulate(unit, x=indirect)
        return model.simulate(unit, x=direct, **{name: world[name] for name in mediators})["y"]

    for kind, arms in {"direct": (True, False), "indirect": (False, True)}.items():
        expected = model.compute_mean(
            lambda unit, arms=arms: get_nested_outcome(unit, *arms) - get_nested_outcome(unit, False, False)
        )
        assert_result(
            model.write_premise(tables), f"Does x have a positive natural {kind} effect on y?", expected
        )


@pytest.mark.parametrize("effect", [1, -1])
def test_wald_ratio_matches_enumeration(effect):
    additive = {("y", (u, x)): 1 + u + effect * x for u, x in product((False, True), repeat=2)}
    uptake = {("x", (z, u)): 1 + z + u for z, u in product((False, True), repeat=2)}
    model = StructuralModel("zx ux uy xy", "zuxy", SeededRandom(0), additive | uptake)
    premise, question = model.write_premise("x|z y|z"), "Does setting x make y more likely?"
    assert_result(f"{premise} x has a constant effect on y.", question, Fraction(effect, LEVELS))
    with pytest.raises(InputError, match="only if the effect is constant"):
        assert_result(premise, question, None)


@pytest.mark.parametrize("seed", range(25))
def test_conditional_probabilities_match_enumeration(seed):
    rng = SeededRandom(seed)
    edges = [
        f"{a}{b}"
        for a, b in product("abcde", repeat=2)
        if a < b and (ord(b) - ord(a) == 1 or rng.bernoulli(0.4))
    ]
    model = StructuralModel(" ".join(edges), "abcde", rng)
    premise = model.write_premise(" ".join(f"{name}|{''.join(model.parents[name])}" for name in "abcde"))
    target, first, second = rng.sample("abcde", 3)
    expected = model.compute_probability(target, **{first: True, second: False})
    question = f"Is {target} more likely than not given {first} and not {second}?"
    assert_result(premise, question, expected, Fraction(1, 2))


@pytest.mark.parametrize("seed", range(60))
def test_boolean_counterfactuals_match_enumeration(seed):
    rng = SeededRandom(seed)
    names = "abcdefg"
    rules = {
        name: (
            rng.choice([all, any]),
            {parent: rng.bernoulli(0.6) for parent in [names[index - 3], *rng.sample(names[:index], 2)]},
        )
        for index, name in enumerate(names)
        if index > 2
    }

    def simulate(roots, forced):
        values = dict(zip("abc", roots, strict=True)) | forced
        for name, (combine, inputs) in rules.items():
            values.setdefault(name, combine(values[parent] == value for parent, value in inputs.items()))
        return values

    def write(values):
        return ", ".join(name if value else f"not {name}" for name, value in values.items())

    actual = simulate([rng.bernoulli(0.5) for _ in "abc"], {})
    observed = {name: actual[name] for name in rng.sample(names, 3)}
    forced = {name: rng.bernoulli(0.5) for name in rng.sample(names[:-1], 2)}
    roots = [
        values
        for values in product((False, True), repeat=3)
        if simulate(values, {}).items() >= observed.items()
    ]
    answers = {simulate(values, forced)["g"] for values in roots}
    sentences = [
        f"{name} holds exactly when "
        + (f"{write(inputs)}." if combine is all else f"any of {{{write(inputs)}}} holds.")
        for name, (combine, inputs) in rules.items()
    ]
    sentences += [f"{name} {'holds' if value else 'does not hold'}." for name, value in observed.items()]
    example = Example(" ".join(sentences), f"Would g hold if we set {{{write(forced)}}}?")
    if len(answers) == 2:
        with pytest.raises(InputError, match="not observed"):
            get_formal_task(example).solve(example)
    else:
        assert {get_formal_task(example).solve(example).holds} == answers


TABLE = "x causes y. P(y | x) = 0.7. P(y | not x) = 0.2."
EFFECT = "Does setting x make y more likely?"


@pytest.mark.parametrize(
    ("premise", "question", "expected"),
    [
        ("x causes y. y has probability 70% given x. y has probability 1/5 given not x.", EFFECT, True),
        ("x causes y.\nP(not y|x)=0.7\nP(y|not x)=0.4", EFFECT, False),
        ("x causes y. P(y=1 | x=1) = .8. P(y = 0 | x = 0) = 0.1.", EFFECT, False),
        ("x causes y. P(~y | x) = 0.1. P(y | ¬x) = 0.8.", EFFECT, True),
        ("P(x) = 0.5. P(y) = 0.4. P(x, y) = 0.3.", "Does observing y make x more likely?", True),
        ("P(x) = 0.5. P(y) = 0.4. P(x, y) = 0.2.", "Does observing x make y more likely?", False),
        ("y holds exactly when a or not b. b does not hold.", "Would y hold if we set {not a}?", True),
        (TABLE, "Does setting not x make y less likely?", True),
        ("P(x) = 0.2. P(x, y) = 0.1. P(y, not x) = 0.3.", "Does observing x make y more likely?", True),
        ("P(heavy rain) = 0.5.", "Is heavy rain more likely than not?", False),
        (
            "Rain causes mud. Mud has probability 0.9 given rain.",
            "Is mud more likely than not given rain?",
            True,
        ),
    ],
)
def test_ask_reads_probabilities(premise, question, expected):
    answer = propter.ask(question, premise=premise)
    assert (answer.answer, answer.predicted) == (expected, False)
    assert not any(name[0].isdigit() or name.startswith("not ") for name in answer.variables)


@pytest.mark.parametrize(
    ("premise", "question", "message"),
    [
        ("x causes y. P(y | x) = 0.7.", EFFECT, r"does not give P\(y \| not x\)"),
        ("x causes y. P(y | x) = 1.7.", EFFECT, "'1.7' is not a probability"),
        ("x causes y. P(y | x) = 1/0.", EFFECT, "'1/0' is not a probability"),
        (f"{TABLE} P(y | x) = 0.6.", EFFECT, "two different values"),
        (f"{TABLE} P(y) = 0.6.", EFFECT, "one set of conditions"),
        (f"{TABLE} P(x | y) = 0.6.", EFFECT, "circular"),
        (f"{TABLE} P(w) = 0.6.", EFFECT, "'w' has a probability, but no edge"),
        (f"{TABLE} z causes x. z causes y.", EFFECT, "no backdoor or frontdoor set"),
        (f"{TABLE} y causes x.", EFFECT, "cycle"),
        (f"{TABLE} x holds.", EFFECT, "has no rule"),
        (f"{TABLE} y causes not w.", EFFECT, "without 'not'"),
        (TABLE, "Does setting x make w more likely?", "no variable 'w'"),
        (TABLE, "Does setting x make not x more likely?", "names 'x' twice"),
        (TABLE, "Would y hold if we set {x}?", "needs a premise with rules"),
        ("P(y | x) = 0.7. P(y | not x) = 0.2.", EFFECT, "needs a graph"),
        ("x causes c. y causes c. P(y | x) = 0.7. P(y | not x) = 0.2.", EFFECT, "d-separates"),
        ("x causes y. P(x) = 0.2. P(y) = 0.3.", "Does observing x make y more likely?", "do not determine"),
        ("P(x) = 0.2. P(x, y) = 0.3.", "Is y more likely than not given x?", r"does not fit P\(x\)"),
        ("P(x) = 0.3. P(y) = 0.1.", "Does observing x make y more likely?", "do not determine"),
        ("y holds exactly when a and b or c.", "Would y hold if we set {a}?", "cannot read"),
        ("y holds exactly when x. y holds. x does not hold.", "Would y hold if we set {x}?", "contradicts"),
        ("y holds exactly when x. y holds exactly when z.", "Would y hold if we set {x}?", "one rule"),
    ],
)
def test_ask_refuses_undetermined_or_contradictory_premise(premise, question, message):
    with pytest.raises(InputError, match=message):
        propter.ask(question, premise=premise)


def test_large_models_are_refused():
    names = [f"a{index}" for index in range(30)]
    premise = f"y holds exactly when {', '.join(names)}."
    with pytest.raises(InputError, match="too large for exact inference"):
        propter.ask("Would y hold if we set {a0}?", premise=premise)
    # Every root stays in the intermediate table until the last variable uses it.
    premise = (
        " ".join(f"{name} causes y. P({name}) = 0.5." for name in names)
        + f" P(y | {', '.join(names)}) = 0.5."
    )
    with pytest.raises(InputError, match="too large for exact inference"):
        propter.ask("Is y more likely than not?", premise=premise)
