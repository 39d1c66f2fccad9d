import json
from pathlib import Path

import networkx as nx
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import Table, parquet

import propter
from propter import InputError
from propter.graphs.hashing import weisfeiler_leman_hash

FIXED_RULES = ["one answer", "order of mention", "direct edge"]
CHAIN = "a causes b. b causes c."
ROWS = [
    (CHAIN, "Does a cause c?", "No"),
    (CHAIN, "Does c cause a?", "No"),
    (CHAIN, "Does a cause c?", "Yes"),
    ("a causes b. b causes a.", "Does a cause b?", "Yes"),
    ("a prevents b.", "Does a cause b?", "Yes"),
    ("A correlates with B. A is independent of B.", "A directly causes B.", "No"),
]


def test_audit_reports_each_kind_of_issue(cli, write):
    result = cli("audit", write("a.jsonl", ROWS), "--json")
    [file] = json.loads(result.out)["files"]
    assert (result.code, file["rows"], file["premises"], file["solved"]) == (1, 6, 4, 4)
    assert (file["wrong_labels"], file["corrections"][0]["proof"]) == ([0], "a → b → c")
    assert file["duplicates"] == file["contradictions"] == [[0, 2]]
    assert {kind: issue["rows"] for kind, issue in file["faults"].items()} == {
        "cyclic premise": [3],
        "unreadable text": [4],
        "impossible premise": [5],
    }
    text = cli("audit", "a.jsonl").out
    assert "line 1: should be Yes: Does a cause c?\n    a → b → c" in text
    assert "line 5: cannot read 'a prevents b.'" in text


def test_audit_passes_with_duplicates_and_issues_if_labels_are_correct(cli, write):
    assert cli("audit", write("a.jsonl", ROWS[1:] * 2)).code == 0


def test_audit_fails_and_suggests_task_for_unknown_axiom(cli):
    propter.generate("regulation", count=20, output="regulation.jsonl")
    code, out, _ = cli("audit", "regulation.jsonl")
    assert (code, "answered 0 of 20 rows" in out, "--task" in out) == (1, True, True)
    assert cli("audit", "regulation.jsonl", "--task", "regulation").out.endswith(
        "20 labels checked, in 20 rows: 0 wrong labels, 0 questions with both labels.\n"
    )


def test_overlap_counts_verbatim_and_renamed_rows(write):
    train = write("train.jsonl", [(CHAIN, "Does a cause c?", "Yes")])
    rows = [
        (CHAIN, "Does a cause c?"),
        (CHAIN, "Does c cause a?"),
        ("y causes z. x causes y.", "Does x cause z?"),
        ("y causes z. x causes y.", "Does x cause y?"),
        ("x causes y. z causes y.", "Does x cause z?"),
    ]
    overlap = propter.audit(write("test.jsonl", rows), train).overlaps[0]
    assert (overlap.rows, overlap.premises, overlap.renamed_rows, overlap.renamed_premises) == (1, 2, 2, 4)


EDGES = st.sets(st.permutations("abcde").map(lambda names: tuple(names[:2])), min_size=3, max_size=3)


@given(EDGES, EDGES, st.permutations("abcde"))
def test_graph_hashes_are_equal_iff_graphs_are_isomorphic(first_edges, second_edges, names):
    def hash_edges(edges):
        return weisfeiler_leman_hash([("edge", [[parent], [child]]) for parent, child in edges])

    renamed = nx.relabel_nodes(nx.DiGraph(list(first_edges)), dict(zip("abcde", names, strict=True)))
    assert hash_edges(first_edges) == hash_edges(renamed.edges)
    assert (hash_edges(first_edges) == hash_edges(second_edges)) == nx.is_isomorphic(
        renamed, nx.DiGraph(list(second_edges))
    )


def test_audit_reports_shortcut_accuracy():
    [file] = propter.audit(propter.generate("occ", count=120, settings={"nodes": 4})).files
    assert [file.shortcuts[name] for name in FIXED_RULES] == [0.5, 1.0, 0.75]


@pytest.mark.parametrize(
    "suite",
    [
        "sequential-7",
        "flipped-7",
        "shuffled-7",
        "branching-2-8",
        "relevance-12",
        "chain-50",
        "dag-50",
        "dseparation-50",
        "relevance-50",
        "backdoor-50",
        "corr2cause-5",
    ],
)
def test_hard_suite_passes_audit_with_low_accuracy_of_fixed_rules(suite):
    findings = propter.audit(suite)
    assert findings.passed
    assert not findings.files[0].faults
    assert max(findings.files[0].shortcuts[name] for name in FIXED_RULES) <= 0.75


def test_fix_preserves_schema_and_label_spelling(cli, write):
    published_csv = (
        'input,label,template\n"Premise: A correlates with B.\nHypothesis: A directly causes B.",{},x\n'
    )
    native_csv = "id,Premise,Hypothesis,LABEL\n007,a causes b.,Does a cause b?,{}\n"
    write("published/a.csv", published_csv.format("entailment"))
    write("native/a.csv", native_csv.format("FALSE"))
    row = {"premise": "a causes b.", "hypothesis": "Does a cause b?", "label": 0}
    parquet.write_table(Table.from_pylist([row]), "native/b.parquet")
    assert cli("audit", "published", "native", "--fix", "fixed").code == 1
    assert Path("fixed/published/a.csv").read_text() == published_csv.format("neutral")
    assert Path("fixed/native/a.csv").read_text() == native_csv.format("TRUE")
    assert parquet.read_table("fixed/native/b.parquet").to_pylist() == [row | {"label": 1}]
    assert propter.audit("fixed/published", "fixed/native").passed


def test_fix_refuses_to_overwrite_file(write):
    original_text = write("a.jsonl", ROWS).read_text()
    with pytest.raises(InputError, match="would be overwritten"):
        propter.audit("a.jsonl", fix=".")
    assert Path("a.jsonl").read_text() == original_text


@pytest.mark.parametrize(
    ("data", "expected_count"), [("transitivity", 29), ("dseparation", 0), ("corr2cause/test.csv", 18)]
)
def test_audit_finds_known_wrong_labels_in_published_data(published, data, expected_count):
    findings = propter.audit(published.parent / data)
    assert sum(len(file.wrong_labels) for file in findings.files) == expected_count


def test_fix_reuses_negative_label_spelling(write):
    table = "premise,hypothesis,label\na causes b.,Does b cause a?,{}\n"
    table += "c causes d.,Does d cause c?,contradiction\n"
    propter.audit(write("a.csv", table.format("entailment")), fix="fixed")
    assert Path("fixed/a.csv").read_text() == table.format("contradiction")


def test_fix_skips_row_with_unknown_variable(cli, write):
    original_text = write("a.jsonl", [("tar causes cancer.", "Does tar cause cancre?", "Yes")]).read_text()
    result = cli("audit", "a.jsonl", "--fix", "fixed")
    assert (result.code, "Did you mean 'cancer'?" in result.out) == (1, True)
    assert Path("fixed/a.jsonl").read_text() == original_text


def test_fix_preserves_parquet_types_and_metadata():
    types = {"premise": pa.large_string(), "hypothesis": pa.string(), "label": pa.int8(), "id": pa.uint64()}
    row = {"premise": "a causes b.", "hypothesis": "Does a cause b?", "label": 0, "id": 2**63}
    schema = pa.schema(types, {"origin": "test"})
    parquet.write_table(Table.from_pylist([row], schema), "a.parquet")
    propter.audit("a.parquet", fix="fixed")
    expected = Table.from_pylist([row | {"label": 1}], schema)
    assert parquet.read_table("fixed/a.parquet").equals(expected, check_metadata=True)


def test_audit_fails_if_any_file_has_no_label(cli, write):
    paths = write("a.jsonl", ROWS[1:3]), write("b.jsonl", [row[:2] for row in ROWS[1:3]])
    assert cli("audit", paths[0]).code == 0
    code, out, _ = cli("audit", *paths)
    assert (code, "b.jsonl\n  NOT VERIFIED: no solved row has a label" in out) == (1, True)


@pytest.mark.parametrize(("unsolved_count", "passed"), [(2, True), (3, False)])
@pytest.mark.parametrize("unsolved_row", ROWS[4:])
def test_audit_fails_if_most_rows_are_unsolved(write, unsolved_row, unsolved_count, passed):
    assert propter.audit(write("a.jsonl", ROWS[1:3] + [unsolved_row] * unsolved_count)).passed is passed


def test_audit_fails_for_task_without_solver(cli):
    propter.generate("procedures", count=10, output="plans.jsonl")
    code, out, _ = cli("audit", "plans.jsonl")
    assert (code, "Questions about plans have no solver" in out) == (1, True)


def test_audit_reports_duplicates_of_free_text(write):
    flood, fire = ("It rained, so the cellar flooded.", "Was it the rain?"), ("The hay burned.", "Arson?")
    path = write("a.jsonl", [(*flood, "Yes"), (*fire, "No"), (*flood, "No"), (*fire, "No")])
    findings = propter.audit(path, write("b.jsonl", [(*fire, "No")]))
    assert (findings.files[0].duplicates, findings.files[0].contradictions) == ([[0, 2], [1, 3]], [[0, 2]])
    assert findings.overlaps[0].rows == 2
    assert findings.files[0].shortcuts == {"one answer": 0.75, "question alone": 0.75, "bag of words": 0.75}


@pytest.mark.parametrize("column", ["answer", "Gold Label", "ground-truth", "target"])
@pytest.mark.parametrize(
    "table",
    [
        "premise,hypothesis,{}\na causes b.,Does b cause a?,{}\n",
        "input,{}\nPremise: A correlates with B. Hypothesis: A directly causes B.,{}\n",
    ],
)
def test_fix_rewrites_aliased_label_column(write, table, column):
    assert not propter.audit(write("a.csv", table.format(column, "true")), fix="fixed").passed
    assert Path("fixed/a.csv").read_text() == table.format(column, "false")


@pytest.mark.parametrize(
    ("columns", "hint"),
    [
        ({"answer": "No", "gold": "Yes"}, "'answer' or 'gold'"),
        ({"source": "0", "target": "1"}, "'target'"),
        ({"answer": ["0", "1"]}, "'answer'"),
    ],
)
def test_audit_takes_no_label_from_ambiguous_columns(write, columns, hint):
    row = {"premise": "0 causes 1.", "hypothesis": "Does 0 cause 1?"} | columns
    [file] = propter.audit(write("a.jsonl", json.dumps(row)), fix="fixed").files
    assert (file.checked, f"Is {hint} meant to be 'label'" in file.unverified) == (0, True)


def test_label_column_takes_precedence_over_alias():
    row = {"premise": CHAIN, "hypothesis": "Does a cause c?", "answer": "No", "label": "Yes"}
    assert propter.audit([row]).passed


@pytest.mark.parametrize("label_type", [int, str])
def test_label_two_is_negative_only_in_corr2cause_schema(write, label_type):
    premise = "A correlates with C. B correlates with C. A is independent of B."

    def format_rows(*labels):
        texts = [f"Premise: {premise} Hypothesis: {x} directly causes {y}." for x, y in ("CA", "AC")]
        rows = [
            {"input": text, "label": label_type(label)} for text, label in zip(texts, labels, strict=True)
        ]
        return "".join(json.dumps(row) + "\n" for row in rows)

    assert propter.audit(write("a.jsonl", format_rows(2, 2)), fix="fixed").files[0].wrong_labels == [1]
    assert Path("fixed/a.jsonl").read_text() == format_rows(2, 1)
    with pytest.raises(InputError, match="the label '2' is neither"):
        propter.audit(write("b.jsonl", [(premise, "C directly causes A.", label_type(2))]))
