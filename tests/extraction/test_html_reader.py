"""Saved pages: JSON-LD, microdata and visible lists."""

import html
import json

import pytest

from propter import InputError
from propter.extraction.readers.loader import read_procedure

STEPS = ["Boil the water.", "Grate the cheese.", "Cook the pasta."]
A, B, C = STEPS
RECIPE = json.dumps({"@type": "Recipe", "name": "Pasta", "recipeInstructions": STEPS})
LIST = f"<ol><li>{A}<li><p>Grate the\n   <a href=x>cheese</a>.</p><li>{C}</ol>"


def create_script(content):
    return f'<script type="application/ld+json">{content}</script>'


def create_page(body):
    return f"<!DOCTYPE html>\n<html><head><title>Pasta</title></head><body>{body}</body></html>"


@pytest.mark.parametrize(
    "content",
    [
        f"{RECIPE};",
        f"//<![CDATA[\n{RECIPE}\n//]]>",
        f"/*<![CDATA[*/{RECIPE}/*]]>*/",
        f"<!--{RECIPE}-->",
        f'{{"@type": "WebSite", "url": "a//b;"}} {RECIPE}',
        RECIPE.replace("the water", "the\r\n\twater"),
        RECIPE.replace("]}", ',], "author": "O\\\'Neil",}'),
        html.escape(RECIPE),
    ],
)
def test_json_ld_syntax_errors_are_tolerated(content):
    assert read_procedure(create_page(create_script(content))).texts == STEPS


@pytest.mark.parametrize(
    "text",
    [
        create_script(RECIPE),
        "<!-- saved -->\n" + create_page(create_script("") + create_script(RECIPE) * 2),
        '<?xml version="1.0" encoding="latin-1"?>' + create_page(create_script(RECIPE)),
        create_page(f"<!-- {create_script(RECIPE.replace('Boil', 'Chill'))} -->{create_script(RECIPE)}"),
        create_page(f"<SCRIPT data-a='>' TYPE=application/ld&#x2B;json>{RECIPE}</SCRIPT>"),
        create_page(create_script('{"@type": "Recipe", "name": "Pasta"}') + LIST),
        create_page(
            '<div itemscope itemtype="https://schema.org/Recipe"><p itemprop="author" itemscope>'
            f'<b itemprop="name">Ann</b></p><div itemprop="recipeInstructions">{LIST}</div></div>'
        ),
        create_page(
            '<div itemscope itemtype="http://schema.org/Recipe">'
            + "".join(f'<p itemprop="recipeInstructions">{step}</p>' for step in STEPS)
        ),
        create_page(
            '<div itemscope itemtype="https://schema.org/HowTo">'
            + "".join(
                f'<div itemprop="step" itemscope itemtype="https://schema.org/HowToStep">{content}</div>'
                for content in (
                    A,
                    f'Next <p itemprop="text">{B}</p>',
                    f'<meta itemprop="text" content="{C}">',
                )
            )
        ),
        create_page(
            "<nav><ol><li>Home<li>Recipes</ol></nav><ol><li><a href=/>Home</a><li><a href=/r>Recipes</a></ol>"
            f"<ul><li>Quick<li>Cheap</ul><h2>Ingredients</h2><ol><li>Pasta<li>Salt</ol><h2>Cook</h2>{LIST}"
            '<p>Enjoy.</p><ol class="comment-list"><li>Great!<li>Too salty.</ol><script>go()</script>'
        ),
        create_page(f"<p>My story.<h2>Directions</h2><p>{A}<p>{B}<p>{C}<h2>More</h2><p>Subscribe."),
        create_page(f"<table><tr><td>Menu<td>1. {A}<br>2. {B}<br>3. {C}</table>"),
        "HTTP/1.1 200 OK\n\n" + create_page(create_script(RECIPE)),
        create_page("<p>Welcome.") + create_script(RECIPE),
        f"<!doctype html><title>Pasta</title><main>{LIST}</main>",
        create_page("<ol>" + "".join(f"<li><h3>Step {n}</h3><p>{s}" for n, s in enumerate(STEPS, start=1))),
        f"<div>\n\n    {LIST}\n\n</div>",
        f"<p>{A}</p><p>{B}</p><p>{C}</p>",
    ],
)
def test_read_procedure_finds_the_steps_of_a_page(text):
    assert read_procedure(text).texts == STEPS


def test_visible_list_keeps_code_and_sublists():
    body = "<ol><li>Run <code>ls</code>:<pre>1. a\n\n# b</pre><li># of eggs:<ul><li>two</ul></ol><p>Done."
    procedure = read_procedure(create_page(body))
    assert procedure.texts == ["Run `ls`:\n```\n1. a\n\n# b\n```", "# of eggs:\n- two"]
    assert (procedure.title, procedure.skipped_lines) == ("Pasta", ["Done."])


def test_invalid_json_ld_is_reported():
    procedure = read_procedure(create_page(create_script('{"a": }') + create_script(RECIPE)))
    assert "JSON-LD on line 2: not valid JSON" in procedure.warnings[0]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("<p>Welcome.</p><ul><li>News<li>Shop</ul>", "the page has no schema.org Recipe"),
        (create_script(RECIPE[:-5]), "not valid JSON"),
        (LIST + "<div>" * 3000 + LIST, "cannot parse the HTML"),
        ("<ol><li>a" * 20, "nested more than"),
    ],
    ids=range(4),
)
def test_unreadable_page_is_refused(body, message):
    with pytest.raises(InputError, match=message):
        read_procedure(create_page(body))
