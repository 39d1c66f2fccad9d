"""Schedules, suggestions and verdicts in the `plan` command and its output formats."""

import json
import shutil
import subprocess

import pytest
from test_plan import DIAMOND, UNSAFE_STRINGS, LookupModel, create_plan

import propter
from propter import InputError
from propter.reporting.plan_formats import format_order_check

TABLE = "Task,Duration,After\nHeat,10 min,\nRoast,1 h,1\nWash,20 min,\nChop,,\nServe,10 min,2;3;4"


def test_json_has_the_schedule(cli, write):
    command = ["plan", write("plan.csv", TABLE), "--stated-only", "--format", "json"]
    output = json.loads(cli(*command, "--workers", "1", "--duration", "3=30min").out)
    assert (output["minutes"], output["assumed"]) == ([10, 60, 30, 15, 10], [3])
    assert (output["critical_path"], output["slack"]) == ([0, 1, 4], [0, 0, 40, 55, 0])
    assert (output["total_minutes"], output["makespan"], output["predicted"]) == (80, 125, False)
    assert output["schedule"][4] == {"step": 4, "worker": 0, "start": 115, "end": 125}
    assert json.loads(cli(*command, "--default-duration", "2 h").out)["critical_path"] == [3, 4]


@pytest.mark.parametrize("output_format", ["text", "mermaid", "dot", "html"])
def test_each_format_shows_the_schedule(output_format):
    output = propter.render(propter.plan(text=TABLE, stated_only=True, workers=2), output_format)
    for expected in [
        "1 → 2 → 5",
        "1 h 20 min, for 1 h 55 min",
        "15 min for step 4",
        "slack 50 min",
        "orker 2",
    ]:
        assert expected in output
    assert "20 min to 35 min" in output


@pytest.mark.parametrize("output_format", ["text", "mermaid", "dot", "html"])
def test_times_are_omitted_if_all_are_assumed(output_format):
    assert "5 min" not in propter.render(create_plan(DIAMOND), output_format)
    assert "5 min for every step" in propter.render(create_plan(DIAMOND, workers=2), output_format)


def test_text_reports_the_total_without_doubtful_edges_and_unread_times(capsys):
    plan = create_plan({(0, 1): 0.3}, ["Boil for 10 minutes.", "Rest 20 minutes. Stir every 5 minutes."])
    assert "30 min of work (20 min without the doubtful dependencies)" in propter.render(plan)
    assert capsys.readouterr().err == "Not read as a step's duration: 'every 5 minutes' in step 2\n"


def test_lag_of_an_implied_edge_is_shown():
    plan = propter.plan(text="Task,Days,After\nA,1,\nB,1,1\nC,1,2;1FS+3d", stated_only=True)
    assert "needs 1 (certain, lag 3 d), 2 (certain)" in propter.render(plan)
    assert (plan.critical_path, plan.to_dict()["lags"]) == ([0, 2], [[0, 2, 3 * 1440]])


def test_predictions_beyond_a_dependency_column_are_suggestions():
    model = LookupModel({(0, 1): 0.9, (1, 2): 0.3, (2, 3): 0.8})
    plan = propter.plan(text=TABLE, model=model)
    assert plan.edges == propter.plan(text=TABLE, stated_only=True).edges
    assert (plan.suggestions, plan.total_minutes, plan.broken_by([3, 2, 0, 1, 4])) == ([(2, 3, 0.8)], 80, [])
    for output_format in ["text", "html"]:
        assert "suggestion: may need 3 (0.80)" in propter.render(plan, output_format)
    assert 's3 -.->|"suggestion, 0.80"| s4' in propter.render(plan, "mermaid")
    assert 's3 -> s4 [label=" suggestion, 0.80", style=dotted]' in propter.render(plan, "dot")
    assert format_order_check(plan, [3, 2, 0, 1, 4], as_json=False).splitlines() == [
        "Safe: this order breaks no dependency.",
        "Suggestion, not applied: step 4 may need step 3 first (0.80)",
        "This verdict rests on stated dependencies.",
    ]
    assert propter.plan(text=TABLE, model=model, dependent=[(2, 3)]).suggestions == []


def test_empty_dependency_column_does_not_replace_the_model():
    assert propter.plan(text="Task,After\nA,\nB,", model=LookupModel({(0, 1): 0.9})).edges == [(0, 1, 0.9)]


@pytest.mark.parametrize(
    ("order", "basis"), [([0, 1, 2], "predicted"), ([1, 0, 2], "predicted"), ([2, 0, 1], "stated")]
)
def test_check_names_the_basis_of_its_verdict(order, basis):
    plan = create_plan({(0, 1): 0.9, (1, 2): 0.9}, "abc", dependent=[(0, 2)])
    assert json.loads(format_order_check(plan, order, as_json=True))["basis"] == basis
    assert f"rests on {basis} dependencies" in format_order_check(plan, order, as_json=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--workers 0", "workers must be at least 1, not 0"),
        ("--duration 20min", "--duration takes I=TIME"),
        ("--duration 9=20min", "no step 9"),
        ("--duration 1=soon", "cannot read the duration 'soon'"),
        ("--default-duration=-5min", "is negative"),
        ("--stated-only", "cannot be combined with --model"),
    ],
)
def test_bad_option_is_refused_before_loading_the_model(cli, write, options, message):
    result = cli("plan", write("plan.csv", TABLE), "--model", "absent", *options.split())
    assert (result.code, result.out, len(result.err.splitlines()), message in result.err) == (2, "", 1, True)


@pytest.mark.parametrize("minutes", [-1, float("nan"), float("inf")])
def test_bad_number_of_minutes_is_refused(minutes):
    with pytest.raises(InputError, match="must be between 0 and"):
        create_plan({}, durations={0: minutes})


@pytest.mark.integration
def test_graphviz_draws_the_schedule():
    dot = propter.render(propter.plan(text=TABLE, stated_only=True, workers=2), "dot")
    assert "worker 2, 20 min to 35 min" in subprocess.check_output(["dot", "-Tsvg"], input=dot, text=True)


@pytest.mark.integration
@pytest.mark.parametrize("workers", [None, 2])
def test_timeline_is_to_scale_at_desktop_and_phone_width(workers):
    from playwright.sync_api import sync_playwright

    plan = create_plan(DIAMOND, UNSAFE_STRINGS, durations={0: 10, 1: 60, 2: 20}, workers=workers)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_content(propter.render(plan, "html"))
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            for step, _, start, end in plan.schedule:
                track, bar = (
                    page.locator(f".row[data-step='{step}'] .{name}").bounding_box()
                    for name in ("track", "bar")
                )
                scale = track["width"] / plan.makespan
                expected = pytest.approx((start * scale, (end - start) * scale), abs=1)
                assert (bar["x"] - track["x"], bar["width"]) == expected
        assert page.locator(".row[data-step='1'] span").text_content() == f"2: {UNSAFE_STRINGS[1]}"
        assert [page.locator(f".row .bar[data-{name}]").count() for name in ("critical", "assumed")] == [3, 1]
        page.click(".row[data-step='1']")
        assert page.get_attribute(".row[data-step='0']", "data-role") == "ancestor"
