"""The names that commands accept."""

from propter import models, recipes
from propter.data.download import DATASETS
from propter.data.synthetic import list_families, list_training_sets
from propter.tasks import list_tasks


def list_builtins() -> dict[str, dict[str, str]]:
    """Return each name with a one-line description, by section."""
    groups: dict[str, list[str]] = {}
    for name, family in list_families().items():
        groups.setdefault(family.group, []).append(name)
    return {
        "tasks": {task.name: task.summary for task in list_tasks()},
        "training sets": {name: generator.describe() for name, generator in list_training_sets().items()},
        "suites": {
            f"{name}-N": f"{family.summary}; N = {', '.join(map(str, family.sizes))}, or any other"
            for name, family in list_families().items()
        },
        "groups of suites": {group: ", ".join(names) for group, names in groups.items()},
        "data sets": {name: dataset.summary for name, dataset in DATASETS.items()},
        "recipes": recipes.read_descriptions(recipes.list_recipes()),
        "studies": recipes.read_descriptions(recipes.list_studies()),
        "example axioms": recipes.read_descriptions(recipes.list_axioms()),
        "models": dict.fromkeys(models.list_bundled_models(), "trained, and bundled in the package")
        | {
            "solver": "each task's exact algorithm",
            "hf:NAME": "a Hugging Face language model, by hub name or directory",
            "openai:NAME": "a language model behind any OpenAI-compatible server",
        },
    }
