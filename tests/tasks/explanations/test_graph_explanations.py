"""Traces and certificates of the graph tasks, against the definitions on random graphs."""

import random
import re
from dataclasses import replace
from itertools import combinations, pairwise, permutations

import networkx as nx
import pytest
from graph_oracles import (
    is_active,
    is_frontdoor_set,
    is_hedge,
    is_identifiable,
    is_instrument,
    iter_subsets,
    list_trails,
    project_latents,
    sample_latent_dag,
)

import propter
from propter import Example, InputError
from propter.tasks import get_formal_task, transitivity
from propter.tasks.explanations.search import search_trails

SEEDS = range(120)


def write_trace(premise, question):
    example = Example(premise, question)
    return get_formal_task(example).write_trace(example)


def build_certificate(premise, question):
    example = Example(premise, question)
    return get_formal_task(example).build_certificate(example)


def format_set(nodes):
    return "{" + ", ".join(nodes) + "}"


def format_trail(dag, trail):
    """The oracle's graphs have a two-letter node for each hidden common cause."""
    text = trail[0]
    for start, end in pairwise(trail):
        if len(end) == 1:
            text += f" {'<->' if len(start) == 2 else '->' if dag.has_edge(start, end) else '<-'} {end}"
    return text


def sample_problem(seed):
    """Return a DAG, its latent nodes, its premise, three observed nodes, and a set of other named nodes."""
    dag, latent, observed = sample_latent_dag(seed)
    sentences = [f"{parent} causes {child}." for parent, child in dag.edges if len(parent) == 1]
    sentences += [f"There is a hidden common cause of {node[0]} and {node[1]}." for node in dag if node[1:]]
    sentences += [f"{node} is unobserved." for node in sorted(latent) if not node[1:] and dag.degree(node)]
    rng = random.Random(seed)
    x, y, z = rng.sample(observed, 3)
    candidates = [node for node in dag if not node[1:] and dag.degree(node) and node not in (x, y, z)]
    members = [node for node in candidates if rng.random() < 0.4]
    return dag, latent, " ".join(sentences) or "u causes v.", (x, y, z), members


def replace_field(certificate, index, text):
    parts = certificate.reference.split("; ")
    parts[index] = text
    return "; ".join(parts)


def test_last_step_gives_oracle_answer_and_cited_edges_exist():
    outcomes = set()
    for seed in SEEDS:
        dag, latent, premise, (x, y, z), members = sample_problem(seed)
        given, subgraph = format_set(members), nx.restricted_view(dag, [], list(dag.out_edges(x)))
        is_backdoor = set(members).isdisjoint(latent | nx.descendants(dag, x))
        cases = [
            (f"Does {x} cause {y}?", "It reached", nx.has_path(dag, x, y)),
            (
                f"Does {x} cause {y} when {given} are held fixed?",
                "It reached",
                nx.has_path(nx.restricted_view(dag, members, []), x, y),
            ),
            (
                f"Are {x} and {y} d-separated given {given}?",
                "It did not reach",
                nx.is_d_separator(dag, x, y, set(members)),
            ),
            (
                f"Is {given} a backdoor set for the effect of {x} on {y}?",
                "No condition is left",
                is_backdoor and nx.is_d_separator(subgraph, x, y, set(members)),
            ),
            (
                f"Is {given} a frontdoor set for the effect of {x} on {y}?",
                "No condition is left",
                is_frontdoor_set(dag, latent, x, y, members),
            ),
            (
                f"Is {z} an instrument for the effect of {x} on {y} given {given}?",
                "No condition is left",
                is_instrument(dag, latent, z, x, y, members),
            ),
            (
                f"Is the effect of {x} on {y} identifiable?",
                "No factor is left",
                is_identifiable(dag, latent, [x], [y]),
            ),
        ]
        for index, (question, positive_step, expected) in enumerate(cases):
            steps = write_trace(premise, question)
            assert steps[-1].startswith(positive_step) == expected, (premise, question)
            outcomes.add((index, expected))
            for left, arrow, right in re.findall(r"(?=\b([a-g]) (→|←|↔|causes) ([a-g])\b)", " ".join(steps)):
                edge = {"←": (right, left), "↔": ("".join(sorted(left + right)), left)}.get(
                    arrow, (left, right)
                )
                assert dag.has_edge(*edge)
            certificate = build_certificate(premise, question)
            assert certificate.verify(certificate.reference)
    assert len(outcomes) == 2 * len(cases)


@pytest.mark.parametrize(
    ("name", "positive_step"),
    [
        ("everyday", "It reached"),
        ("blocking", "The path is blocked"),
        ("backdoor-path", "The sequence is a path, and its first edge points into"),
        ("frontdoor", "No condition is left"),
        ("instrument", "No condition is left"),
        ("identification", "No factor is left"),
        ("equivalence", "No reversed edge"),
    ],
)
def test_last_step_gives_generated_label(name, positive_step):
    for example in propter.generate(name, count=120):
        assert get_formal_task(example).write_trace(example)[-1].startswith(positive_step) == example.label


def test_trail_search_reaches_exactly_the_d_connected_variables():
    for seed in SEEDS:
        dag, _, premise, _, members = sample_problem(seed)
        graph = transitivity.TASK.read_graph(premise)
        named = [node for node in dag if node in graph and node not in members]
        for x in named:
            expected = {y for y in named if y != x and not nx.is_d_separator(dag, x, y, set(members))}
            assert set(search_trails(graph, x, members).reached) == expected


def test_certificate_accepts_exactly_the_open_trails_and_directed_paths():
    outcomes = set()
    for seed in SEEDS:
        dag, _, premise, (x, y, _), members = sample_problem(seed)
        separation = build_certificate(premise, f"Are {x} and {y} d-separated given {format_set(members)}?")
        relevance = build_certificate(
            premise, f"Does {x} cause {y} when {format_set(members)} are held fixed?"
        )
        for trail in list_trails(dag, x, y)[:12]:
            is_open = is_active(dag, trail, members)
            for text in (format_trail(dag, trail), format_trail(dag, trail[::-1])):
                assert separation.verify(replace_field(separation, 0, text)) == is_open
            is_directed = nx.is_path(dag, trail) and set(members).isdisjoint(trail)
            assert relevance.verify(replace_field(relevance, 0, format_trail(dag, trail))) == is_directed
            outcomes.add((is_open, is_directed))
        is_separated = nx.is_d_separator(dag, x, y, set(members))
        assert separation.verify(replace_field(separation, 0, "none")) == is_separated
    assert len(outcomes) == 3


def test_certificate_accepts_exactly_the_hedges():
    hedge_count = 0
    for seed in SEEDS:
        dag, latent, premise, nodes, _ = sample_problem(seed)
        directed, bidirected = project_latents(dag, latent)
        x, y = sorted(nodes[:2])
        certificate = build_certificate(premise, f"Is the effect of {x} on {y} identifiable?")
        for outer in filter(None, iter_subsets(directed)):
            expected = any(
                is_hedge(directed, bidirected, [x], [y], outer, inner) for inner in iter_subsets(outer)
            )
            assert certificate.verify(replace_field(certificate, 2, format_set(outer))) == expected
            hedge_count += expected
    assert hedge_count > 20


def test_equivalence_certificate_accepts_exactly_the_differences():
    certificate = build_certificate(
        "a causes c. b causes c. c causes d. d causes e.",
        "Is this graph Markov equivalent to a -> c, c -> b, d -> c, b -> e?",
    )
    candidates = [*combinations("abcde", 2), *permutations("abcde", 3)]
    accepted = {
        "".join(names)
        for names in candidates
        if certificate.verify(replace_field(certificate, 2, ", ".join(names)))
    }
    assert accepted == {"be", "de", "acb", "bca", "acd", "dca"}
    assert not certificate.verify(replace_field(certificate, 2, "none"))
    assert not certificate.verify(replace_field(certificate, 0, "b -> c, c -> d"))
    assert certificate.verify(replace_field(certificate, 0, "b -> c -> d -> e"))


def test_path_certificates_have_expected_fields():
    premise = "a causes b. c causes b. b causes d. There is a hidden common cause of c and e. e causes f."
    blocking = build_certificate(premise, "Is the path a - b - c - e - f blocked by {c, d, e}?")
    assert blocking.verify("a -> b <- c <-> e -> f; a, b; c, e")
    assert not blocking.verify("a -> b <- c <-> e -> f; a, b; c")
    assert not blocking.verify("a -> b <- c -> e -> f; a, b; c, e")
    backdoor_path = build_certificate(premise, "Is b - c - f - e a backdoor path?")
    assert backdoor_path.verify("b <- c, f <- e; a, c")
    assert not backdoor_path.verify("b <- c -> f <- e; a, c")


def test_criteria_certificates_have_expected_fields():
    premise = "z causes x. x causes m. m causes y. w causes y. There is a hidden common cause of x and y."
    questions = {
        "Is {z} a backdoor set for the effect of x on y?": "m, y; x <-> y; y; z, x, m, w",
        "Is {m} a frontdoor set for the effect of x on y?": "none; {}; z, y; z, w",
        "Is z an instrument for the effect of x on y?": "m, y; z -> x; x",
        "Is the effect of x on y identifiable?": "m, w; y; none",
    }
    assert all(build_certificate(premise, question).verify(text) for question, text in questions.items())


WEATHER = (
    "heavy rainfall causes wet soil. wet soil causes Mud. heavy rainfall causes river level. "
    'river level causes Mud. "El Nino; warm phase" causes heavy rainfall.'
)
CAUSES = '"El Nino; warm phase"; {"El Nino; warm phase", heavy rainfall, wet soil, river level}'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("path: heavy rainfall → wet soil → Mud; effects: {wet soil, river level, Mud}", True),
        ("heavy rainfall->river level->Mud; Mud, wet soil, and river level", True),
        ("Path = [Heavy Rainfall, Wet Soil, mud]; Effects = ['MUD', 'wet soil', 'river level']", True),
        ('**path**: "heavy rainfall" --> “wet soil” --> `Mud`; (wet soil and Mud and river  level).', True),
        (r"$\text{Mud} \leftarrow wet soil \leftarrow heavy rainfall$; \{wet soil, river level, Mud\}", True),
        ("heavy rainfall - wet soil - Mud; heavy rainfall, wet soil, river level, Mud", True),
        ("heavy rainfall -> Mud; wet soil, river level, Mud", False),
        ("heavy rainfall <- wet soil <- Mud; wet soil, river level, Mud", False),
        ("heavy rainfall -> wet soil -> Mud ->; wet soil, river level, Mud", False),
        ("heavy rainfall -> wet soil -> Mud; wet soil, Mud", False),
        ("heavy rainfall -> wet soil -> Mud; wet soil, river level, Mud, snow", False),
        ("heavy rainfall -> wet soil -> Mud; wet soil -> river level -> Mud", False),
        ("heavy rainfall -> wet soil -> Mud or none; {} or {wet soil, river level, Mud}: x", False),
        ("none; wet soil, river level, Mud", False),
        ("wet soil, river level, Mud", False),
    ],
)
def test_certificate_notation(text, expected):
    certificate = build_certificate(WEATHER, "Does heavy rainfall cause Mud?")
    assert certificate.verify(f"{text}; {CAUSES}") == expected


@pytest.mark.parametrize("empty", ["none", "None.", "{}", "∅", r"\emptyset", "[]", "empty set", ""])
def test_empty_set_spellings(empty):
    assert build_certificate("a causes b.", "Does b cause a?").verify(f"{empty}; {empty}; a; last: {empty}")


def test_letter_case_matters_only_between_variables_that_it_distinguishes():
    certificate = build_certificate("x causes aB. Ab causes Y.", "Does x cause Y?")
    assert certificate.verify("none; aB; {}; Ab")
    assert not certificate.verify("none; Ab; {}; aB")
    assert not certificate.verify("none; ab; {}; ab")


@pytest.mark.parametrize(
    "name", ["none", "text", "and", "No", "_", "x=1", "PM2.5", '"a -> b"', '"a, and b"', "it's"]
)
def test_reference_is_valid_for_name_that_resembles_notation(name):
    for question in (f"Does p cause {name}?", f"Does {name} cause p?", "Does p cause q?"):
        certificate = build_certificate(f"p causes {name}. {name} causes q.", question)
        assert certificate.verify(certificate.reference)
    assert not certificate.verify(replace_field(certificate, 1, "q"))


def test_trace_writes_hidden_causes_as_premise_does():
    premise = "There is a hidden common cause of heavy rainfall and crop yield. crop yield causes price."
    assert write_trace(premise, "Are heavy rainfall and price d-separated?")[1:] == [
        "The sign ↔ joins two variables that have a hidden common cause.",
        "Nothing is given, so every collider is closed.",
        "Step 1: Follow heavy rainfall ↔ crop yield.",
        "Step 2: Follow crop yield → price.",
        "Step 3: price leads to nothing new.",
        "The search ends, and has reached {crop yield, price}.",
        "It reached price, by heavy rainfall ↔ crop yield → price.",
    ]


@pytest.mark.parametrize("question", ["Does a cause a?", "Does z cause a?", "Does a cause z?"])
def test_degenerate_transitivity_question_has_trace_and_certificate(question):
    premise = "a causes b. b causes a."
    assert not write_trace(premise, question)[-1].startswith("It reached")
    certificate = build_certificate(premise, question)
    assert certificate.reference.startswith("path: none")
    assert certificate.verify(certificate.reference)
    assert not certificate.verify(replace_field(certificate, 0, "a -> b -> a"))


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("Are a and b d-separated given {a}?", "query variable"),
        ("Is the path a - c blocked by {}?", "not a path"),
    ],
)
def test_invalid_question_has_no_trace(question, message):
    with pytest.raises(InputError, match=message):
        write_trace("a causes b. b causes c.", question)


def test_custom_graph_task_keeps_defaults():
    task, example = replace(transitivity.TASK, name="custom"), Example("a causes b.", "Does a cause b?")
    assert task.write_trace(example) == [task.solve(example).proof]
    assert task.build_certificate(example) is None
