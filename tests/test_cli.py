import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import propter
from propter.utils.option_parsing import parse_settings

PROPTER_COMMAND = [sys.executable, "-m", "propter"]
PREMISE = "smoking causes tar. tar causes lung cancer."


def test_ask_prints_proof_variables_and_model_probability(cli):
    question = "Does smoking cause lung cancer?"
    assert cli("ask", question, "--premise", PREMISE).out.splitlines() == [
        "Yes",
        "Proof:      smoking → tar → lung cancer",
        'Variables:  smoking, tar, "lung cancer"',
        "Model:      P(yes) = 1.000",
    ]
    [answer] = cli("ask", "does tar cause smoking", "--premise", PREMISE, "--json").rows
    assert answer["answer"] is False
    assert 0 < answer["p_yes"] < 0.01


def test_ask_joins_premises_and_warns_about_ambiguous_names(cli):
    premises = ["--premise", "rain causes mud", "--premise", "The mud causes it."]
    result = cli("ask", "Does rain cause mud?", *premises, "--model", "solver")
    assert result.out.startswith("Yes")
    assert "'mud' and 'The mud' are read as two variables" in result.err
    assert "'it' is read as a variable of its own" in result.err


def test_pipeline_from_generate_to_evaluate_is_consistent(cli):
    assert cli("generate", "ts2", "--count", 300, "-o", "data.csv").code == 0
    overrides = ["--set", "epochs=1", "--set", "width=8", "--set", "suites=flipped-7,reversed-3"]
    train_result = cli("train", "transitivity", "--data", "data.csv", *overrides, "--seed", 3, "-o", "run")
    assert "flipped-7" in train_result.out
    assert "Epoch 1/1" in train_result.err
    assert "flipped-7" in Path("run/report.html").read_text()

    rows = cli("predict", "run", "data.csv").rows
    assert [row["hypothesis"] for row in rows] == [
        row["hypothesis"] for row in cli("generate", "ts2", "--count", 300).rows
    ]
    [result] = json.loads(cli("evaluate", "run", "data.csv", "--json").out)["results"]
    assert result["accuracy"] == sum(row["prediction"] == row["label"] for row in rows) / 300


def test_predict_answers_invalid_rows_and_counts_them(cli, write):
    rows = [("b causes a. a causes b.", "Does a cause b?"), ("a causes b", "Does a cause z?")]
    result = cli("predict", "solver", write("a.jsonl", rows))
    assert [row["p_yes"] for row in result.rows] == [1, 0]
    assert "cyclic premise in 1 row, first at line 1; unknown variable in 1 row" in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ask", "Does a cause b?", "--premise", "a prevents b."], "cannot read 'a prevents b.'"),
        (["ask", "Why?", "--premise", "a causes b."], "cannot read 'Why?' in the question"),
        (["ask", "Does a cause b?", "--premise", "a causes b. b causes a."], "a → b → a"),
        (["ask", "Does Tar cause smoking?", "--premise", PREMISE], "no variable 'Tar'. Did you mean 'tar'?"),
        (["train", "transitivty"], "Did you mean 'transitivity'?"),
        (["train", "transitivity", "--set", "epoch=1"], "Did you mean 'epochs'?"),
        (["train", "transitivity", "--set", "epochs"], "KEY=VALUE"),
        (["train", "transitivity", "--data", "absent.csv"], "'absent.csv'"),
        (["generate", "ts2", "--count", "0"], "at least 1"),
        (["predict", "solver", "absent.jsonl"], "'absent.jsonl'"),
        (["evaluate", "solvr", "flipped-7"], "Did you mean 'solver'?"),
        (["evaluate", ".", "flipped-7"], "holds no model.json"),
    ],
)
def test_command_exits_2_with_one_message_for_invalid_input(cli, arguments, message):
    code, out, err = cli(*arguments)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_parse_settings_accepts_unquoted_values_and_bare_lists():
    assignments = [
        "a=3",
        "b=1e-4",
        "c=.5",
        "d=none",
        "e=True",
        "f=[3, 6]",
        "g=3,6",
        "h=[paper,chain-50]",
        "i=null",
    ]
    assert list(parse_settings(assignments).values()) == [
        *(3, 1e-4, 0.5, "none", True),
        *([3, 6], [3, 6], ["paper", "chain-50"], None),
    ]


def test_list_prints_builtin_names(cli):
    assert {"ts2", "chain-N", "decoder-paper", "solver"} <= set(cli("list").out.split())


@pytest.mark.parametrize("command", ["--help", "list", "generate ts2 --count 2", "predict solver reversed-3"])
def test_light_commands_do_not_import_torch(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "propter", *command.split()]
    imports = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr.split()
    assert "typer" in imports
    assert "torch" not in imports


def test_stdout_is_utf8_in_ascii_locale():
    command = [*PROPTER_COMMAND, "ask", "Does a cause b?", "--premise", "a causes b.", "--model", "solver"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "a → b" in output.decode()


def test_shell_completion_completes_recipe_name():
    variables = {
        "_PROPTER_COMPLETE": "complete_bash",
        "COMP_WORDS": "propter train decoder-p",
        "COMP_CWORD": "2",
    }
    assert subprocess.check_output(PROPTER_COMMAND, env=os.environ | variables) == b"decoder-paper\n"


@pytest.mark.parametrize("control", ["\x1b", "\x07", "\x9b", "\u202e"])
def test_commands_replace_control_characters(cli, write, control):
    name = f"tar{control}"
    premise, question = f"{name} causes b.", f"Does {name} cause b?"
    path = write(f"{name}.jsonl", [(premise, question, "No")])
    results = [
        cli("ask", question, "--premise", premise, "--model", "solver"),
        cli("audit", path),
        cli("evaluate", "solver", path),
        cli("predict", "solver", path),
        cli("predict", "solver", write(f"{name}.csv", "")),
        cli("generate", "ts2", "--count", 2, "-o", f"{name}.json"),
    ]
    for result in results:
        assert control not in result.out + result.err
        assert "tar\ufffd" in result.out + result.err
    assert results[3].rows[0]["premise"] == premise  # JSON escapes it


def test_ask_computes_probability_on_a_large_graph_only_on_request():
    premise = " ".join(f"v{index} causes v{index + 1}." for index in range(5_001))
    assert propter.ask("Does v0 cause v9?", premise=premise).p_yes is None
    assert propter.ask("Does v0 cause v9?", premise=premise, model="solver").p_yes == 1
