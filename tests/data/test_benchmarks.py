import json
from pathlib import Path

import pytest
from benchmark_rows import GRAPH, RULES, STORY, build_cladder_row, build_clear_row, build_counterbench_row

import propter
from propter import Example, InputError
from propter.data import streaming
from propter.data.few_shot import FewShotConfig
from propter.data.files import write_rows
from propter.data.splits import load_splits
from propter.integrations.questions import load_questions

COUNTING_ROW = build_clear_row("How many paths are there from A to C.", "1", "HM")


class AlwaysYesModel(propter.Model):
    def __init__(self):
        self.inputs = []

    def predict(self, examples):
        self.inputs += examples
        return [0.9] * len(examples)


def save(name, *rows):
    write_rows(rows, Path(name))
    return name


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "parquet"])
@pytest.mark.parametrize(
    ("row", "premise", "question", "label"),
    [
        (build_clear_row(), GRAPH, "Is A->B a path from A to B?", "Yes"),
        (build_cladder_row(), STORY, "Is a leak likelier than 0.5?", "Yes"),
        (build_counterbench_row(), RULES, "Is Dax on without Wug?", "No"),
    ],
)
def test_model_sees_only_premise_and_question(row, premise, question, label, suffix):
    [prediction] = propter.predict(model := AlwaysYesModel(), save(f"a.{suffix}", row))
    assert (model.inputs, prediction["label"]) == ([Example(premise, question)], label)


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
@pytest.mark.parametrize(
    ("row", "columns"),
    [
        (build_clear_row(), ["description", "question", "answer", "question_type", "task_type"]),
        (build_cladder_row(), ["prompt", "label", "rung", "query_type"]),
        (build_counterbench_row(), ["given_info", "question", "answer", "type"]),
    ],
)
def test_missing_column_is_named(row, columns, suffix):
    for column in columns:
        path = save(f"a.{suffix}", {key: value for key, value in row.items() if key != column})
        with pytest.raises(InputError, match=rf"line \d: .*the column '{column}'"):
            propter.evaluate(AlwaysYesModel(), path)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (build_cladder_row() | {"prompt": STORY}, "expected a story and a question"),
        (build_cladder_row(), "cladder is free text, so it needs a model that reads text"),
        (build_clear_row() | {"description": [GRAPH]}, "'description' must be text"),
        (build_clear_row(answer="B"), "neither Yes nor No"),
        (COUNTING_ROW, "none of its rows is a yes/no question"),
    ],
)
def test_unusable_row_is_refused(row, message):
    with pytest.raises(InputError, match=message):
        propter.evaluate("solver", save("a.jsonl", row))


def test_scores_are_broken_down_across_chunks(monkeypatch):
    monkeypatch.setattr(streaming, "CHUNK_SIZE", 2)
    cells = [("no", 2, "ate"), ("yes", 1, "marginal"), ("0.3", 1, "marginal"), ("yes", "2.0", "ate")]
    path = save("a.csv", *(build_cladder_row(*row) for row in [*cells, ("yes", 2, "backadj")]))
    [result] = propter.evaluate(AlwaysYesModel(), path).to_dict()["results"]
    assert [result[key] for key in ("rows", "left_out", "accuracy", "balanced_accuracy")] == [4, 1, 0.75, 0.5]
    keys = ("column", "value", "rows", "accuracy", "balanced_accuracy")
    assert [tuple(subset[key] for key in keys) for subset in result["breakdown"]] == [
        ("rung", "1", 1, 1, 1),
        ("rung", "2", 3, 2 / 3, 0.5),
        ("query_type", "ate", 2, 0.5, 0.5),
        ("query_type", "backadj", 1, 1, 1),
        ("query_type", "marginal", 1, 1, 1),
    ]


def test_table_has_breakdown_total_and_left_out_rows(cli):
    edge_row = build_clear_row("Is A->C an edge of this graph?", "Yes.", task="edge")
    save("clear/a.jsonl", build_clear_row(), COUNTING_ROW, edge_row)
    save("clear/b.jsonl", COUNTING_ROW, build_clear_row("Is A->C a path from A to C?", "No."))
    lines = [
        " ".join(line.split()) for line in cli("evaluate", "solver", "clear", "-o", "out").out.splitlines()
    ]
    for start in ("task_type edge 1 0.000", "benchmark clear 3 0.667 0.750", "Left out: 2 rows"):
        assert any(line.startswith(start) for line in lines)
    assert propter.compare("out", "out")[0].difference == 0


def test_every_reader_reports_left_out_rows(cli, capsys):
    path = save("a.jsonl", COUNTING_ROW, build_clear_row(), COUNTING_ROW)
    message = "a.jsonl: left out 2 rows"
    assert message in cli("predict", "solver", path).err
    assert "Left out 2 rows" in cli("audit", path).out
    load_questions(path, FewShotConfig(), None)
    assert message in capsys.readouterr().err
    load_splits(Path(path), validation=False, test=False)
    assert message in capsys.readouterr().err


def test_unsupported_question_is_reported_and_stops_no_model():
    path = save("a.jsonl", build_clear_row(), build_clear_row("Is it a polytree?"))
    assert propter.evaluate(AlwaysYesModel(), path).results[0].scores.accuracy == 1
    [result] = propter.evaluate("solver", path).results
    assert (result.unanswered, result.scores.accuracy) == (1, 0.5)
    assert result.audit.summary == "unsupported question in 1 row, first at line 2"
    assert propter.audit(path).files[0].faults["unsupported question"].rows == [1]


def test_fix_keeps_left_out_rows_and_json_lines(write):
    def format_rows(answer):
        rows = [COUNTING_ROW, build_clear_row(), build_clear_row("Is Q a node of this graph?", "No.")]
        rows.insert(1, build_clear_row("Is B a node of this graph?", answer))
        return "".join(json.dumps(row) + "\n" for row in rows)

    propter.audit(write("a.json", format_rows("No.")), fix="fixed")
    assert Path("fixed/a.json").read_text() == format_rows("Yes.")


def test_free_text_answers_are_called_predictions(capsys):
    propter.predict(AlwaysYesModel(), save("a.jsonl", build_counterbench_row()))
    assert "(the answers are predictions, and no label is checked)" in capsys.readouterr().err


def test_shots_for_free_text_come_from_free_text(write):
    shots = [("Ice melted.", "Was it warm?", "Yes"), ("Ice formed.", "Was it warm?", "No")]
    source = write("train.jsonl", [*shots, ("a causes b.", "Does a cause b?", "Yes")])
    config = FewShotConfig(shots=2, shots_from=str(source))
    [question] = load_questions(save("a.jsonl", build_counterbench_row()), config, None)
    assert "Ice melted. Was it warm?: Yes" in question.prompt
    assert question.prompt.endswith(f"{RULES} Is Dax on without Wug? Answer in 'Yes' or 'No' only.")
    with pytest.raises(InputError, match="clear has no training set"):
        load_questions(save("b.jsonl", build_clear_row()), FewShotConfig(shots=2), None)


@pytest.mark.parametrize(("name", "row_count"), [("cladder.csv", 630), ("counterbench.jsonl", 289)])
def test_published_samples_are_read_whole(published, name, row_count):
    [result] = propter.evaluate(AlwaysYesModel(), published.parent / "benchmarks" / name).results
    assert (result.rows, result.audit.left_out, result.scores.balanced_accuracy) == (row_count, 0, 0.5)
