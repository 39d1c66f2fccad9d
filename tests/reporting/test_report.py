import csv
import json
import random
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

import propter
from propter import Example, InputError, Model
from propter.example import expand_paraphrases
from propter.studies import results
from propter.tasks import plans

UNSAFE_STRINGS = ["=1+1", "<script>alert(1)<", "$a_b$|x"]
INCONCLUSIVE = "too small to tell"


class NoisyOracle(Model):
    """Looks up the label in `examples`, and flips it with probability `error_rate` where `is_noisy`."""

    def __init__(self, examples, error_rate, is_noisy=lambda _: True):
        self.labeled = {
            (example.premise, example.hypothesis): example for example in expand_paraphrases(examples)
        }
        self.error_rate = error_rate
        self.is_noisy = is_noisy
        self.rng = random.Random(error_rate)

    def predict(self, examples):
        return [
            self._predict_example(self.labeled[example.premise, example.hypothesis]) for example in examples
        ]

    def _predict_example(self, example):
        is_flipped = self.is_noisy(example) and self.rng.random() < self.error_rate
        return 0.9 if example.label != is_flipped else 0.1


def report_mock_study(models, *data, validation_accuracy=1.0):
    """Write a study directory with `models` as its trained cells, and return its report."""
    epoch = {"loss": 0.1, "validation": {"accuracy": validation_accuracy}}
    metrics = {"parameters": 1, "seconds": 1, "hardware": "CPU", "epochs": [epoch]}
    for labels, model in models.items():
        run_directory = Path("study", "-".join(labels))
        propter.evaluate(model, *data, output=run_directory)
        (run_directory / "metrics.json").write_text(json.dumps(metrics))
    cells = {"-".join(labels): labels for labels in models}
    results.write_manifest(Path("study"), results.StudyManifest("mock", "smoke", "", cells))
    return propter.report("study")


def get_verdicts(report):
    return {claim.text: claim.verdict for claim in report.claims}


@pytest.mark.parametrize(
    ("validation_accuracy", "expected"),
    [(1.0, ["contradicted", "supported", INCONCLUSIVE]), (0.6, [INCONCLUSIVE] * 3)],
)
def test_axiom_claims_depend_on_scores_and_validation_accuracy(validation_accuracy, expected):
    suites = ["flipped-7", "flipped-8", "reversed-3"]
    examples = [example for suite in suites for example in propter.generate(suite)]
    models = {
        (data, positions): NoisyOracle(examples, error_rate + penalty)
        for data, penalty in {"OCC": 0.2, "TS1": 0.0, "TS2": 0.0}.items()
        for positions, error_rate in {"NoPE": 0.3, "SPE": 0.1, "LPE": 0.1}.items()
    }
    report = report_mock_study(models, *suites, validation_accuracy=validation_accuracy)
    assert list(get_verdicts(report).values()) == expected

    rows = [row for row in report.tables["size-flipped"].rows if row[0] == "TS2-NoPE"]
    accuracy = json.loads(Path("study/TS2-NoPE/scores.json").read_text())["results"][0]["accuracy"]
    assert [row[1:3] for row in rows] == [["Propter †", f"{accuracy:.3f}"], ["Published", "0.98"]]


def test_transfer_claims_depend_on_scores():
    def is_close(example):
        return plans.get_slices(example)["distance"] == "close"

    examples = propter.generate("procedures", count=600)
    models = {
        ("T5-small", "FT-plans"): NoisyOracle(examples, 0.4, is_close),
        ("T5-small", "CP-plans"): NoisyOracle(examples, 0.0),
        ("FLAN-T5-small", "FT-plans"): NoisyOracle(examples, 0.3, lambda example: not example.label),
        ("FLAN-T5-small", "MTF"): NoisyOracle(examples, 0.0),
    }
    report = report_mock_study(models, examples)
    verdicts = get_verdicts(report)
    assert verdicts["Transfer helps T5-small"] == "supported"
    assert verdicts["Transfer does not help FLAN-T5-small"] == "contradicted"
    assert verdicts["Most of T5-small's corrections fall on distant pairs"] == "contradicted"
    assert verdicts["Most of FLAN-T5-small's corrections fall on independent pairs"] == "supported"
    assert ["T5-base", "Published", "0.80", "0.82", "0.87"] in report.tables["plans"].rows
    assert Path("study/report-files/corrections-distance.svg").exists()


@pytest.fixture
def unsafe_report(write):
    """A report in which the names of runs, files and variables are all UNSAFE_STRINGS."""
    first, second, third = (f'"{name}"' for name in UNSAFE_STRINGS)
    row = (f"{first} causes {second}. {second} causes {third}.", f"Does {first} cause {third}?", "Yes")
    for name in UNSAFE_STRINGS:
        files = [write(f"{name}-{size}.jsonl", [row]).name for size in (3, 4)]
        propter.evaluate(NoisyOracle([Example(*row)], 1.0), *files, output=name)
    return propter.report(*UNSAFE_STRINGS)


def test_names_are_escaped_in_html_csv_markdown_and_svg(unsafe_report):
    assert "<script>" not in unsafe_report.path.read_text()
    with Path("report-files/scores.csv").open() as file:
        run_names = [row[0] for row in csv.reader(file)][1::2]
    assert run_names == [f"{name} (noisyoracle)" for name in ["'=1+1", *UNSAFE_STRINGS[1:]]]
    assert r"| \$a\_b\$\|x (noisyoracle) |" in Path("report-files/summary.md").read_text()
    svg_texts = {
        text
        for svg in Path("report-files").glob("*.svg")
        for text in ElementTree.parse(svg).getroot().itertext()
    }
    assert {f"{name} (noisyoracle)" for name in UNSAFE_STRINGS} <= svg_texts


@pytest.mark.integration
@pytest.mark.parametrize("width", [1280, 375])
def test_page_is_self_contained_and_fits_viewport(unsafe_report, width):
    from playwright.sync_api import sync_playwright

    url = unsafe_report.path.resolve().as_uri()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": width, "height": 800})
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        page.click("text==1+1 (noisyoracle): 2")
        card = page.locator("article").first
        assert card.locator("svg text").all_text_contents() == ["=1+1", "<script>alert…", "$a_b$|x"]
        assert " → ".join(UNSAFE_STRINGS) in card.locator(".proof").inner_text()
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert (page.locator("script").count(), requests) == (0, [url])


def test_report_overwrites_only_an_earlier_report(cli, write):
    propter.evaluate("solver", "reversed-3", output="run")
    assert cli("report", "run").code == cli("report", "run").code == 0
    user_file = write("notes.html", "original")
    assert "would be overwritten" in cli("report", "run", "-o", user_file).err
    assert user_file.read_text() == "original"


def test_report_refuses_directory_without_results():
    with pytest.raises(InputError, match="holds no finished run"):
        propter.report(".")


@pytest.mark.parametrize("run", ["format-1-looped", "format-1-decoder"])
def test_report_reads_format_1_run(run):
    report = propter.report(Path(__file__).parents[1] / "stored" / run, output="stored.html")
    assert report.tables["summary"].rows[0][0] == run


def test_report_flags_constant_answer():
    always_no = NoisyOracle(propter.generate("reversed-3"), 1.0, lambda example: example.label)
    propter.evaluate(always_no, "reversed-3", output="run")
    assert "CONSTANT ANSWER" in propter.report(["run"]).path.read_text()


def test_report_refuses_truncated_predictions():
    propter.evaluate("solver", "reversed-3", output="run")
    predictions_file = Path("run/predictions.jsonl")
    predictions_file.write_text(predictions_file.read_text().splitlines()[0])
    with pytest.raises(InputError, match="damaged"):
        propter.report("run")
