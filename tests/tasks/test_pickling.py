"""Studies send task objects to their worker processes with cloudpickle."""

import pickle
from dataclasses import dataclass

import cloudpickle
import pytest

from propter import Example
from propter.tasks import list_tasks
from propter.tasks.axioms.axiom import load_axiom
from propter.tasks.base import FormalTask, SizedGenerator, Solution, SuiteFamily, TextTask
from propter.tasks.grammar import Grammar, Template
from propter.tasks.graph_task import CAUSES, GraphTask
from propter.utils.rng import SeededRandom


def generate_and_solve(task):
    generators = list(task.training_sets.values())
    if isinstance(task, FormalTask):
        generators += [family.generator(family.sizes[0]) for family in task.families.values()]
    examples = [next(generator.iter_examples("test", SeededRandom(0))) for generator in generators]
    if isinstance(task, FormalTask):
        return examples, list(map(task.solve, examples))
    return examples, list(map(task.read if isinstance(task, TextTask) else task.format_question, examples))


def build_custom_task():
    """Local definitions are pickled by value, like those in a user's script."""
    question = Template("Is {X} a parent of {Y}?")

    @dataclass(frozen=True)
    class ParentGenerator(SizedGenerator):
        def describe(self):
            return "questions about one edge"

        def iter_examples(self, split, rng):
            for _ in range(self.count):
                edge = self.sample_names(split, rng)[:2]
                yield Example(CAUSES.write(*edge), question.write(*edge), True)

    return GraphTask(
        name="parent",
        summary="Is X a parent of Y?",
        grammar=Grammar([CAUSES], [question]),
        answer=lambda graph, query: Solution(query.template is question and query.names in graph.edges, ""),
        training_sets={"parent": ParentGenerator()},
        families={
            "parent": SuiteFamily("edges", "custom", [5], lambda size: ParentGenerator(nodes=(size, size)))
        },
    )


@pytest.mark.parametrize(
    "task", [*list_tasks(), load_axiom("regulation"), build_custom_task()], ids=lambda task: task.name
)
def test_task_round_trips_through_cloudpickle(task):
    expected = generate_and_solve(task)  # also fills the caches
    assert generate_and_solve(pickle.loads(cloudpickle.dumps(task))) == expected
