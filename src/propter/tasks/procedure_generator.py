"""Synthetic procedures. The text is rendered from a random DAG, so the dependencies are known."""

from propter.graphs import Edge, Graph
from propter.utils.rng import SeededRandom

_ITEMS = (
    "apples barley batter beans bracket broth buffer cable canvas carrots cheese clay cream culture dough "
    "fabric filling frame gasket glaze hinge icing leeks lentils lid mortar noodles onions paint panel "
    "pastry plaster potatoes primer reagent resin rice sample sauce shelf solvent syrup tiles valve wax"
)
_ACTIONS = (
    "brush chill chop clean cool cover crush cut drain dry filter grind heat inspect label measure polish "
    "press rinse roll season shake simmer soak spread stir trim warm wash weigh wrap"
)
_MANNERS = ["", "", " gently", " well", " for 5 minutes", " for an hour", " until ready"]
# After a join, the result keeps the second name.
_JOINS = [
    "Add the {} to the {}.",
    "Work the {} into the {}.",
    "Put the {} on the {}.",
    "Fix the {} to the {}.",
]
_MAX_ITEMS_IN_PROGRESS = 4


def generate_procedure(length: int, rng: SeededRandom) -> tuple[list[str], Graph]:
    """Return `length` steps and the graph of their direct dependencies, with `str(index)` as nodes."""
    last_steps: dict[str, int] = {}  # the latest step of each item in progress
    unused: list[str] = []
    steps: list[str] = []
    edges: list[Edge] = []
    for index in range(length):
        action, manner = rng.choice(_ACTIONS.split()), rng.choice(_MANNERS)
        items = rng.shuffled(last_steps)
        unused = unused or rng.shuffled(item for item in _ITEMS.split() if item not in items)
        if not items or (len(items) < _MAX_ITEMS_IN_PROGRESS and rng.bernoulli(0.3)):
            inputs, result = [], unused.pop()
            prefix = rng.choice(["", "Meanwhile, ", "Separately, "])
            text = f"{prefix if index else ''}{action} the {result}."
        elif len(items) > 1 and rng.bernoulli(0.4):
            inputs, result = items[:2], items[1]
            text = rng.choice(_JOINS).format(*inputs)
        elif rng.bernoulli(0.5):
            result = max(items, key=last_steps.__getitem__)
            inputs, text = [result], f"{rng.choice(['', 'Then '])}{action}{manner}."
        else:
            inputs, result = items[:1], items[0]
            text = f"{action} the {result}{manner}."
        edges += [(str(last_steps.pop(item)), str(index)) for item in inputs]
        last_steps[result] = index
        steps.append(text.capitalize())
    return steps, Graph(edges)
