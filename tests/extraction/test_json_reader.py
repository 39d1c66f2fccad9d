"""Plain JSON and schema.org JSON-LD."""

import json

import pytest

from propter import InputError
from propter.extraction.readers.loader import read_procedure

STEPS = ["Boil the water.", "Grate the cheese.", "Cook the pasta."]
A, B, C = STEPS
HOW_TO = [{"@type": "HowToStep", "name": "Step", "text": step} for step in STEPS]
RECIPE = {"@type": "Recipe", "name": "Pasta", "recipeIngredient": ["pasta"], "recipeInstructions": HOW_TO}


def create_node(node_type, **properties):
    return {"@type": node_type, **properties}


def read_document(document):
    return read_procedure(json.dumps(document))


@pytest.mark.parametrize(
    "document",
    [
        STEPS,
        {"Steps": STEPS},
        {"data": {"tasks": [{"title": step} for step in STEPS]}},
        {"steps": f"1. {A}\n2. {B}\n3. {C}"},
        {"steps": {"1": A, "2": B, "3": C}},
        {"steps": [{"name": "Prepare", "steps": [A, B]}, {"name": "Cook", "steps": [C]}]},
        [{"step": number, "text": step} for number, step in enumerate(STEPS)],
        [{"step": number, "instructions": step} for number, step in enumerate(STEPS)],
        {"steps": [{"order": n, "text": s} for n, s in enumerate(STEPS)], "meta": {"major": 1, "minor": 2}},
        [{"step": step} for step in STEPS],
        HOW_TO,
        [create_node("Organization", name="Site"), RECIPE],
        {"@graph": [create_node("WebPage", mainEntity=RECIPE), create_node("EntryPoint", method="GET")]},
        [RECIPE | {"recipeInstructions": " ".join(STEPS[:2])}, RECIPE, RECIPE | {"recipeInstructions": [""]}],
        create_node(["HowTo"], step=[create_node("HowToSection", name="All", itemListElement=HOW_TO)]),
        {
            "@graph": [
                create_node("HowTo", step=[{"@id": step} for step in STEPS]),
                *(node | {"@id": node["text"]} for node in HOW_TO),
            ]
        },
    ],
)
def test_read_procedure_finds_steps_in_each_layout(document):
    assert read_document(document).texts == STEPS


@pytest.mark.parametrize(
    "instructions",
    [
        [HOW_TO[index] | {"position": str(index)} for index in (2, 0, 1)],
        [HOW_TO[:2], [[C]], None, "", {}],
        create_node("ItemList", itemListElement=[create_node("ListItem", item=step) for step in HOW_TO]),
        [
            create_node("HowToSection"),
            create_node("HowToSection", name="Pan", itemListElement=HOW_TO[0]),
            B,
            C,
        ],
        [create_node("HowToSection", name="Pan"), *(create_node("HowToStep", name=step) for step in STEPS)],
        [*HOW_TO, create_node("HowToTip", text="Use salt."), create_node("HowToStep", text="<p>&nbsp;</p>")],
        [create_node("HowToStep", name="Pasta", itemListElement=HOW_TO)],
        [create_node("HowToStep", itemListElement=[create_node("HowToDirection", text=s)]) for s in STEPS],
        [create_node("HowToStep", text=f"1. {A} 2. {B}"), create_node("HowToStep", text=f"3. {C}")],
        [create_node("HowToStep", text=f"<ol><li>{A}</li><li>{B}</li><li>{C}</li></ol>")],
        ["Step 1", A, "Step 2", B, f"Step 3: {C}"],
        [
            f"&amp;lt;p&amp;gt;{A}&amp;lt;/p&amp;gt;",
            "Grate&nbsp;the\r\n<b>cheese</b>&#46;",
            f"<img src=x>{C}",
        ],
        f"<p>{A}</p><p>{B}</p><p>{C}</p>",
        f"<p>{A}</p>\n, <p>{B}</p>,<p>{C}</p>",
        f"<h3>Pan</h3><ul><li>{A}<li>{B}</ul><h3>Plate</h3><ul><li>{C}</ul>",
        f"{A}<br>{B}<br />\n{C}",
        f"{A}\r\n\t\t{B}\n\n      {C}",
        f"{A},{B},{C}",
        f"{A}{B}{C}",
        f"<![CDATA[{A} 2. {B} 3. {C}]]>",
        f"1) {A}, 2) {B}, 3) {C}",
        f"Step 1 {A} Step 2 {B} Step 3 {C}",
    ],
)
def test_read_procedure_flattens_recipe_instructions(instructions):
    assert read_document(RECIPE | {"recipeInstructions": instructions}).texts == STEPS


def test_first_paragraph_of_instructions_is_not_a_title():
    recipe = RECIPE | {"recipeInstructions": "<p>Heat the oil</p><p>Fry the egg.</p><p>Serve.</p>"}
    assert read_document(recipe).texts == ["Heat the oil", "Fry the egg.", "Serve."]


def test_bullets_inside_instructions_belong_to_their_sentence():
    recipe = RECIPE | {"recipeInstructions": "<p>Boil.</p><p>Add:</p><ul><li>salt<li>oil</ul><p>Drain.</p>"}
    assert read_document(recipe).texts == ["Boil.", "Add:\n- salt\n- oil", "Drain."]


def test_angle_brackets_that_are_not_tags_are_kept():
    recipe = RECIPE | {"recipeInstructions": ["<p>Cool to &lt;5 C</p>", "<p>Open <host>/?a&copy=1</p>"]}
    assert read_document(recipe).texts == ["Cool to <5 C", "Open <host>/?a&copy=1"]


def test_json_lines_are_a_list():
    assert read_procedure("\n".join(json.dumps({"text": step}) for step in STEPS)).texts == STEPS


def test_unused_keys_and_section_names_are_reported():
    steps = [{"id": 1, "text": A, "cost": 2}, {"id": 2, "text": B, "meta": {"owner": "Ann"}}]
    procedure = read_document(
        {"version": 2, "plan": {"title": "T", "steps": [{"name": "Pan", "steps": steps}]}}
    )
    assert (procedure.title, procedure.skipped_lines) == ("T", ["Pan"])
    assert procedure.unused_fields == ["cost", "meta/owner", "version"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            json.dumps([RECIPE, RECIPE | {"name": "Rice", "recipeInstructions": ["Rinse.", A]}]),
            "'Pasta', 'Rice'",
        ),
        (json.dumps([{"steps": [A, B]}, {"steps": [B, C]}]), "2 procedures"),
        (
            json.dumps([create_node("Person", name="Ann"), create_node("Person", name="Bo")]),
            "expected a list",
        ),
        (json.dumps(RECIPE | {"recipeInstructions": [{"@id": "#a"}, A, B]}), "'#a' is undefined"),
        ('[{"text": "Boil."}, {"note": "Drain."}]', "has no text"),
        ('["Boil.", 7]', "'7' is not a string"),
        ('{"steps": ["a", "b"], "steps": ["c", "d"]}', "'steps' occurs twice"),
        ("[" * 5000 + '"a"' + "]" * 5000, "nested too deeply"),
    ],
    ids=range(8),
)
def test_ambiguous_json_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_procedure(text)
