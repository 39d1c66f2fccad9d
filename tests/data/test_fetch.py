import io
import json
import pickle
import re
import shutil
import tarfile
import threading
from datetime import timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from benchmark_rows import build_cladder_row, build_clear_row, build_counterbench_row

import propter
from propter import InputError
from propter.data.download import DATASETS
from propter.data.files import read_examples, write_rows

EVENTSTORYLINE_XML = """<Document>
<token t_id="1" sentence="0">Rain</token><token t_id="2" sentence="0">stopped</token>
<token t_id="3" sentence="0">the</token><token t_id="4" sentence="0">match</token>
<Markables>
<ACTION_OCCURRENCE m_id="7"><token_anchor t_id="1"/></ACTION_OCCURRENCE>
<ACTION_ASPECTUAL m_id="8"><token_anchor t_id="2"/></ACTION_ASPECTUAL>
<NON_HUMAN_PART m_id="9"><token_anchor t_id="4"/></NON_HUMAN_PART>
</Markables>
<Relations><PLOT_LINK relType="FALLING_ACTION"><source m_id="8"/><target m_id="7"/></PLOT_LINK></Relations>
</Document>"""


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    directory = tmp_path / "mirror"
    directory.mkdir()
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("PROPTER_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield directory
        server.shutdown()


def write_archive(path, files):
    with tarfile.open(path, "w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


def set_row_counts(monkeypatch, name, row_counts):
    monkeypatch.setitem(DATASETS, name, DATASETS[name]._replace(row_counts=row_counts))


def test_train_fetches_and_caches_missing_dataset(mirror, monkeypatch):
    row = {"steps": ["Boil.", "Pour."], "destination_text": "Boil.", "origin_text": "Pour.", "label": True}
    for file_name in DATASETS["catbench"].urls:
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row] * 3), mirror / file_name)
    with pytest.raises(InputError, match="has 3 rows, not the published 6,934"):
        propter.fetch("catbench")
    set_row_counts(monkeypatch, "catbench", {"test.jsonl": 3})
    run = propter.train("plans-positions")
    shutil.rmtree(mirror)
    assert propter.evaluate(run, "catbench/test").to_dict()["results"][0]["rows"] == 6


def test_fetch_converts_peko(mirror, monkeypatch, cli):
    row = {"sent": "a b", "source": {"idx": [0, 1]}, "target": {"idx": [1, 2]}, "label": 0, "n_vote": 3}
    write_archive(
        mirror / "peko_data.tgz", {"data/peko_all.jsonl": json.dumps(row).encode(), "data/other.txt": b""}
    )
    set_row_counts(monkeypatch, "peko", {"peko_all.jsonl": 1})
    [example] = read_examples(Path(cli("fetch", "PeKo").out.strip(), "peko_all.jsonl"))
    assert (example.label, example.meta) == (False, {"n_vote": 3})


def test_fetch_converts_corr2cause(mirror, monkeypatch):
    for file_name in DATASETS["corr2cause"].urls:
        (mirror / file_name).write_text(
            'input,label,template\n"Premise: A correlates with B.\nHypothesis: A is.",1,x\n'
        )
    set_row_counts(monkeypatch, "corr2cause", {"test.jsonl": 1})
    expected = propter.Example("A correlates with B.", "A is.", True, {"template": "x"})
    assert read_examples(propter.fetch("corr2cause") / "validation.jsonl") == [expected]


def test_eventstoryline_falling_action_becomes_reversed_precondition(mirror):
    write_archive(
        mirror / "eventstoryline-v1.5.tar.gz",
        {"top/annotated_data/v1.5/5/5_1.xml.xml": EVENTSTORYLINE_XML.encode()},
    )
    [example] = read_examples(propter.fetch("eventstoryline") / "test.jsonl")
    assert (example.hypothesis, example.label) == (
        'Is "Rain" (word 1) a precondition of "stopped" (word 2)?',
        True,
    )


def test_causal_axioms_refuses_pickled_objects(mirror):
    path, name = mirror / "causal-axioms-eval.tar.gz", "top/complex_linear_/7_len_test.pkl"
    write_archive(path, {name: pickle.dumps(Path("a"))})
    with pytest.raises(InputError, match="only plain data"):
        propter.fetch("causal-axioms")
    write_archive(path, {name: pickle.dumps({"a causes b. Does a cause b?": "Yes"})})
    assert propter.evaluate("solver", "causal-axioms/transitivity/flipped-07").results[0].rows == 1


@pytest.mark.parametrize(("content", "message"), [(None, "cannot download .*404"), (b"<html>", "damaged")])
def test_failed_download_leaves_cache_empty(mirror, content, message):
    if content:
        (mirror / "peko_data.tgz").write_bytes(content)
    with pytest.raises(InputError, match=message):
        propter.fetch("peko")
    assert not list(Path("cache/propter/data").iterdir())


def list_positives(examples):
    return sorted((example.premise, example.hypothesis) for example in examples if example.label)


def test_published_archives_match_reference_conversion(mirror, published):
    for file in (published.parent / "original").iterdir():
        shutil.copy(file, mirror)
    for file in (propter.fetch("causal-axioms") / "transitivity").iterdir():
        assert read_examples(file) == read_examples(published / file.name)
    for split in ("train.jsonl", "validation.jsonl", "test.jsonl"):
        actual, expected = (
            read_examples(directory / split)
            for directory in (propter.fetch("eventstoryline"), published.parent / "eventstoryline")
        )
        assert len(actual) == len(expected)
        assert list_positives(actual) == list_positives(expected)


def test_proscript_pairs_exclude_start_and_goal_events(mirror):
    events = ["pour", "boil water", "find a cup.", "NONE", "make tea"]
    edges = ["3->1", "3->2", "1->0", "2->0", "0->4"]
    script = {"scenario": "make tea", "events": dict(enumerate(events)), "gold_edges_for_prediction": edges}
    (mirror / "proscript-dev.jsonl").write_text(json.dumps(script))
    [file] = propter.fetch("proscript").iterdir()
    examples = read_examples(file)
    assert [example.label for example in examples] == [False, True, True]
    assert examples[0].premise.endswith("3. Pour.")
    assert "Find a cup.\n" in examples[0].premise


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def build_script(title, steps=("pour", "boil water", "find a cup."), edges=((1, 0), (2, 0))):
    arrows = [f"{source}->{target}" for source, target in [*edges, (0, len(steps))]]
    return {
        "scenario": title,
        "events": dict(enumerate([*steps, title])),
        "gold_edges_for_prediction": arrows,
    }


def write_proscript(mirror, train):
    (mirror / "proscript-train.json").write_text(json.dumps(train))
    (mirror / "proscript-dev.jsonl").write_text(json.dumps(build_script("dev title")))
    (mirror / "proscript-test.json").write_text(json.dumps([build_script("test title")]))


def write_asynchow(mirror, rows):
    columns = {"titles": [], "steps": [], "edge_list": [], "timedelta_dic": []}
    for row in rows:
        edges = [(str(source + 1), str(target + 1)) for source, target in row["edges"]]
        durations = [[timedelta(minutes=minutes), timedelta.max] for minutes in row["minutes"]]
        columns["titles"].append(row["title"])
        columns["steps"].append(row["steps"])
        columns["edge_list"].append([("START", "1"), *edges, ("1", "END")])
        columns["timedelta_dic"].append(
            {str(number): value for number, value in enumerate(durations, start=1)}
        )
    (mirror / "asynchow.pkl").write_bytes(pickle.dumps(columns))


def write_worfbench(mirror, rows):
    conversations = []
    for row in rows:
        nodes = "".join(f"{number}: {step}\n" for number, step in enumerate(row["steps"], start=1))
        edges = " ".join(f"({source + 1},{target + 1})" for source, target in row["edges"])
        messages = [
            "Plan.",
            f"Task: {row['title']}\nActions: []",
            f"Node:\n{nodes}Edge: (START,1) {edges} (1,END)",
        ]
        conversations.append({"id": "wikihow_1", "conversations": [{"content": text} for text in messages]})
    (mirror / "worfbench-wikihow.json").write_text(json.dumps(conversations))


UNSORTED_GRAPH = {"steps": ["pour", "boil water", "find a cup."], "edges": [[1, 0], [2, 0]]}
SORTED_GRAPH = {"steps": ["Boil water.", "Find a cup.", "Pour."], "edges": [[0, 2], [1, 2]]}


def test_proscript_train_reports_left_out_graphs(mirror, cli):
    scripts = [build_script(title) for title in ("make tea", "Dev title.", "test title")]
    scripts += [
        build_script("cycle", edges=[(0, 1), (1, 0)]),
        build_script("repeat", steps=["a", "b", "A."]),
        build_script("short", steps=["a", "b"], edges=[]),
    ]
    write_proscript(mirror, scripts)
    result = cli("fetch", "proscript-train")
    assert read_rows(Path(result.out.strip(), "train.jsonl")) == [{"title": "make tea"} | SORTED_GRAPH]
    for reason in ("2 graphs with a title", "1 graph with a cycle", "a repeated step", "fewer than 3 steps"):
        assert reason in result.err


def test_asynchow_sorts_minutes_and_excludes_proscript(mirror):
    write_proscript(mirror, [build_script("train title")])
    titles = ["How to Make Tea", "How to Train title.", "How to Dev title", "How to Test title"]
    write_asynchow(mirror, [UNSORTED_GRAPH | {"title": title, "minutes": [0.5, 3, 1]} for title in titles])
    [path] = propter.fetch("asynchow").iterdir()
    assert read_rows(path) == [SORTED_GRAPH | {"title": titles[0], "minutes": [3, 1, 0.5]}]


@pytest.mark.parametrize(
    ("content", "message"), [(pickle.dumps(Path("a")), "only plain data"), (b"<html>", "invalid pickle")]
)
def test_asynchow_rejects_other_globals_and_invalid_pickle(mirror, content, message):
    write_proscript(mirror, [])
    (mirror / "asynchow.pkl").write_bytes(content)
    with pytest.raises(InputError, match=message):
        propter.fetch("asynchow")


def test_mscomplextasks_skips_tasks_without_dependencies(mirror):
    subtasks = [{"id": 2 * index, "name": name} for index, name in enumerate(UNSORTED_GRAPH["steps"])]
    dependencies = [{"parent": 2, "child": 0}, {"parent": 4, "child": 0}]
    tasks = [
        {"task": "tea", "subtasks": subtasks, "subtask_dependencies": dependencies},
        {"task": "tips", "subtasks": subtasks, "subtask_order_matters": "No"},
    ]
    (mirror / "mscomplextasks.json").write_text(json.dumps(tasks))
    assert read_rows(propter.fetch("mscomplextasks") / "train.jsonl") == [{"title": "tea"} | SORTED_GRAPH]


def test_worfbench_parses_last_message(mirror):
    write_worfbench(mirror, [UNSORTED_GRAPH | {"title": "How to Make Tea"}])
    [path] = propter.fetch("worfbench").iterdir()
    assert read_rows(path) == [{"title": "How to Make Tea"} | SORTED_GRAPH]


@pytest.mark.parametrize(
    ("name", "write_download", "splits"),
    [("asynchow", write_asynchow, ["train", "validation"]), ("worfbench", write_worfbench, ["train"])],
)
def test_graph_splits_match_reference_conversion(mirror, published, name, write_download, splits):
    expected = {split: read_rows(published.parent / f"procedures/{name}-{split}.jsonl") for split in splits}
    write_proscript(mirror, [])
    write_download(mirror, [row for rows in expected.values() for row in rows])
    assert {path.stem: read_rows(path) for path in propter.fetch(name).iterdir()} == expected


def test_fetch_keeps_clear_tasks_and_left_out_rows(mirror):
    rows = [build_clear_row(), build_clear_row("Find all paths from A to B.", ["A->B"], "FA")]
    content = "\n".join(map(json.dumps, rows)).encode()
    write_archive(
        mirror / "clear.tar.gz",
        {"top/data/json_single/d-separation.json": content, "top/data/json/a.json": b"?"},
    )
    for name in ("clear", "clear/d-separation"):
        [result] = propter.evaluate("solver", name).results
        assert (result.rows, result.audit.left_out, result.scores.accuracy) == (1, 1, 1)


@pytest.mark.parametrize(
    ("name", "row", "parts"),
    [("cladder", build_cladder_row(), ["cladder"]), ("counterbench", build_counterbench_row(), ["v1", "v2"])],
)
def test_fetch_keeps_benchmark_columns(mirror, monkeypatch, name, row, parts):
    for file_name in DATASETS[name].urls:
        write_rows([row], mirror / file_name)
    with pytest.raises(InputError, match="has 1 rows, not the published"):
        propter.fetch(name)
    set_row_counts(monkeypatch, name, {})
    for part in parts:
        assert read_examples(propter.fetch(name) / f"{part}.jsonl") == read_examples(mirror / file_name)


def test_urls_name_a_commit():
    urls = [(name, url) for name, spec in DATASETS.items() for url in spec.urls.values()]
    assert {name for name, url in urls if not re.search(r"/[0-9a-f]{40}\b", url)} == {"catbench"}


def test_corr2cause_test_split_needs_no_training_file(mirror, monkeypatch):
    (mirror / "corr2cause-test.csv").write_text(
        "input,label\nPremise: A correlates with B. Hypothesis: A directly causes B.,0\n"
    )
    set_row_counts(monkeypatch, "corr2cause", {"test.jsonl": 1})
    assert propter.evaluate("solver", "corr2cause/test").results[0].scores.accuracy == 1
