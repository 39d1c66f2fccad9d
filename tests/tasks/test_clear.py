import pytest

import propter
from propter import Example
from propter.errors import UnsupportedQuestionError
from propter.tasks import detect_task
from propter.tasks.clear import TASK


def describe(nodes, directed, bidirected=None):
    head = f"with nodes {', '.join(nodes)}"
    if bidirected is None:
        return f"Given a DAG (directed acyclic graph) {head} and directed edges {directed}."
    return f"Given an ADMG {head}, directed edges {directed} and bi-directed edges {bidirected}."


DIAMOND = describe("ABCDE", "A->B, A->C, B->D, C->D, D->E")
TRIANGLE = describe("ABC", "A->B, B->C, A->C")
FRONTDOOR = describe("XMY", "X->M, M->Y", "X<->Y")
BOW = describe("XMY", "X->M, M->Y", "X<->M, M<->Y")
M_BIAS = describe("XZY", "X->Y", "X<->Z, Y<->Z")
CYCLIC = "Given a directed graph with nodes A, B, C and directed edges A->B, B->C, C->A, B->A."
UNDIRECTED = "Given a undirected graph with nodes A, B, C and undirected edges A-B, B-C."
EQUIVALENCE = (
    "Given another DAG with nodes A, B, C, D, E and directed edges {}, "
    "do these two graphs belong to the same markov equivalent class?"
)
ADJUSTMENT = "Is {} a valid KIND adjustment set for treatment {} and outcome {}?"
BACKDOOR_SET, FRONTDOOR_SET = (ADJUSTMENT.replace("KIND", kind) for kind in ("backdoor", "frontdoor"))


@pytest.mark.parametrize(
    ("premise", "question", "positives", "negatives"),
    [
        (UNDIRECTED, "Is {} a node of this graph?", ["C"], ["D"]),
        (UNDIRECTED, "Is {} an edge of this graph?", ["A-B", "C-B"], ["A-C", "A->B", "A-B-C"]),
        (FRONTDOOR, "Is {} an edge of this graph?", ["Y<->X", "M<-X"], ["X->Y", "M->X", "X<->M", "Q->X"]),
        (
            CYCLIC,
            "Is {} a cycle in this graph?",
            ["A->B->A", "A->B->C->A", "A<-C<-B<-A"],
            ["A->C->A", "A->B->C", "A<-B->C->A", "A->B->A->B->A"],
        ),
        (DIAMOND, "Is node {} of node D?", ["B one of parents", "A one of ancestors"], ["A one of parents"]),
        (
            DIAMOND,
            "Is node {} of node B?",
            ["E one of descendants"],
            ["E one of children", "B one of ancestors"],
        ),
        (DIAMOND, "Does nodes {} in this graph?", ["{D, A, B} form a chain"], ["{B, A, C} form a chain"]),
        (DIAMOND, "Do nodes {} in this graph?", ["{B, C, A} form a fork"], ["{B, C, D} form a fork"]),
        (DIAMOND, "Do nodes {} form a v-structure in this graph?", ["{B, C, D}"], ["{B, C, D, E}"]),
        (TRIANGLE, "Do nodes {{A, B, C}} form a {} in this graph?", [], ["chain", "fork", "v-structure"]),
        (TRIANGLE, "Is {} a valid topological ordering of this graph?", ["A, B, C"], ["A, C, B", "A, B"]),
        (BOW, "Is {} a path from X to Y?", ["X<->M->Y"], ["X->Y", "X->M", "X->M<->X->M->Y", "X<-M->Y"]),
        (BOW, "Is {} a directed path from X to Y?", ["X->M->Y"], ["X<->M->Y"]),
        (DIAMOND, "Is {} a backdoor path from B to D?", ["B<-A->C->D"], ["B->D", "B<-A->D"]),
        (BOW, "Is {} a backdoor path from X to Y?", ["X<->M->Y"], ["X->M<->Y"]),
        (DIAMOND, "Can path B->D<-C be blocked by nodeset {}?", ["set()", "{'A'}"], ["{'D'}", "{'E', 'A'}"]),
        (BOW, "Can path {} be blocked by nodeset {{'M'}}?", ["X<->M->Y"], ["X->M<->Y", "X<->M<->Y"]),
        (DIAMOND, "Are node B and node C d-separated by nodeset {}?", ["{'A'}"], ["set()", "{'A', 'E'}"]),
        (FRONTDOOR, "Are node X and node Y d-separated by nodeset {}?", [], ["{'M'}"]),
        (DIAMOND, "Is {} the markov blanket of node B?", ["{'C', 'D', 'A'}"], ["{'A', 'D'}"]),
        (
            DIAMOND,
            EQUIVALENCE,
            ["B->A, A->C, B->D, C->D, D->E"],
            ["B->A, C->A, B->D, C->D, D->E", "A->B, A->C, B->D, C->D", "A->B, B->D, D->C, C->A, D->E"],
        ),
        (BOW, "Is it a {}?", ["C-component", "C-forest", "C-tree"], []),
        (FRONTDOOR, "Is it a {}?", [], ["C-component", "C-forest", "C-tree"]),
        (M_BIAS, "Is it a {}?", ["C-forest"], ["C-tree"]),
        (describe("ABC", "A->B, A->C", "A<->B, B<->C"), "Is it a {}?", ["C-component"], ["C-forest"]),
        (M_BIAS, "Is {} the maximal root set of this graph?", ["{'Y', 'Z'}"], ["{'Y'}", "{'X', 'Z'}"]),
        (M_BIAS, BACKDOOR_SET.format("{}", "X", "Y"), ["set()"], ["{'Z'}", "{'X'}"]),
        (DIAMOND, BACKDOOR_SET.format("{}", "B", "D"), ["{'A'}", "{'C'}"], ["set()", "{'A', 'E'}"]),
        (FRONTDOOR, FRONTDOOR_SET.format("{}", "X", "Y"), ["{'M'}"], ["set()", "{'M', 'Y'}"]),
        (BOW, FRONTDOOR_SET.format("{}", "X", "Y"), [], ["{'M'}"]),
        (FRONTDOOR, "Can the causal effect of treatment {} on outcome Y be identified or not?", ["X"], []),
        (BOW, "Can the causal effect of treatment {} on outcome M be identified or not?", ["Y"], ["X"]),
    ],
)
def test_solver_follows_definitions(premise, question, positives, negatives):
    examples = [Example(premise, question.format(text)) for text in (*positives, *negatives)]
    assert all(detect_task(example) is TASK for example in examples)
    assert propter.load("solver").predict(examples) == [1] * len(positives) + [0] * len(negatives)


@pytest.mark.parametrize(
    ("premise", "question", "message"),
    [
        (DIAMOND, "Is it a polytree?", "not one of CLEAR's yes/no questions"),
        (DIAMOND, "Is A a node of this graph? Is B?", "not one of CLEAR's yes/no questions"),
        (DIAMOND + " B is latent.", "Is it a C-tree?", "'D->E. B is latent' is not two of the listed nodes"),
        (describe("AB", "A->C"), "Is it a C-tree?", "'A->C' is not two of the listed nodes"),
        (describe("AB", "A<->B"), "Is it a C-tree?", "joined by '->'"),
        ("A causes B.", "Is it a C-tree?", "cannot read 'A causes B.' as a graph"),
        (DIAMOND, "Are node A and node Q d-separated by nodeset set()?", "no variable 'Q'"),
        (DIAMOND, "Are node A and node D d-separated by nodeset {'A'}?", "outside the set"),
        (DIAMOND, "Can path A->D be blocked by nodeset set()?", "not a path of the graph"),
        (DIAMOND, BACKDOOR_SET.format("set()", "A", "A"), "both the treatment and the outcome"),
        (CYCLIC, "Are node A and node C d-separated by nodeset set()?", "no cycle"),
        (BOW, "Is {'M'} the markov blanket of node X?", "all directed"),
    ],
)
def test_solver_does_not_guess(premise, question, message):
    with pytest.raises(UnsupportedQuestionError, match=message):
        TASK.solve(Example(premise, question))


def test_ask_gives_proof():
    answer = propter.ask("Can path B->D<-C be blocked by nodeset {'A'}?", premise=DIAMOND)
    assert answer.proof == "Neither the collider D nor a descendant of it is in the set."
    assert (answer.answer, answer.variables) == (True, list("ABCDE"))


def test_audit_checks_questions_in_native_layout():
    rows = [
        Example(BOW, "Is it a C-tree?", False),
        Example(DIAMOND, "Is {'A'} the markov blanket of node B?", False),
        Example(DIAMOND, BACKDOOR_SET.format("{'A'}", "B", "D"), True),
    ]
    findings = propter.audit(rows, rows[:1])
    assert (findings.files[0].wrong_labels, findings.overlaps[0].rows) == ([0], 1)


def test_solver_agrees_with_published_labels(published):
    files = propter.audit(published.parent / "benchmarks" / "clear").files
    assert [sum(getattr(file, name) for file in files) for name in ("checked", "left_out")] == [376, 733]
    assert not any(file.wrong_labels for file in files)
