"""Markdown, HTML, CSV and TSV tables."""

import pytest

from propter import InputError
from propter.extraction.readers.loader import read_procedure

STEPS = ["Build", "Lint, then test", "Ship"]


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".md", "# T\n\n| # | Action |\n|---|:--|\n| 1 | Build |\n| 2 | Lint, then test |\n| 3 | Ship |"),
        (".md", "Step | Work\n-|-\n1 | Build\n2 | Lint, then test\n3 | Ship"),
        (".md", "| No. | Name |\n| 1 | Build |\n| 2 | Lint, then test |\n| 3 | Ship |"),
        (".md", "## A\n| Task |\n|-|\n| Build |\n## B\n| Task |\n|-|\n| Lint, then test |\n| Ship |"),
        (".md", "| # | Task |\n|-|-|\n| Day one |\n| 1 | Build |\n| 2 | Lint, then test |\n| 3 | Ship |"),
        (".csv", 'Owner,Task name\nAnn,Build\nBo,"Lint, then test"\n,,\nCy,Ship\n,Total'),
        (".csv", "sep=;\nRelease;;\n\nID;Summary;\n1;Build;\n2;Lint, then test;\n3;Ship;"),
        (".csv", 'Task\nBuild\n"Lint, then test"\nShip'),
        (".csv", 'Build\n"Lint, then test"\nShip'),
        (".tsv", "Step\tDescription\n1\tBuild\n2\tLint, then test\n3\tShip"),
        ("", 'step, task\n1, Build\n2, "Lint, then test"\n3, Ship'),
        ("", "<table><tr><th>Task<tr><td>Build<tr><td><b>Lint</b>, then test<tr><td>Ship</table>"),
    ],
)
def test_read_procedure_reads_one_step_per_row(suffix, text):
    assert read_procedure(text, suffix).texts == STEPS


def test_code_fence_around_the_file_is_not_a_step():
    assert read_procedure("```csv\nTask,Owner\nBuild,Ann\nShip,Bo\n```\n", ".csv").texts == ["Build", "Ship"]


def test_other_columns_are_reported():
    procedure = read_procedure("Step,Task,Cost,Owner,Depends on\n1,Build,2,Ann,\n2,Ship,,Bo,1", ".csv")
    assert (procedure.unused_fields, procedure.declared_dependencies) == (["Cost", "Owner"], [(0, 1)])


def test_spanning_cells_do_not_shift_columns():
    rows = "<tr><td rowspan=2>Ann<td colspan=2>Build<td><tr><td>Ship<td><td>Build"
    procedure = read_procedure(f"<table><tr><th>Owner<th>Task<th>Notes<th>After{rows}</table>")
    assert (procedure.texts, procedure.declared_dependencies) == (["Build", "Ship"], [(0, 1)])


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        (".csv", "id,task,after\n1,Build,\n2,Lint,\n3,Ship,1,2", "more cells than the header"),
        (".md", "| Task | After |\n|-|-|\n| Build | |\n| Lint | |\n| Ship | 1 | 2 |", "more cells than"),
        (".md", "| Host | Port |\n|-|-|\n| db | 5432 |\n| web | 80 |", "no column of steps"),
        (".csv", "id,due,after\n1,2024-03-01,\n2,2024-03-02,1", "no column of steps"),
        (".csv", 'id,task\n1,"Build\n2,Ship', "line 3 is not valid CSV"),
        (".csv", "id,task\n1,Build\n2," + "x" * 200_000, "field larger than"),
        (".md", "1. Build\n2. Ship\n\n| Step | Depends on |\n|-|-|\n| 2 | 1 |", "column 'Depends on'"),
    ],
    ids=range(7),
)
def test_ambiguous_table_is_refused(suffix, text, message):
    with pytest.raises(InputError, match=message):
        read_procedure(text, suffix)
