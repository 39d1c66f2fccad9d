"""The ways in which the negatives of the four original graph tasks fail."""

import pytest

import propter
from propter.tasks import get_formal_task
from propter.tasks.curriculum.graph_problems import GENERATORS


@pytest.mark.parametrize(
    ("task_name", "data", "count", "absent"),
    [
        ("transitivity", "transitivity", 200, {"disconnected"}),  # a training chain is connected
        ("transitivity", "flipped-7", 200, set()),
        ("relevance", "relevance", 200, set()),
        ("relevance", "relevance-12", 200, set()),
        ("dseparation", "dseparation", 2_000, set()),
        ("dseparation", "dseparation-12", 400, set()),
        ("backdoor", "backdoor", 2_000, {"latent member"}),  # these graphs have no latent node
        ("backdoor", "backdoor-12", 400, {"latent member"}),
    ],
)
def test_negatives_have_each_failure(task_name, data, count, absent):
    generator = GENERATORS[task_name][0]()
    negatives = [example for example in propter.generate(data, count=count) if not example.label]
    task = get_formal_task(negatives[0])
    failures = {generator.diagnose_query(*task.read(example)).failure for example in negatives}
    assert failures == generator.failures.keys() - absent
