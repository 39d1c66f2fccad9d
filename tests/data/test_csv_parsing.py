import csv

import pytest

from propter.utils.csv_parsing import CsvError, detect_delimiter, iter_rows


@pytest.mark.parametrize(
    ("lines", "expected"),
    [(["a,b", "c,d", "e;f"], ","), (['"a;b",c'], ","), (["a,b;c"], ";"), (["a b"], None), ([], None)],
)
def test_detect_delimiter_counts_lines_outside_quotes(lines, expected):
    assert detect_delimiter(lines, ";,") == expected


def test_detect_delimiter_prefers_delimiter_that_yields_header():
    assert detect_delimiter(["id, a;b"], ";,", lambda cells: "id" in cells) == ","


def test_interleaved_readers_have_independent_cell_limits():
    process_limit = csv.field_size_limit()
    lines = ["a\n", "b" * 200_000]
    long_rows, default_rows = iter_rows(lines, ",", max_cell_length=200_000), iter_rows(lines, ",")
    assert next(long_rows) == next(default_rows) == (0, ["a"])
    with pytest.raises(CsvError, match="field larger"):
        next(default_rows)
    assert next(long_rows) == (1, lines[1:])
    assert csv.field_size_limit() == process_limit


def test_csv_error_has_first_and_last_line_of_row():
    with pytest.raises(CsvError) as error:
        list(iter_rows(["a\n", '"b\n', "c\n"], ","))
    assert (error.value.start_index, error.value.end_index) == (1, 2)
