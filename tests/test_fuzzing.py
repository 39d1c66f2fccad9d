"""Fuzzes each parser with mutations of a valid input. It may raise only InputError."""

import json
import random
import re
from contextlib import suppress
from pathlib import Path

import pytest

import propter
from propter import InputError, recipes
from propter.extraction.events import tokenize_sentences
from propter.extraction.readers.loader import read_procedure
from propter.extraction.statements import find_stated_dependencies
from propter.graphs.readers import read_graph
from propter.studies.grid import expand_grid, read_study
from propter.tasks.answer_extraction import extract_answer
from propter.tasks.axioms import axiom
from propter.training.recipe_loader import read_recipe
from propter.utils.option_parsing import parse_settings, parse_steps

MUTATION_COUNT = 250
FRAGMENTS = [
    *"\0\t\r\n \"'\\,;:.?|#>*-=_{}[]()<019\u00b2\u0130\u0663\u2028\ufeff",
    *(
        "",
        "->",
        "<->",
        "```",
        "null",
        "true",
        "[]",
        "{}",
        "-1",
        "1e999",
        "9" * 5000,
        "[" * 3000,
        "(a " * 2000,
        " " * 9000,
    ),
]


def read_dependencies(path):
    find_stated_dependencies(read_procedure(path.read_text(), path.suffix))


def read_schedule(path):
    propter.render(propter.plan(path, stated_only=True, workers=2), "html")


def format_json_line(**row):
    return json.dumps(row) + "\n"


STEPS_ROW = {"steps": ["Boil.", "Drain."], "label": 1}
SAMPLES = {
    "chain.jsonl": (
        propter.audit,
        format_json_line(
            premise='a causes "b c". "b c" causes d.', hypothesis="Does a cause d?", label="Yes"
        ),
    ),
    "set.json": (
        propter.audit,
        "["
        + format_json_line(premise="a causes b.", hypothesis="Are a and b d-separated given {c, d}?", label=0)
        + "]",
    ),
    "table.csv": (propter.audit, 'title\npremise,hypothesis,label\n"a causes b.",Does a cause b?,yes\n'),
    "corr.csv": (
        propter.audit,
        'input,label\n"Premise: A correlates with C. B correlates with C. A and B are independent given C. '
        'Hypothesis: A directly causes C.",0\n',
    ),
    "pair.jsonl": (
        propter.audit,
        format_json_line(**STEPS_ROW, destination_text="Boil.", origin_text="Drain.", earlier_index=0),
    ),
    "questions.csv": (
        propter.audit,
        "steps,step_pair_idx_asked_about,binary_question,label\n"
        "\"['Boil.' 'Drain.']\",[0 1],Must step 1 happen before step 2?,1",
    ),
    "peko.jsonl": (
        propter.audit,
        format_json_line(
            sent="rain made it wet", source={"idx": [0, 1]}, target=[3, 4], label=1, events=[[0, 1]]
        ),
    ),
    "a.dot": (
        read_graph,
        'digraph g { node [shape=box]; a [label="A b"]; a -> {b c} [dir=back]; subgraph s { c -> d } }',
    ),
    "a.dagitty": (read_graph, "dag { a [latent] a -> b <- c  b <-> d }"),
    "a.bif": (
        read_graph,
        "network n {}\nvariable a { type discrete [2] {x, y}; }\nvariable b {}\n"
        "probability (a) {}\nprobability (b | a) {}",
    ),
    "a.gml": (
        read_graph,
        'graph [ directed 1 node [ id 0 label "a" ] node [ id 1 ] edge [ source 0 target 1 ] ]',
    ),
    "edges.csv": (read_graph, 'from,to,kind\na,"b c",->\nd,a,bidirected\n'),
    "edges.txt": (read_graph, 'a -> b -> "c d" # one\ne <- a\n'),
    "steps.md": (
        read_dependencies,
        "# T\n## Tools\n- pan\n## Steps\n1. Boil.\n   ```\n   x\n   ```\n2. Drain (after steps 1-1).\n",
    ),
    "table.md": (
        read_dependencies,
        "> | # | Task | After |\n> |-|-|-|\n> | 1 | Boil | |\n> | 2 | Drain | 1 |\n",
    ),
    "tasks.csv": (read_dependencies, 'Plan\nid,task,blocks,notes\n1,Boil,"2-3",x\n2,Drain,,\n3,Serve,,\n'),
    "project.csv": (
        read_schedule,
        'id,task,duration (h),after\n1,Boil,1:30,\n2,Drain,2-3,"1SS+50%,1FF-1 day"\n',
    ),
    "times.md": (
        read_schedule,
        "1. Wash 3 x 5 min, then rest for 1 1/2 hours.\n2. Dry.\n   Duration: PT1H30M\n",
    ),
    "tasks.json": (
        read_dependencies,
        format_json_line(steps=[{"id": "a", "text": "A"}, {"text": "B", "needs": ["a"]}]),
    ),
    "recipe.html": (
        read_dependencies,
        '<script type="application/ld+json">{"@type": "Recipe", "step": "1. &lt;b>B. 2. C"};</script>',
    ),
    "page.html": (
        read_dependencies,
        '<body itemscope itemtype="HowTo"><h1 itemprop="name">T</h1><ol start="1"><li>A<pre>x</pre><li>B</ol>'
        '<table><tr><td colspan="2">a<tr><td>b</table>',
    ),
    "howto.json": (
        read_dependencies,
        format_json_line(
            name="T", step=[{"@type": "HowToStep", "text": "A", "position": 1}, {"text": "B", "position": 2}]
        ),
    ),
    "news.txt": (
        lambda path: tokenize_sentences(path.read_text()),
        "Flood\nThe [[rain]] fell. Mr. Li [[left home]].",
    ),
    "axiom.toml": (axiom.load_axiom, recipes.list_axioms()["regulation"].read_text()),
    "recipe.toml": (read_recipe, recipes.list_recipes()["decoder-small"].read_text()),
    "study.toml": (
        lambda path: expand_grid(read_study(path), Path(), "smoke", {}, {}),
        'seeds = [1]\n[[grids]]\nsettings = { recipe = "transitivity", nodes = [3, 4] }\n'
        "axes.size.a.width = 8",
    ),
    "set.txt": (lambda path: parse_settings([path.read_text()]), "nodes=[3, .5]"),
    "order.txt": (lambda path: parse_steps(path.read_text()), "1, 3,2"),
    "reply.txt": (
        lambda path: extract_answer(path.read_text()),
        "<think>No.</think> **Answer:** Yes, it does.",
    ),
}


def mutate_text(text, rng):
    words = re.findall(r"\w+|\W", text)
    for _ in range(rng.randint(1, 3)):
        index = rng.randrange(len(words) + 1)
        words[index : index + rng.choice([0, 1, 1, 3])] = [
            rng.choice(rng.choice([FRAGMENTS, FRAGMENTS, words]))
        ]
    return "".join(words)


@pytest.mark.parametrize("name", SAMPLES)
def test_parser_raises_only_input_error_on_mutated_input(name, write):
    parse, text = SAMPLES[name]
    parse(write(name, text))
    rng, error_count = random.Random(name), MUTATION_COUNT
    for _ in range(MUTATION_COUNT):
        with suppress(InputError):
            parse(write(name, mutate_text(text, rng)))
            error_count -= 1
    assert error_count or name == "reply.txt"
