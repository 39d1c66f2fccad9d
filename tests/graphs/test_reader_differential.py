"""The readers against networkx's writers, on seeded random DAGs."""

import csv
import json
import random
from itertools import combinations, permutations
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from propter.graphs.readers import read_graph

WORDS = ["age", "smoking", "tar", "cancer", "BMI", "x_1", "PM2.5", "il-6", "007", "Größe", "graph", "node"]
PHRASES = ["lung cancer", "R&D", "age > 65", "Crohn's disease", "dose (mg)", "a/b", "50%", "年齢", 'the "x"']
NAME_POOLS = {"integers": range(12), "words": WORDS, "phrases": PHRASES + WORDS[:3]}


def generate_dag(seed, pool):
    """Its node order is random, so that integer ids and labels disagree. Some weights are 0."""
    rng = random.Random(f"{seed} {pool}")
    nodes = rng.sample(list(NAME_POOLS[pool]), rng.randint(3, 9))
    graph = nx.DiGraph()
    graph.add_nodes_from(rng.sample(nodes, len(nodes)))
    for parent, child in combinations(nodes, 2):
        if parent == nodes[0] or rng.random() < 0.3:
            graph.add_edge(parent, child, weight=rng.choice([0.0, 1.0, 2.0, -0.25, 1e-9]))
    return graph


def write_rows(path, rows, **dialect):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)


def write_matrix(graph, path, *, has_index=True):
    """As `to_pandas_adjacency(graph).to_csv(path, index=has_index)` does."""
    rows = [[node, *row] for node, row in zip(graph, nx.to_numpy_array(graph).tolist(), strict=True)]
    write_rows(path, [row[not has_index :] for row in [["", *graph], *rows]])


def write_edge_table(graph, path, *, has_index=True, **dialect):
    """As `to_pandas_edgelist(graph).to_csv(path, index=has_index)` does."""
    rows = [[index, *edge] for index, edge in enumerate(graph.edges(data="weight"))]
    write_rows(path, [row[not has_index :] for row in [["", "source", "target", "weight"], *rows]], **dialect)


def write_numpy_weights(graph, path):
    graph = graph.copy()
    for *_, data in graph.edges(data=True):
        data.update(weight=np.float64(data["weight"]), note="a, b")
    nx.write_edgelist(graph, path)


def write_node_link(graph, path):
    Path(path).write_text(json.dumps(nx.node_link_data(graph, edges="links")))


WEIGHTED_WRITERS = {
    "a.gml": nx.write_gml,
    "a.gml.gz": nx.write_gml,
    "a.graphml": nx.write_graphml_xml,
    "graphml.xml": nx.write_graphml_xml,
    "a.gexf": nx.write_gexf,
    "a.json": write_node_link,
    "matrix.csv": write_matrix,
    "unindexed_matrix.csv": lambda graph, path: write_matrix(graph, path, has_index=False),
    "edges.csv": write_edge_table,
    "edges.tsv": lambda graph, path: write_edge_table(graph, path, has_index=False, delimiter="\t"),
    "quoted.csv": lambda graph, path: write_edge_table(graph, path, delimiter=";", quoting=csv.QUOTE_ALL),
}
UNQUOTED_WRITERS = {
    "data.txt": nx.write_edgelist,
    "data.csv": lambda graph, path: nx.write_edgelist(graph, path, delimiter=","),
    "numpy.edgelist": write_numpy_weights,
    "weighted.txt.gz": nx.write_weighted_edgelist,
}
UNWEIGHTED_WRITERS = {
    "pairs.txt": lambda graph, path: nx.write_edgelist(graph, path, data=False),
    "a.adjlist": nx.write_adjlist,
    "adjlist.txt": nx.write_adjlist,
}
WRITERS = WEIGHTED_WRITERS | UNQUOTED_WRITERS | UNWEIGHTED_WRITERS


@pytest.mark.parametrize(
    ("name", "pool"),
    [
        (name, pool)
        for name in WRITERS
        for pool in NAME_POOLS
        if name in WEIGHTED_WRITERS or pool != "phrases"
    ],
)
def test_read_graph_matches_networkx_writer(name, pool):
    for seed in range(25):
        expected = generate_dag(seed, pool)
        WRITERS[name](expected, name)
        graph = read_graph(Path(name))
        assert set(graph.nodes) == set(map(str, expected)), seed
        assert sorted(graph.edges) == sorted(
            (str(parent), str(child))
            for parent, child, weight in expected.edges(data="weight")
            if weight or name in UNWEIGHTED_WRITERS
        ), seed


@pytest.mark.parametrize("seed", range(10))
def test_read_graph_resolves_integer_query_names_as_gml_labels(seed):
    expected = nx.DiGraph(generate_dag(seed, "integers").edges)
    nx.write_gml(expected, "a.gml")
    for pair in permutations(expected, 2):
        source, target = map(str, pair)
        graph = read_graph(Path("a.gml"), [source, target])
        assert bool(graph.find_directed_path(source, target)) == nx.has_path(expected, *pair)
