import json
import zipfile
from operator import attrgetter
from pathlib import Path

import pytest

import propter
from propter import Example, InputError
from propter.data.files import read_examples
from propter.utils import storage

ROWS = [
    {"premise": "NA causes 007.", "hypothesis": "Does NA cause 007?", "label": "Yes"},
    {"premise": "a causes b.", "hypothesis": "Does b cause a?", "label": "No"},
]
LINES = [json.dumps(row) for row in ROWS]
TABLE = "premise,hypothesis,label\n" + "".join(",".join(row.values()) + "\n" for row in ROWS)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", "\ufeff" + "\r\n\r\n".join(LINES)),
        ("a.jsonl", "\n".join(LINES).replace('"Yes"', "true").replace('"No"', "0")),
        ("a.json", json.dumps(ROWS, indent=2)),
        ("a.csv", TABLE),
        ("a.CSV", TABLE.replace(",", ";").replace("\n", "\r\n")),
        ("a.tsv", TABLE.replace(",", "\t")),
        ("a.csv", "My questions,,\n\n" + TABLE.replace("\n", "\n,,\n")),
        ("a.csv", TABLE.replace("premise,hypothesis,label", " Premise , HYPOTHESIS,Label,")),
        ("a.csv", TABLE.replace("Yes", "TRUE").replace("No\n", "no \n")),
    ],
)
def test_read_examples_accepts_format_variants(write, name, text):
    assert read_examples(write(name, text)) == [Example(**row) for row in ROWS]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", f"{LINES[0]}\n\n{LINES[1][:-5]}", "a.jsonl, line 3: not valid JSON"),
        ("a.jsonl", '{"premise": "a causes b."}', "line 1: the hypothesis is missing"),
        ("a.json", "[3]", "item 1: expected a premise"),
        ("a.txt", TABLE, "line 1: expected one JSON object a line"),
        ("a.jsonl", "\n", "holds no examples"),
        ("a.csv", TABLE.replace("No\n", "maybe\n"), "line 3: the label 'maybe'"),
        ("a.csv", TABLE.replace("a causes b.", "a causes b, c."), "line 3: more cells than columns"),
        ("a.csv", TABLE.replace("NA causes", '"NA causes'), "line 2: a double quote"),
        ("a.csv", TABLE.replace("hypothesis", "question"), "line 2: the hypothesis is missing"),
        ("a.csv", TABLE.partition("\n")[2], "no header"),
        ("a.csv", TABLE.replace("label", "label,Label"), "same name"),
    ],
)
def test_read_examples_reports_location_of_error(write, name, text, message):
    with pytest.raises(InputError, match=message):
        read_examples(write(name, text))


def test_read_examples_refuses_utf16():
    Path("a.csv").write_text(TABLE, "utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        read_examples(Path("a.csv"))


def test_extra_columns_become_meta(write):
    [example] = read_examples(write("a.csv", ",premise,hypothesis\n0,a causes b.,Does a cause b?"))
    assert example.meta == {"column 1": "0"}
    assert Example.from_row(ROWS[0] | {"id": 1, "meta": {"id": 2}}).meta == {"id": 1, "meta": {"id": 2}}
    [example] = read_examples(write("a.csv", "id,premise,hypothesis\n7,a causes b.,Does a cause b?"))
    assert (example.label, example.meta) == (None, {"id": "7"})


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "deep/a.csv", "a.tsv"])
def test_examples_round_trip_through_file(name):
    expected = propter.generate("chain-10000", count=2, output=name)
    get_fields = attrgetter("premise", "hypothesis", "label")
    assert list(map(get_fields, read_examples(Path(name)))) == list(map(get_fields, expected))


def test_interrupted_atomic_write_keeps_original_file(write):
    path = write("a.txt", "old")

    def write_and_interrupt():
        with storage.atomic_write(path) as file:
            file.write("new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_and_interrupt()
    assert [entry.read_text() for entry in path.parent.iterdir()] == ["old"]


def test_read_examples_accepts_spreadsheet_export_of_catbench(write):
    table = 'Steps,Step Pair Idx Asked About,Label\n"[""Boil."", ""Drain.""]","[0.0, 1.0]",1E+00\n'
    [example] = read_examples(write("a.csv", table))
    assert (example.hypothesis, example.label) == ("Must step 1 happen before step 2?", True)


@pytest.mark.parametrize("name", ["sheet.xlsx", "renamed.csv"])
@pytest.mark.parametrize("command", ["audit", "predict solver", "train", "preconditions"])
def test_text_readers_name_xlsx_file(cli, name, command):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    result = cli(*command.split(), name)
    assert (result.code, f"{name} is an Excel spreadsheet (xlsx)" in result.err) == (2, True)


def test_read_text_names_xls_file():
    (path := Path("sheet.xls")).write_bytes(bytes.fromhex("d0cf11e0a1b11ae1"))
    with pytest.raises(InputError, match=r"Excel spreadsheet \(xls,"):
        storage.read_text(path)


def test_read_examples_refuses_oversized_cell(write, monkeypatch):
    monkeypatch.setattr(storage, "MAX_CHARACTERS", 100)
    path = write("a.csv", 'premise,hypothesis\n"' + "a causes b.\n" * 10 + '",Does a cause b?')
    with pytest.raises(InputError, match="line 2: a cell has more than 100 characters"):
        read_examples(path)
