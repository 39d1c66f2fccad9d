"""The generators and `ask` for paths, frontdoor sets, instruments, identification and Markov equivalence."""

import re
from collections import Counter
from itertools import combinations, pairwise

import graph_oracles as oracles
import networkx as nx
import pytest

import propter
from propter import InputError
from propter.data.synthetic import get_dataset, list_suites
from propter.tasks import get_formal_task

TASKS = ["blocking", "backdoor-path", "frontdoor", "instrument", "identification", "equivalence"]
STUDY = """dag { income -> tax -> smoking -> tar -> "lung cancer" <- income
    smoking <-> "lung cancer"  gene [latent]  gene -> height }"""
EXTRA_LINKS = "gene -> height -> weight <- gene  weight -> pulse <- income  weight <-> pulse"
EFFECT = "the effect of smoking on lung cancer"
CHAIN = "a causes b. b causes c."
BOW = "x causes y. There is a hidden common cause of x and y."


def parse_premise(premise):
    """Return a networkx DAG and its latent nodes, without Propter's parser."""
    dag = nx.DiGraph(re.findall(r"(\w+) causes (\w+)\.", premise))
    latent = set(re.findall(r"(\w+) is unobserved\.", premise))
    for pair in re.findall(r"common cause of (\w+) and (\w+)\.", premise):
        latent.add(confounder := "~".join(pair))
        dag.add_edges_from((confounder, node) for node in pair)
    return dag, latent


def parse_trail(dag, question):
    names = re.search(r"\w+(?: - \w+)+", question)[0].split(" - ")
    trail = names[:1]
    for start, end in pairwise(names):
        trail += [*filter(dag.has_node, [f"{start}~{end}", f"{end}~{start}"]), end]
    return trail


def get_pattern(dag):
    skeleton = set(map(frozenset, dag.edges))
    colliders = {(frozenset(pair), node) for node in dag for pair in combinations(dag.pred[node], 2)}
    return skeleton, {(pair, node) for pair, node in colliders if pair not in skeleton}


def compute_expected_label(task, example):
    (dag, latent), question = parse_premise(example.premise), example.hypothesis
    members = re.findall(r"\w+", "".join(re.findall(r"\{.*\}", question)))
    if task == "equivalence":
        return get_pattern(dag) == get_pattern(nx.DiGraph(re.findall(r"(\w+) -> (\w+)", question)))
    if task == "blocking":
        return not oracles.is_active(dag, parse_trail(dag, question), members)
    if task == "backdoor-path":
        trail = parse_trail(dag, question)
        return nx.is_simple_path(dag.to_undirected(), trail) and dag.has_edge(trail[1], trail[0])
    x, y = re.search(r"effect of (\w+|\{.*\}) on (\w+)", question).groups()
    if task == "frontdoor":
        return oracles.is_frontdoor_set(dag, latent, x, y, members)
    if task == "instrument":
        return oracles.is_instrument(dag, latent, question.split()[1], x, y, members)
    return oracles.is_identifiable(dag, latent, members or [x], [y])


@pytest.mark.parametrize("task", TASKS)
def test_generated_labels_match_oracle_and_solver(task):
    examples = propter.generate(task, count=120)
    for example in examples:
        assert nx.is_directed_acyclic_graph(parse_premise(example.premise)[0])
        assert example.label == compute_expected_label(task, example)
        assert example.label == get_formal_task(example).solve(example).holds
        assert get_formal_task(example).name == task
    failures = Counter(example.meta["failure"] for example in examples if not example.label)
    expected = get_dataset(task).generator.failures
    assert failures == dict.fromkeys(expected, 60 // len(expected))
    assert examples[:20] == propter.generate(task, count=20)


@pytest.mark.parametrize("task", TASKS)
def test_suite_asks_each_question_with_both_labels_and_passes_audit(task):
    examples = propter.generate(f"{task}-12", count=100)
    for first, second in zip(examples[::2], examples[1::2], strict=True):
        assert (first.hypothesis, first.label) == (second.hypothesis, not second.label)
        assert first.premise.count(".") == second.premise.count(".")
        assert first.meta["nodes"] == second.meta["nodes"] == 12
    [file] = propter.audit(examples).files
    assert not file.faults
    assert max(file.shortcuts.values()) < 0.8


@pytest.mark.parametrize("task", TASKS[:-1])
def test_graph_file_gives_balanced_questions_in_disjoint_splits(write, task):
    settings = {"graph": str(write("study.dagitty", STUDY.replace("gene -> height", EXTRA_LINKS)))}
    train, test = (
        propter.generate(task, count=40, split=split, settings=settings) for split in ("train", "test")
    )
    for example in train + test:
        assert "There is a hidden common cause of" in example.premise
        assert not get_formal_task(example).validate_example(example)
        assert example.label == get_formal_task(example).solve(example).holds
    assert sum(example.label for example in train) == 20
    assert {example.hypothesis for example in train}.isdisjoint(example.hypothesis for example in test)


def test_graph_file_without_negative_raises(write):
    with pytest.raises(InputError, match="no Yes question or no No question"):
        propter.generate("identification", settings={"graph": str(write("g.dagitty", "dag { a -> b -> c }"))})


def test_new_suites_have_their_own_group():
    assert {suite.rpartition("-")[0] for suite in list_suites("criteria")} == set(TASKS)


@pytest.mark.parametrize(
    ("question", "expected", "proof"),
    [
        (f"Is {{tar}} a frontdoor set for {EFFECT}?", True, "intercepts every directed path"),
        (f"Is {{}} a front-door set for {EFFECT}?", False, "avoids the set: smoking → tar → lung cancer"),
        (f"Is {{tar, gene}} a frontdoor set for {EFFECT}?", False, "latent: gene"),
        (f"Is {{tar, tax}} a frontdoor set for {EFFECT}?", False, "to the set is open: smoking ← tax"),
        ("What is a frontdoor set for the effect of tax on smoking?", False, "no mediator: tax → smoking"),
        ("What is a frontdoor set for the effect of tax on lung cancer?", False, "Each mediator"),
        (
            f"Is tax an instrument for {EFFECT} given {{income}}?",
            True,
            "tax → smoking is open given {income}",
        ),
        (f"Is tax an instrument for {EFFECT}?", False, "tax ← income → lung cancer"),
        (f"Is tar an instrument for {EFFECT}?", False, "tar is an effect of smoking"),
        (f"Is height an instrument for {EFFECT}?", False, "height and smoking are d-separated"),
        (f"Is gene an instrument for {EFFECT}?", False, "gene is latent"),
        ("What is an instrument for the effect of income on tar?", False, "No instrument exists"),
        (f"Is {EFFECT} identifiable?", True, "= Σ[income, tar] P(income) P(tar | smoking) Q[lung cancer]"),
        ("Is the effect of {tax, income} on tar identifiable?", True, "P(tar | do(tax, income))"),
        ("Is the effect of tax on {tar, smoking} identifiable?", True, "P(tar, smoking | do(tax))"),
        ("Is the path tax -> smoking <-> lung cancer blocked by {tar}?", False, "the descendant tar"),
        ('Is the path tax→smoking↔"lung cancer" blocked by {}?', True, "smoking is a collider"),
        ("Is the path tax - smoking - tar blocked by {smoking}?", True, "is not a collider"),
        ("Is smoking - tax - income - lung cancer a backdoor path?", True, "smoking ← tax ← income → lung"),
        ("Is smoking - tar a backdoor path?", False, "an edge out of smoking"),
        ("Is smoking <- tar a backdoor path?", False, "no edge smoking <- tar"),
    ],
)
def test_ask_answers_about_graph_file_with_proof(write, question, expected, proof):
    path = write("study.dagitty", STUDY)
    answer = propter.ask(question, graph=path)
    assert (answer.answer, answer.p_yes) == (expected, None)
    assert proof in answer.proof
    # A model receives a premise that states the same graph, latent nodes included.
    assert propter.ask(question, graph=path, model="solver").p_yes == (
        None if "What" in question else expected
    )


@pytest.mark.parametrize(
    ("premise", "question", "expected", "proof"),
    [
        (BOW, "Is the effect of x on y identifiable?", False, "{x, y} and {y} form a hedge"),
        (BOW, "Is {} a backdoor set for the effect of x on y?", False, "x ← hidden(x, y) → y"),
        (
            "u causes x. u causes y. u is latent.",
            "What is a backdoor set for the effect of x on y?",
            False,
            "u →",
        ),
        (CHAIN, "Is this graph Markov equivalent to c -> b -> a?", True, "reversing a → b, b → c"),
        (CHAIN, "Is this graph Markov equivalent to a -> b, b -> c?", True, "the same edges"),
        (CHAIN, "Is this graph Markov equivalent to a -> b <- c?", False, "second graph has the v-structure"),
        (CHAIN, "Is this graph Markov equivalent to a->b?", False, "b and c are adjacent only in the first"),
    ],
)
def test_ask_answers_about_premise_with_proof(premise, question, expected, proof):
    answer = propter.ask(question, premise=premise, model="solver")
    assert answer.answer == expected
    assert proof in answer.proof


def test_default_model_reads_latent_confounder_as_node():
    assert propter.ask("Are x and y d-separated?", premise=BOW.partition(". ")[2]).p_yes < 0.1


def test_ask_prints_frontdoor_set_and_instrument(cli, write):
    path = write("study.dagitty", STUDY)
    for subject, text, fields in [
        ("a minimal frontdoor set", "{tar}", {"frontdoor_set": ["tar"], "instrument": None}),
        ("an instrument", "tax given {income}", {"instrument": "tax", "conditioning_set": ["income"]}),
    ]:
        arguments = "ask", f"What is {subject} for {EFFECT}?", "--graph", path
        assert cli(*arguments).out.splitlines()[0] == text
        assert fields.items() <= cli(*arguments, "--json").rows[0].items()


@pytest.mark.parametrize(
    ("premise", "question", "message"),
    [
        (f"{CHAIN} a is unobserved.", "Is the effect of a on c identifiable?", "'a' is latent"),
        (f"{CHAIN} a is unobserved.", "What is an instrument for the effect of a on c?", "'a' is latent"),
        (
            f"{CHAIN} d is unobserved.",
            "Is the effect of a on c identifiable?",
            "'d' is unobserved, but has no",
        ),
        (CHAIN, "Is the effect of {} on c identifiable?", "the set is empty"),
        (CHAIN, "Is c an instrument for the effect of b on c?", "names 'c' twice"),
        (CHAIN, "Is the path a - c blocked by {}?", "no edge 'a - c'"),
        (CHAIN, "Is the path a - b blocked by {a}?", "'a' is a query variable"),
        (CHAIN, "Is the path a -> -> b blocked by {}?", "a name on each side of every arrow"),
        (CHAIN, "Is a, b a backdoor path?", "two or more names joined by"),
        (BOW, "Is x - y a backdoor path?", "both an edge and a latent common cause"),
        (BOW, "Is this graph Markov equivalent to x -> y?", "no latent variable"),
        (CHAIN, "Is this graph Markov equivalent to a - b?", "must be a DAG"),
        (CHAIN, "Is this graph Markov equivalent to a -> b -> a?", "the second graph has a cycle"),
        (CHAIN, "Is this graph Markov equivalent to a -> d?", "no variable 'd'"),
    ],
)
def test_ask_rejects_invalid_query(premise, question, message):
    with pytest.raises(InputError, match=message):
        propter.ask(question, premise=premise)


def test_audit_reports_query_without_answer():
    example = propter.Example(CHAIN, "Is the path a - c blocked by {}?", True)
    [file] = propter.audit([example]).files
    assert (file.solved, list(file.faults)) == (0, ["invalid query"])
