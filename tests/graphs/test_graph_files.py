from itertools import pairwise

import networkx as nx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import propter
from propter import InputError
from propter.graphs.readers import read_graph

EDGES = {("NA", "lung cancer"), ("007", "lung cancer"), ("lung cancer", "x")}
NODES = {"NA", "007", "lung cancer", "x", "alone"}
NETWORKX_GRAPH = nx.DiGraph(sorted(EDGES))
NETWORKX_GRAPH.add_node("alone")

FILES = {
    "a.dot": """/* made by hand */ strict digraph "G" { rankdir=LR; node [shape=box]
        subgraph cluster_0 { label="Causes"; alone } // note
        {NA 007} -> "lung cancer":n [color="#ff0000", label=<<b>a</b>>]; x -> "lung cancer" [dir=back] }""",
    "labeled.gv": 'digraph { 1 [label="lung\\ncancer"]; NA, 007 -> 1 -> x; alone; }',
    "arrowheads.dot": "digraph { NA -> alone [style=invis]; edge [dir=both, arrowtail=none];"
    ' {NA 007} -> "lung cancer" x -> "lung cancer" [arrowhead=none, arrowtail=normal] }',
    "kinds.csv": "source_id,kind,target_id\rNA,->,lung  cancer\rlung cancer,<-,007\rlung cancer,,x\ralone",
    "dagitty.txt": 'dag { bb="0,0,1,1"\nalone [pos="-1.5,2"]\nx [outcome]\nNA -> lung%20cancer <- 007\n'
    '"lung cancer" -> x }',
    "a.bif": "network n { }\n// note\n"
    + "".join(f'variable "{node}" {{ type discrete [ 2 ] {{ yes, no }}; }}\n' for node in sorted(NODES))
    + "".join(f"probability ( {root} ) {{ }}\n" for root in ["NA", "007", "alone"])
    + 'probability ( "lung cancer" | NA, 007 ) { }\nprobability (x "lung cancer") { table 0.5, 0.5; }',
    "a.gml": "\n".join(nx.generate_gml(NETWORKX_GRAPH)),
    "a.graphml": "\n".join(nx.generate_graphml(NETWORKX_GRAPH)),
    "plain.csv": "NA,lung cancer\r\n007,lung cancer\r\n\r\nlung cancer,x\r\nalone,\r\n",
    "titled.csv": "\ufeffMy graph\n;To;From;note\n1;lung cancer;NA;a\n2;lung cancer;007\n"
    ";;\n3;x;lung cancer\n4;;alone",
    "weighted.tsv": "NA\tlung cancer\t0.5\n007\tlung cancer\t1\nlung cancer\tx\t2\nalone",
    "words.txt": '# note\nNA "lung cancer"\n007   "lung cancer"\n"lung cancer" x\nalone\n',
    "arrows.txt": 'NA -> lung cancer <- 007 # why\n"lung cancer" → x;\nalone',
}


@pytest.mark.parametrize("name", FILES)
def test_read_graph_returns_same_graph_for_each_format(write, name):
    graph = read_graph(write(name, FILES[name]))
    assert (set(graph.edges), set(graph.nodes)) == (EDGES, NODES)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.dot", "digraph {\na -> b\nb -> ;\n}", "line 3: expected a name, not ';'"),
        ("a.dot", "digraph {\na -> b\n", "line 2: expected a name, not the end"),
        ("a.dot", "graph {\na -- b\n}", "line 2: the edge between 'a' and 'b' has no direction"),
        ("a.dot", "digraph { edge [dir=none]; a -> b }", "has no direction"),
        ("a.dot", "digraph " + "{" * 5_000, "at most 50 deep"),
        ("a.txt", "dag {\na -> b\nb -> a\nb -> c }", "line 3: the graph has a cycle"),
        ("a.txt", "a -> b\nb -- c", "line 2: the edge between 'b' and 'c' has no direction"),
        ("a.txt", "a -> b\nb ->", "line 2: expected one name on each side"),
        ("a.txt", "a b\nlung cancer death", "line 2: expected a cause and its effect"),
        ("a.csv", "\n", "is empty"),
        ("a.csv", "child,parents\nb,a", "line 1: .* looks like a header"),
        ("a.csv", "Source,Target,Type\na,b,Undirected", "line 2: .* has no direction"),
        ("a.txt", "a -> b\nb o-> c", "line 2: .* has no direction"),
        ("a.txt", "a -> b\nb -> c (0.5)", "line 2: expected one name"),
        ("a.dot", "digraph { a -> b [dir=both, arrowtail=odot] }", "has no direction"),
        ("a.txt", "dag {\ns [selected] }", "line 2: 's' is marked as selected"),
        ("a.txt", "mag { a -> b }", "expected 'digraph' or 'dag'"),
        ("a.bif", "variable a { }", "'a' has no 'probability' block"),
        (
            "a.bif",
            "variable a { }\n\nprobability ( a | b ) { }",
            "line 3: the variable 'b' has not been declared",
        ),
        ("a.bif", "variable a { }\nvariable b {", "line 2: expected a whole block"),
        ("a.gml", "graph [\nnode [ id 0 ]\nnode [ id 1 ? ] ]", "line 3"),
        ("a.gml", "\n".join(nx.generate_gml(nx.path_graph(2))), "has no direction"),
        ("a.graphml", "<graphml>\n<graph></graphml>", "line 2"),
    ],
    ids=lambda value: value[:20],
)
def test_read_graph_reports_line_of_invalid_input(write, name, text, message):
    with pytest.raises(InputError, match=message):
        read_graph(write(name, text))


STATEMENTS = st.lists(
    st.tuples(
        st.lists(
            st.sampled_from(["a", "b_2", "007", "lung cancer", "é", "x;y", "#1"]), min_size=2, unique=True
        ),
        st.booleans(),
        st.sampled_from(["\n", ";", " ;\r\n", " # a -> z\n", "\n\n\t"]),
    ),
    min_size=1,
    max_size=5,
)


@pytest.mark.parametrize(
    ("name", "template"), [("a.txt", "{}"), ("a.dagitty", "{}"), ("a.gv", "digraph {{{}}}")]
)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(STATEMENTS)
def test_read_graph_returns_exactly_the_generated_chains(write, name, template, statements):
    text, expected = "", set()
    for nodes, is_reversed, separator in statements:
        expected.update(pairwise(sorted(nodes)))  # edges in sorted order form no cycle
        spellings = [node if node.isalnum() else f'"{node}"' for node in sorted(nodes, reverse=is_reversed)]
        text += (" <- " if is_reversed else "->").join(spellings) + separator
    graph = read_graph(write(name, template.format(text)))
    assert sorted(graph.edges) == sorted(expected)
    assert set(graph.nodes) == {node for edge in expected for node in edge}


def test_ask_opens_trails_through_latent_nodes_and_never_adjusts_for_them(write):
    def ask(question, text):
        return propter.ask(question, graph=write("a.dagitty", f"dag {{ {text} }}"), model="solver")

    set_question = "What is a minimal backdoor set for the effect of x on y?"
    assert "x ← hidden(x, y) → y" in ask("Are x and y d-separated?", "x <-> y").proof
    assert not ask("Does x cause y?", "x <-> y")
    assert ask(set_question, "x <-> y x -> y").backdoor_set is None
    assert ask(set_question, "u [latent] x <- u -> z -> y <- x").backdoor_set == ["z"]
    assert not ask("Is {u} a backdoor set for the effect of x on y?", "u [latent] x <- u -> y")
    assert ask("Are x and y d-separated?", "x y")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.dot", 'digraph { u [observed="no"]; u -> x }'),
        ("a.dot", 'digraph { u [label="Unobserved Confounders"]; x [observed=yes]; u -> x }'),
        ("a.gml", 'graph [ directed 1 node [ id "u" observed "no" ] node [ id "x" ] ]'),
    ],
)
def test_read_graph_marks_dowhy_unobserved_nodes_latent(write, name, text):
    assert read_graph(write(name, text), ["u"]).latent == {"u"}


def test_generate_labels_agree_with_ask_on_graph_with_latent_nodes(write):
    path = write("a.dagitty", "dag { u [latent] x <- u -> z -> y <- x <-> w }")
    for example in propter.generate("backdoor", count=20, settings={"graph": str(path)}):
        assert propter.ask(example.hypothesis, graph=path, model="solver").answer == example.label


def test_ask_accepts_label_or_id(cli, write):
    path = write("a.gv", FILES["labeled.gv"])
    assert "NA → lung cancer" in cli("ask", "Does NA cause lung cancer?", "--graph", path).out
    [answer] = cli("ask", "Does NA cause 1?", "--graph", path, "--json").rows
    assert answer["answer"]
    assert answer["p_yes"] > 0.9


@pytest.mark.parametrize("task", ["transitivity", "dseparation", "relevance", "backdoor"])
def test_generate_quotes_multiword_names_from_file(write, task):
    examples = propter.generate(task, count=20, settings={"graph": str(write("a.csv", FILES["plain.csv"]))})
    assert propter.load("solver").predict(examples) == [example.label for example in examples]
    assert all('"lung cancer"' in example.premise for example in examples)
