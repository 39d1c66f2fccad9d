import pytest

import propter
from propter import InputError
from propter.graphs.readers import read_graph


@pytest.fixture
def ask(write):
    return lambda question, body: propter.ask(
        question, graph=write("a.dot", f"digraph {{ {body} }}"), model="solver"
    )


def test_ask_prefers_labels_when_ids_also_match(ask):
    body = "a [label=b] b [label=a] a -> b"
    assert ask("Does b cause a?", body)
    assert not ask("Does a cause b?", body)


def test_ask_rejects_ids_when_an_id_is_another_nodes_label(ask):
    with pytest.raises(InputError, match="no variable '0'"):
        ask("Does 0 cause 1?", "0 [label=1] 1 [label=2] 0 -> 1")


def test_ask_rejects_mixture_of_label_and_id(ask):
    with pytest.raises(InputError, match="no variable 'b'"):
        ask("Does rain cause b?", "a [label=rain] b [label=mud] a -> b")


def test_ask_lists_ids_of_shared_label(ask):
    body = "a [label=age] b [label=age] a -> c"
    assert ask("Does a cause c?", body)
    with pytest.raises(InputError, match=r"2 nodes have the label 'age'\. Ask about 'a' or 'b'"):
        ask("Does age cause c?", body)


def test_read_graph_qualifies_id_that_is_another_nodes_label(write):
    graph = read_graph(write("a.dot", "digraph { 0 [label=1] 1 [label=x] 2 [label=x] 0 -> 1 -> 2 }"))
    assert graph.edges == [("1", "x (1)"), ("x (1)", "2")]


@pytest.mark.parametrize("query_names", [("rain", "mud"), ("1", "0")])
def test_read_graph_prefers_name_then_label_over_id(write, query_names):
    nodes = 'node [ id 0 label "1" name "rain" ] node [ id 1 label "0" name "mud" ]'
    path = write("a.gml", f"graph [ directed 1 {nodes} edge [ source 0 target 1 ] ]")
    assert read_graph(path, query_names).edges == [query_names]
