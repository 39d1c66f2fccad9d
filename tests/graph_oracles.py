"""The definitions of the graphical criteria, by enumeration on networkx graphs."""

import random
from itertools import chain, combinations

import networkx as nx


def iter_subsets(nodes):
    return chain.from_iterable(combinations(sorted(nodes), size) for size in range(len(nodes) + 1))


def sample_latent_dag(seed):
    """Return a DAG, its latent nodes, and its observed nodes in topological order."""
    rng = random.Random(seed)
    nodes = list("abcdefg")[: rng.randint(4, 7)]
    latent = set(rng.sample(nodes, rng.randint(0, len(nodes) - 4)))
    density = rng.uniform(0.25, 0.55)
    dag = nx.DiGraph(pair for pair in combinations(nodes, 2) if rng.random() < density)
    dag.add_nodes_from(nodes)
    observed = [node for node in nodes if node not in latent]
    for left, right in rng.sample(list(combinations(observed, 2)), rng.randint(0, 4)):
        dag.add_edges_from([(left + right, left), (left + right, right)])
        latent.add(left + right)
    return dag, latent, observed


def list_trails(dag, source, target):
    return list(nx.all_simple_paths(dag.to_undirected(as_view=True), source, target))


def is_active(dag, trail, given):
    """Pearl's definition, node by node."""
    for before, node, after in zip(trail, trail[1:], trail[2:], strict=False):
        is_collider = dag.has_edge(before, node) and dag.has_edge(after, node)
        if is_collider and {node, *nx.descendants(dag, node)}.isdisjoint(given):
            return False
        if not is_collider and node in given:
            return False
    return True


def is_frontdoor_set(dag, latent, x, y, members):
    def has_open_backdoor(source, target, given):
        return any(
            dag.has_edge(trail[1], source)
            and set(members).isdisjoint(trail[1:-1])
            and is_active(dag, trail, given)
            for trail in list_trails(dag, source, target)
        )

    return (
        latent.isdisjoint(members)
        and all(set(path) & set(members) for path in nx.all_simple_paths(dag, x, y))
        and not any(has_open_backdoor(x, node, []) or has_open_backdoor(node, y, [x]) for node in members)
    )


def is_instrument(dag, latent, z, x, y, given):
    """Pearl's form of the definition, which removes the edges into `x`."""
    return (
        {z, *given}.isdisjoint(latent | nx.descendants(dag, x))
        and not nx.is_d_separator(dag, z, x, set(given))
        and nx.is_d_separator(nx.restricted_view(dag, [], list(dag.in_edges(x))), z, y, set(given))
    )


def project_latents(dag, latent):
    """Return the directed and the bidirected edges among the observed nodes, as two graphs."""
    directed, bidirected = nx.DiGraph(), nx.Graph()
    for graph in (directed, bidirected):
        graph.add_nodes_from(set(dag) - latent)
    for node in dag:
        reached = (
            nx.descendants(dag.edge_subgraph(dag.out_edges([node, *latent])), node) if dag[node] else set()
        )
        if node in latent:
            bidirected.add_edges_from(combinations(reached - latent, 2))
        else:
            directed.add_edges_from((node, end) for end in reached - latent)
    return directed, bidirected


def is_hedge(directed, bidirected, causes, effects, outer, inner):
    def reaches(nodes, targets, scope):
        subgraph = directed.subgraph(scope)
        return set(nodes) <= set(targets).union(*(nx.ancestors(subgraph, node) for node in targets))

    return (
        set() < set(inner) <= set(outer) - set(causes)
        and not set(outer).isdisjoint(causes)
        and all(nx.is_connected(bidirected.subgraph(nodes)) for nodes in (inner, outer))
        and reaches(outer, inner, outer)
        and reaches(inner, effects, set(directed) - set(causes))
    )


def is_identifiable(dag, latent, causes, effects):
    """An effect is identifiable exactly when it has no hedge (Shpitser and Pearl, 2006)."""
    directed, bidirected = project_latents(dag, latent)
    return not any(
        is_hedge(directed, bidirected, causes, effects, outer, inner)
        for component in nx.connected_components(bidirected)
        for outer in iter_subsets(component)
        for inner in iter_subsets(set(outer) - set(causes))
    )


def list_separations(dag):
    return [
        (pair, given)
        for pair in combinations(sorted(dag), 2)
        for given in iter_subsets(set(dag) - set(pair))
        if nx.is_d_separator(dag, *pair, set(given))
    ]
