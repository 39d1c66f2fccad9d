import pickle

import pytest

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def gym():
    import reasoning_gym

    import propter.integrations.reasoning_gym  # noqa: F401

    return reasoning_gym


@pytest.mark.parametrize("certificates", [False, True])
def test_every_dataset_scores_its_own_answers(gym, certificates):
    names = [name for name in gym.factory.DATASETS if name.startswith("causal_")]
    assert len(names) == 15
    for name in names:
        dataset = gym.create_dataset(name, size=6, seed=1, certificates=certificates)
        assert list(pickle.loads(pickle.dumps(dataset))) == list(dataset)
        score = gym.get_score_answer_fn(name)
        for entry in dataset:
            assert entry["metadata"]["source_dataset"] == name
            assert score(entry["answer"], entry) == 1
            assert score(None, entry) == 0
            assert score("Yes", entry) + score("No", entry) == (not certificates)


def test_curriculum_raises_difficulty(gym):
    curriculum = gym.factory.create_curriculum("causal_backdoor")
    levels = []
    for _ in range(3):
        config = curriculum.generate_configuration({"seed": 0, "size": 40})
        levels.append(
            {entry["metadata"]["level"] for entry in gym.create_dataset("causal_backdoor", **vars(config))}
        )
        curriculum.increment_attr_level("difficulty")
    assert levels == [{1}, {1, 2}, {1, 2, 3}]


def test_composite_mixes_causal_and_other_tasks(gym):
    from reasoning_gym.composite import DatasetSpec

    specs = [
        DatasetSpec("causal_intervention", 1, {"style": "plausible"}),
        DatasetSpec("leg_counting", 1, {}),
    ]
    dataset = gym.create_dataset("composite", size=20, seed=0, datasets=specs)
    assert {entry["metadata"]["source_dataset"] for entry in dataset} == {
        "causal_intervention",
        "leg_counting",
    }
    assert all(dataset.score_answer(entry["answer"], entry) == 1 for entry in dataset)
