"""Durations and lags in columns, JSON keys and schema.org properties."""

import json

import pytest

import propter
from propter import InputError
from propter.extraction.readers.loader import read_procedure


def create_csv(header, first, second):
    return f"Task,{header}\nBuild,{first}\nShip,{second}"


def create_json(first, second):
    return json.dumps([{"text": "Build", **first}, {"text": "Ship", **second}])


def create_how_to(first, second):
    steps = [
        {"@type": "HowToStep", "text": "Build", **first},
        {"@type": "HowToStep", "text": "Ship", **second},
    ]
    return json.dumps({"@type": "HowTo", "step": steps})


def create_direction(duration):
    return {"@type": "HowToDirection", "text": "Go.", "timeRequired": duration}


@pytest.mark.parametrize(
    "text",
    [
        create_csv("Duration", "30 min", "2 h"),
        create_csv("Duration (min)", 30, 120),
        create_csv("Duration [h]", 0.5, 2),
        create_csv("Time (hh:mm)", "0:30", "2:00"),
        create_csv("Duration (mm:ss)", "30:00", "120:00"),
        create_csv("Est. time", "0:30", "2:00"),
        create_csv("Time", "half an hour", "1-2 hours"),
        create_csv("Estimated hours", 0.5, 2),
        create_csv("Minutes", 30, "2 h"),
        create_csv("Hour(s)", 0.5, 2),
        create_csv("Duration,Unit", "30,min", "2,Hours"),
        create_csv("Minutes,Hours", "30,0.5", "120,2"),
        create_csv("Prep time,Cook time", "10 min,20 min", ",2 h"),
        "Task;Duration in hours\nBuild;0,5\nShip;2",
        "| Step | **Duration** |\n|-|-|\n| Build | 30m |\n| Ship | 2h |\n| Total | 2.5h |",
        "<table><tr><th>Task<th>Time (min)<tr><td>Build<td>30<tr><td>Ship<td>120</table>",
        create_json({"minutes": 30}, {"hours": 2}),
        create_json({"durationSeconds": 1800}, {"duration_min": 120}),
        create_json({"duration": {"minutes": 30}}, {"duration": {"hours": 1, "minutes": 60}}),
        create_json({"duration": {"value": 30, "unit": "minutes"}}, {"duration": "PT2H"}),
        '{"text": "Build", "duration": "30m"}\n{"text": "Ship", "duration": "2h"}',
        json.dumps({"steps": ["Build", "Ship"], "minutes": [30, 120]}),
        create_how_to({"timeRequired": "PT30M"}, {"prepTime": "PT1H", "performTime": "PT1H"}),
        create_how_to({"totalTime": "PT30M"}, {"duration": {"value": 2, "unitCode": "HUR"}}),
        '<html><div itemscope itemtype="https://schema.org/HowTo"><p itemprop="step" itemscope>'
        '<b itemprop="text">Build</b><meta itemprop="timeRequired" content="PT30M">'
        '<p itemprop="step" itemscope>'
        '<b itemprop="text">Ship</b><time itemprop="totalTime" datetime="PT2H">a while</time></div>',
    ],
)
def test_duration_field_is_read(text):
    procedure = read_procedure(text)
    assert (procedure.texts, procedure.declared_minutes) == (["Build", "Ship"], {0: 30, 1: 120})
    assert procedure.unused_fields == []


def test_durations_of_directions_are_added():
    text = create_how_to({"itemListElement": [create_direction("PT5M"), create_direction("PT5M")]}, {})
    assert read_procedure(text).declared_minutes == {0: 10}


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("Time", "9:00", "10:30"),
        ("Time", "9:00 AM", "2 PM"),
        ("Time", "09h00", "10h30"),
        ("Estimate", 3, 5),
        ("Day", 1, 2),
        ("Length", "5 m", "2 m"),
        ("Timeout", "5 min", "1 h"),
        ("Actual duration", "5 min", "1 h"),
    ],
)
def test_other_column_is_reported_as_unused(header, first, second):
    procedure = read_procedure(create_csv(header, first, second))
    assert (procedure.declared_minutes, procedure.unused_fields) == ({}, [header])


def test_duration_takes_precedence_over_effort():
    procedure = read_procedure(create_csv("Work,Duration", "16 hrs,1 day", "unclear,2 days"))
    assert (procedure.declared_minutes, procedure.unused_fields) == ({0: 1440, 1: 2880}, ["Work"])


def test_column_without_any_unit_is_in_minutes_with_a_warning(capsys):
    assert propter.plan(text=create_csv("Duration", 3, 5), stated_only=True).minutes == [3, 5]
    assert "'Duration' have no unit, and are taken as minutes" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (create_csv("Duration", "5 min", "soon"), "step 2, 'Duration': cannot read the duration 'soon'"),
        (create_csv("Duration", "2 days", 3), "step 2, 'Duration': the duration '3' has no unit"),
        (create_csv("Time", "5 min", "9:30 AM"), "step 2, 'Time': cannot read"),
        (create_json({"minutes": -5}, {}), "step 1, 'minutes': the duration '-5' is negative"),
        ("Task;Hours\nBuild;1,5\nShip;1.200", "'1.200' is ambiguous"),
        (create_csv("Hours,Days", "16,2", ","), "step 1 has different durations in 'Hours' and 'Days'"),
        (json.dumps({"steps": ["a", "b"], "minutes": [1]}), "'minutes' has 1 duration for 2 steps"),
    ],
    ids=range(7),
)
def test_bad_duration_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_procedure(text)


def test_duration_sources_have_an_order_of_precedence():
    text = "Task,Minutes\nRun for 1 h,10\nRun for 1 h,\nRun for 1 h,20\nRun,TBD\nRun,90"
    plan = propter.plan(text=text, stated_only=True, durations={2: "3 h"})
    assert (plan.minutes, plan.assumed) == ([10, 60, 180, 20, 90], [3])
    assert propter.plan(text=text, stated_only=True, default_duration=7).minutes[3] == 7


def create_project(predecessors):
    return f'ID,Name,Duration,Predecessors\n9,A,1 day,\n10,B,4 days?,9\n11,C,2 days,"{predecessors}"'


@pytest.mark.parametrize(
    ("predecessors", "start_day"),
    [
        ("10FS", 5),
        ("10FS+2 days", 7),
        ("10 FS + 2d", 7),
        ("10+2 edays", 7),
        ("9,10FS+1,5 days", 6.5),
        ("9FS+1 wk;10", 8),
        ("10FS-1 day", 4),
        ("10FS+50%", 7),
        ("10SS", 1),
        ("10SS+1 day,10FF", 3),
        ("10SF", 0),
        ("9,10SF", 1),
    ],
)
def test_link_type_and_lag_set_the_start(predecessors, start_day):
    plan = propter.plan(text=create_project(predecessors), stated_only=True)
    assert plan.edges == [(0, 1, 1), (1, 2, 1)]
    assert plan.schedule[2].start == start_day * 1440


@pytest.mark.parametrize("predecessors", ["10FS+9", "10FS+2 parsecs", "12FS+2 days", "10XX"])
def test_unreadable_link_is_refused(predecessors):
    with pytest.raises(InputError, match="step 3 waits for"):
        read_procedure(create_project(predecessors))
