"""Markdown and plain text."""

import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

from propter import InputError
from propter.extraction.readers.loader import read_procedure

STEPS = ["Boil the water.", "Grate the cheese.", "Cook the pasta in the water."]
A, B, C = STEPS
NUMBERED = f"1. {A}\n2. {B}\n3. {C}\n"


@pytest.mark.parametrize(
    "text",
    [
        NUMBERED,
        f"1) {A}\r\n\r\n1) {B}\r\n\r\n1) {C}\r\n",
        f"1.{A}\n2.{B}\n3.{C}",
        f"1\t{A}\n2.\xa0{B}\n\u200b3\\. {C}",
        f"\x1b[1;32m1. {A}\x1b[0m\n2. {B}\n3. {C}",
        f"(1) {A}\n**2.** {B}\n**3. {C}**",
        f"1. {A} 2. {B} 3. {C}",
        f"1. {A}2. {B}\n3. {C}",
        f"Do this: 1) {A} 2) {B} 3) {C}",
        f"  9. {A}\n 10. {B}\n 11. {C}",
        f"Steps:\n\n    1. {A}\n    2. {B}\n    3. {C}",
        f"\t1. {A}\n\t2. {B}\n\t3. {C}",
        f"---\ntitle: Pasta\n---\n- [ ] {A}\n- [x] {B}\n- [ ] {C}",
        f"- [ ] 1. {A}\n- **Step 2:** {B}\n- 3. {C}",
        f"1. Step 1: {A}\n2. Step 2: {B}\n3. Step 3: {C}",
        f"Step 1: {A}\nSTEP 2 - {B}\n**Step 3:** {C}",
        f"Step One: {A}\n**Step two:** {B}\nSTEP THREE - {C}",
        f"## Step 1\n\n{A}\n\n## Step 2\n\n{B}\n\n## Step 3\n\n{C}",
        f"## 1. {A}\n## 2. {B}\n## Finally\n1. {C}",
        f"\u2022 {A}\n\u2022 {B}\n\u2022 {C}",
        f"I. {A}\nII. {B}\nIII. {C}",
        f"{A}\n{B}\n{C}",
        f"{A}\n---\n{B}\n{C}\n===",
        f"Pasta\n\n{A}\n\n{B}\n\n{C}",
        f"{A} {B} {C}",
        "Boil the water. Grate the\ncheese. Cook the pasta in\nthe water.",
        f"{A}\n{B}\nCook the pasta in\nthe water.",
        f"1. Boil the\n   water.\n2. {B}\n3. Cook the pasta\nin the water.",
        f"Ann wrote:\n\n> 1. {A}\n> 2. {B}\n>\n> 3. {C}",
        f"> {A}\n> {B}\n> {C}",
        f"- Dinner:\n  1. {A}\n  2. {B}\n  3. {C}",
        f"# Pasta\n## {A}\n## {B}\n## {C}",
        f"<details>\n<summary>Pasta</summary>\n{NUMBERED}</details>",
        f"# Pasta\n\n<ol>\n  <li>{A}</li>\n  <li>{B}</li>\n  <li>{C}</li>\n</ol>",
    ],
)
def test_read_procedure_accepts_each_list_style(text):
    assert read_procedure(text).texts == STEPS


@pytest.mark.parametrize(
    "text",
    [
        f"# Pasta\n\nQuick and good.\n\n## Ingredients\n- pasta\n- cheese\n\n## Method\n- {A}\n- {B}\n- {C}",
        f"# Pasta\n## Ingredients\n### Sauce\n1. pasta\n2. cheese\n## Do\n{NUMBERED}## Notes\n1. Eat.",
        f"Pasta\n\nINGREDIENTS:\n- pasta\n- cheese\n\n{NUMBERED}",
        f"Pasta\nIngredients\n200 g pasta\n50 g cheese\n\nDirections\n{A}\n{B}\n{C}",
        f"Pasta\n=====\n\n**You will need:**\n* pasta\n* cheese\n\n{A} {B} {C}",
        f"Pasta\n\n- pasta\n- cheese\n\n{NUMBERED}",
        f"## First\n1. {A}\n2. {B}\n## Then\n1. {C}",
        f"1. {A}\n2. {B}\n\nNotes:\nUse a big pan.\n\n3. {C}",
        f"## Before\n- {A}\n## Then\n1. {B}\n2. {C}",
        f"# Rollback\n\n{NUMBERED}",
        f"## Cook\n{NUMBERED}## Rollback plan\nStep 1: Empty the pan.\nStep 2: Wash it.",
        f"What you'll need:\n1. Pan\n2. Grater\n\nWhat to do:\n{NUMBERED}",
        f"Ingredients\n2 eggs\n1 cup milk\n\n{A}\n\n{B}\n\n{C}",
        f"Pasta\n\n- 200 g pasta\n- 50 g cheese\n- salt\n\n{A} {B} {C}",
        f"Pasta\nPrep Time: 15 mins\nDirections\n1\n{A}\n2\n{B}\n3\n{C}\nNutrition Facts\nCalories 231",
        f"1. Purpose\nTo eat.\n2. Materials\nA pan.\n3. Procedure\n{A}\n{B}\n{C}\n4. References\nA book.",
        f"## 1. Scope\nDinner.\n## 2. Procedure\n2.1 {A}\n2.2 {B}\n2.3 {C}\n## 3. References\nA book.",
        f"1. Scope\nDinner.\n\n2. Procedure\n{NUMBERED}\n3. References\nA book.",
        f"1. {A}\n<!--\n2. Wait.\n-->\n2. {B}\n3. {C}\n\n[pasta]: pasta.html",
        f"# Alert\n## Effects\n- Guests wait.\n- The sauce cools.\n## Fix\n{NUMBERED}",
        f"## Fix\n{NUMBERED}## After dinner\nThese may remain:\n- Sauce\n- Cheese",
        f"{NUMBERED}\nThat is all.\n\n- Serves four\n- Keeps a day",
        f"# Pasta\n1. [Cook](#cook)\n2. [Eat](#eat)\n## Cook\n{NUMBERED}",
        f"# Pasta\n## Prerequisites\nGet these.\n\n1. Pan\n2. Grater\n## Cook\n{NUMBERED}",
        f"# Cold dinner\nThe guests wait. Nothing is ready.\n## Troubleshooting\n{NUMBERED}",
        f"## Cook\n{NUMBERED}## Example\n> 1. Burn it.\n> 2. Start again.",
        f"{NUMBERED}\n| Option | Description |\n|-|-|\n| Salt | Optional |",
        f"# Pasta\nGood.\n## Pan\n{A}\n\n![Pan](pan.png)\n## Bowl\n{B}\n\n{C}\n\nNext: [Sauce](s.md)",
    ],
)
def test_read_procedure_skips_non_step_content(text):
    assert read_procedure(text).texts == STEPS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1. Run:\n```\n# all\n2. make\n```\n2. Go.", ["Run:\n```\n# all\n2. make\n```", "Go."]),
        ("1. Run:\n   ```\nmake\n```\n2. Go.", ["Run:\n```\nmake\n```", "Go."]),
        ("1. Run:\n   ```\n   make\n2. Go.", ["Run:\n```\nmake", "Go."]),
        ("1. ~~~\n   make\n   ~~~\n2. Go.", ["~~~\nmake\n~~~", "Go."]),
        ("1. Run:\n````\n```\n2. x\n```\n````\n2. Go.", ["Run:\n````\n```\n2. x\n```\n````", "Go."]),
        ("1. Run:\n\n       # all\n       make\n\n2. Go.", ["Run:\n# all\nmake", "Go."]),
        ("1. Run.\n\nIt is slow.\n2. Go.\n\nIt is fast.", ["Run.\nIt is slow.", "Go.\nIt is fast."]),
        ("Run:\n```\nmake\n```\nGo.", ["Run:\n```\nmake\n```", "Go."]),
        ("1. Mix:\n   - eggs\n   - milk\n2. Go.", ["Mix:\n- eggs\n- milk", "Go."]),
        ("1. Mix:\n  1. eggs\n  2. milk\n2. Go.", ["Mix:\n1. eggs\n2. milk", "Go."]),
        ("1. Go.\n2. Mix:\n\n- eggs\n- milk", ["Go.", "Mix:\n- eggs\n- milk"]),
        ("- Mix:\n  1. eggs\n  2. milk\n- Go.", ["Mix:\n1. eggs\n2. milk", "Go."]),
        ("1. ### Mix\n   Use a fork.\n2. Go.", ["Mix\nUse a fork.", "Go."]),
        ("## 1. Mix\n### Notes\n1. Stir.\n## 2. Go", ["Mix\nNotes\n1. Stir.", "Go"]),
        ("1. Bake at\n350. Cool.\n2. Go.", ["Bake at 350. Cool.", "Go."]),
        ("1. Set the dial to 2. Wait.\n2. Go.", ["Set the dial to 2. Wait.", "Go."]),
        ("Add approx. 2.5 g, e.g. Tris. Call Dr. Lee.", ["Add approx. 2.5 g, e.g. Tris.", "Call Dr. Lee."]),
        ("## Stop\n```\na\n```\n## Start\n```\nb\n```", ["Stop\n```\na\n```", "Start\n```\nb\n```"]),
        ("## A\nStop:\n```\na\n```\nThis is slow.\n## B\nStart.", ["Stop:\n```\na\n```", "Start."]),
        ("## A\nThe app has:\n- x\n- y\n## B\nStop:\n```\na\n```\nStart.", ["Stop:\n```\na\n```", "Start."]),
        (
            "1. Introduction\nHi.\n2. Instructions\nTell.\n3. Go",
            ["Introduction Hi.", "Instructions Tell.", "Go"],
        ),
        ("wait, then\ntask, next\nstop, go", ["wait, then", "task, next", "stop, go"]),
        ("boil water\nadd pasta", ["boil water", "add pasta"]),
        ("Boil water\n\nAdd pasta", ["Boil water", "Add pasta"]),
    ],
)
def test_read_procedure_keeps_nested_content_in_its_step(text, expected):
    assert read_procedure(text).texts == expected


NAMES = ["Preparation", "Rollback (if needed)", "Notes", "Introduction", "Procedure", "Tools", "Deploy"]


@given(
    st.lists(st.sampled_from(NAMES), min_size=2, max_size=6),
    st.sampled_from(["{}. {}\n", "{}) {}\n\n", "## {}. {}\n", "Step {}: {}\n", "**{}. {}**\n"]),
)
def test_numbered_item_is_a_step_whatever_its_name(names, template):
    text = "".join(template.format(number, name) for number, name in enumerate(names, start=1))
    assert read_procedure(text).texts == names


FRAGMENTS = [
    *("1. {}", "2) {}", "- {}", "  - {}", "    {}", "# {}", "## {}", "Step 2: {}", "> {}", "{}.", "{}", ""),
    *(
        "```\n{}\n```",
        "<!-- {} -->",
        "<p>{}</p>",
        "[{}]: url",
        "| {} | a |\n|-|-|",
        "---",
        "## Notes",
        "Method",
    ),
]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12), st.sampled_from(["1.", "-", ""]))
def test_every_line_is_read_or_reported(fragments, marker):
    lines = [f"{marker} Boil.", f"{marker} Drain.", "", *fragments]
    words = [f"Word{chr(97 + index)}" for index in range(len(lines))]
    text = "\n".join(line.format(word) for line, word in zip(lines, words, strict=True))
    try:
        procedure = read_procedure(text)
    except InputError:
        reject()
    output = " ".join([procedure.title, *procedure.texts, *procedure.skipped_lines])
    assert all(output.count(word) == text.count(word) for word in words)


def test_skipped_lines_include_headings_and_comments():
    procedure = read_procedure("# Tea\nGood.\n<!-- draft -->\n## Tools\n- cup\n## Steps\n1. Boil.\n2. Pour.")
    assert (procedure.title, procedure.skipped_lines) == ("Tea", ["Good.", "draft", "Tools", "cup"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("## Effects\n- Slow\n- Costly\n## Fix\n1. Restart.", "only one step"),
        ("# Pasta\n## Ingredients\n- pasta\n- cheese", "outside the section 'Ingredients'"),
        ("1. Go.\n2. Run:\n```\nmake\n3. Stop.", "fence on line 3 is not closed"),
        ("1. Go.\n2. Stop.\n" + "> " * 50 + "Wait.", "line 3 is nested too deeply"),
    ],
)
def test_read_procedure_names_the_cause_of_a_refusal(text, message):
    with pytest.raises(InputError, match=message):
        read_procedure(text)
