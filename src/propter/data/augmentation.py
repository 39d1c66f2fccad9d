"""Augmentation of plans with other valid orders and interleavings, which add no positional shortcut."""

from collections.abc import Iterator, Sequence
from itertools import chain, cycle, islice

from propter.errors import InputError, error_context
from propter.example import Example, group_by_premise
from propter.tasks import plans
from propter.tasks.plan_graph import PlanGraph, StepPair
from propter.utils.rng import SeededRandom


def augment_plans(
    examples: Sequence[Example], reorderings: float, interleavings: float, rng: SeededRandom
) -> list[Example]:
    """Return `examples`, and up to `reorderings` + `interleavings` new plans per plan, without duplicates."""
    groups, graphs = group_by_premise(examples), []
    for group in groups:
        with error_context(group[0].location):
            graphs.append(PlanGraph.from_examples(group))
    if interleavings and len(graphs) < 2:
        raise InputError("'interleavings' needs at least 2 training plans, and there is 1.")

    def iter_indices(copies_per_graph: float) -> Iterator[int]:
        return islice(cycle(rng.shuffled(range(len(graphs)))), round(copies_per_graph * len(graphs)))

    new_graphs = [(index, _shuffle_steps(graphs[index], rng)) for index in iter_indices(reorderings)]
    for index in iter_indices(interleavings):
        first, second = graphs[index], graphs[(index + rng.randint(1, len(graphs) - 1)) % len(graphs)]
        if set(first.steps).isdisjoint(second.steps):  # a shared step would make the labels ambiguous
            new_graphs.append((index, _interleave_prefixes([first, second], rng)))

    augmented, premises = list(examples), {plans.format_plan(graph.steps) for graph in graphs}
    for index, graph in new_graphs:
        if (premise := plans.format_plan(graph.steps)) not in premises:
            premises.add(premise)
            for example in graph.iter_examples({}):
                example.location = f"{groups[index][0].location} (augmented)"
                augmented.append(example)
    return augmented


def _shuffle_steps(graph: PlanGraph, rng: SeededRandom) -> PlanGraph:
    """Return `graph` in the postorder of a randomized depth-first search through prerequisites.

    Picking a random ready step instead would move the independent steps to the start, a positional shortcut.
    """
    prerequisites: list[list[int]] = [[] for _ in graph.steps]
    for source, target in graph.edges:
        prerequisites[target].append(source)
    order: dict[int, None] = {}  # an ordered set

    def visit_steps(steps: Sequence[int]) -> None:
        for step in rng.shuffled(steps):
            if step not in order:
                visit_steps(prerequisites[step])
                order[step] = None

    visit_steps(range(len(graph.steps)))
    return graph.reorder_steps(list(order))


def _interleave_prefixes(graphs: Sequence[PlanGraph], rng: SeededRandom) -> PlanGraph:
    """Return a uniformly random merge of the first half of each sorted graph.

    A merge of whole graphs would be twice as long, and its length would reveal that most pairs are negative.
    """
    steps, edges, queues = list[str](), list[StepPair](), list[Iterator[int]]()
    for graph in graphs:
        offset, length = len(steps), (len(graph.steps) + 1) // 2
        steps += graph.steps[:length]
        edges += [(source + offset, target + offset) for source, target in graph.edges if target < length]
        queues += [iter(range(offset, offset + length))] * length  # one iterator, once for each of its steps
    return PlanGraph(steps, edges).reorder_steps([next(queue) for queue in rng.shuffled(queues)])


def sample_pairs(examples: Sequence[Example], max_count: int, rng: SeededRandom) -> list[Example]:
    """Return at most `max_count` random examples of each premise."""
    return list(chain.from_iterable(rng.sample(group, max_count) for group in group_by_premise(examples)))
