"""Durations in cells and in a step's text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from propter import InputError
from propter.extraction.durations import format_minutes, parse_duration
from propter.extraction.step_durations import find_step_duration

SPELLINGS = {
    90: "90 min; 90m; 90 Mins.; 1 h 30 min; 1h30; 1h30m; 1 hr, 30 mins; 1 hour and 30 minutes; 1:30; "
    "01:30:00; 1:30 h; 1.5 hours; 1,5 h; 1 1/2 hours; 1-1/2 hrs; 1½ hours; an hour and a half; one and a "
    "half hours; ninety minutes; PT1H30M; PT90M; PT1.5H; P0Y0M0DT1H30M0.000S; 5400 s; 5,400 seconds; ~90 "
    "min; about 1.5h; **90 min**; 60-90 min; 60\u201390 minutes; 1 to 1.5 hours; 45 minutes to 1 1/2 "
    "hours; 1:00-1:30; 90+ min; between 1 and 1.5 hours; 0 days 01:30:00; up to 90 min; 90 min (approx.);"
    " 1 h 30",
    30: "half an hour; a half hour; half-hour; 1/2 hour; ½ h; .5 h; thirty minutes; 0:30",
    45: "forty-five minutes; three quarters of an hour; 3/4 hour; 3/4 of an hour",
    15: "a quarter of an hour; quarter hour; 10/15 minutes; 10 or 15 minutes",
    4: "3/4 minutes; four minutes",
    2: "a couple of minutes; a minute or two; 2:00 min; 120000 ms",
    480: "overnight; Over night; 1 hour to overnight",
    2880: "2d; 2 days; 2 days?; 2 edays; P2D; two business days; 2 days, 0:00:00; 1 d 24 h",
    10_080: "1w; 1 wk; a week; P1W",
    43_200: "1 mon; P1M; one month",
    0: "0 min; 0 days; PT0S",
}


@pytest.mark.parametrize("expected", SPELLINGS)
def test_parse_duration_reads_each_spelling(expected):
    spellings = SPELLINGS[expected].split("; ")
    assert {text: parse_duration(text) for text in spellings} == pytest.approx(
        dict.fromkeys(spellings, expected)
    )


@pytest.mark.parametrize(
    ("text", "unit", "expected"),
    [
        ("2", 60, 120),
        ("2-3", 60, 180),
        ("1,440", 1, 1440),
        ("0,125", 60, 7.5),
        ("1:30", 1, 1.5),
        ("5 min", 60, 5),
    ],
)
def test_default_unit_applies_only_to_a_bare_number(text, unit, expected):
    assert parse_duration(text, unit) == expected


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("-5 min; \u22125; -PT5M; PT-5M; -0:30", "is negative"),
        ("5; 2-3", "has no unit"),
        (
            "soon; 5 kg; a few minutes; 5 min, 10 min; 10-5 min; 1:75; 9:30 AM; 2026-01-05; PT; inf",
            "cannot read",
        ),
        ("101 years", "limit of 100 years"),
    ],
)
def test_parse_duration_refuses_bad_values(texts, message):
    for text in texts.split("; "):
        with pytest.raises(InputError, match=message):
            parse_duration(text)


@given(st.integers(0, 3_599).map(lambda seconds: seconds / 60) | st.integers(0, 10**7))
def test_formatted_duration_parses_to_the_same_value(minutes):
    assert parse_duration(format_minutes(minutes)) == pytest.approx(minutes)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Bake for 20 minutes.", 20),
        ("Bake at 180 °C for about **20-25 mins**, until golden.", 25),
        ("Simmer 10 minutes, stirring every 2 minutes.", 10),
        ("Boil for 5 minutes, then simmer for another 20 minutes.", 25),
        ("Roast for an hour and a half. It keeps for 3 days.", 90),
        ("Let it rest 10 minutes before slicing.", 10),
        ("Cook until soft, about 5 minutes.", 5),
        ("Cook until soft, about 5 minutes, then add the rice and simmer for 20 minutes.", 25),
        ("Cook until soft (5 min), then simmer for 20 minutes.", 25),
        ("Fry for 3 minutes on each side.", 6),
        ("Chill for 2 hours or overnight.", 120),
        ("Marinate for at least 30 minutes and up to 24 hours.", 30),
        ("Let the concrete cure for 7 days.", 10_080),
        ("Add the potatoes, halved if large, and cook for 10 minutes.", 10),
        ("Remove it once it browns and rest it for 3 minutes.", 3),
        ("Refrigerate overnight.", 480),
        ("Bake for 20 minutes (25 minutes if frozen).", 20),
        ("Bake for 40 minutes, adding the cheese for the last 10 minutes.", 40),
        ("Bake for 20 minutes. Meanwhile, whisk the cream for 5 minutes.", 20),
        ("Keep on ice for 30 min.", 30),
        ("Centrifuge 5 min at 4000 g.", 5),
        ("Incubate for 1h30 at 37 °C.", 90),
        ("Wash 3 x 5 min in PBS.", 15),
        ("Wash three times for 5 minutes each.", 15),
        ("Run 30 cycles of 95 °C for 30 s, 55 °C for 30 s and 72 °C for 1 min.", 60),
        ("Wait 5m for the rollout.", 5),
        ("Wait up to 48 hours for the DNS change.", 2880),
        ("Restore the backup. This takes about 2 hours.", 120),
        ("Build the image (10 min)", 10),
        ("[10 min] Build the image", 10),
        ("Build the image - 10 min", 10),
        ("Build the image (10 min, after step 1)", 10),
        ("Build the image (after step 1, 10 min)", 10),
        ("Build the image (10 min) (after step 1)", 10),
        ("Prepare the dough (30 min)\nKnead it for 10 minutes.", 30),
        ("Migrate.\n**Duration:** 1:30\nOwner: Ann", 90),
        ("Migrate (duration: PT2H).", 120),
        ("Migrate. Time: 15 min", 15),
        ("Hold a 30-minute meeting.", 30),
    ],
)
def test_duration_is_read_from_the_text(text, expected):
    assert find_step_duration(text)[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    [
        "Stir every 5 minutes.",
        "The sauce keeps for 3 days.",
        "Store in the fridge for 3 days.",
        "Refrigerate for up to 3 days.",
        "The token is valid for 24 hours.",
        "Keep the old logs for 30 days.",
        "Request the bank statements for 3 months.",
        "Store it in a cool, dry place for 6 to 12 months.",
        "Freeze for 3 months.",
        "Invite the children (6-12 years).",
        "Practice every day for 15 minutes.",
        "Book the van for 2 days.",
        "Silence the alerts for 2 hours.",
        "Set the timeout to 30 seconds.",
        "Lower the TTL (5 minutes).",
        "Timeout: 30 s",
        "Set the certificate duration: 90 days",
        "Notify the users 2 days before the migration.",
        "Heat the oven 20 minutes before baking.",
        "Take the butter out 30 minutes before you start.",
        "Reply within 24 hours.",
        "Delete the files that are older than 7 days.",
        "If the pod is down for 5 minutes, roll back.",
        "While the sauce simmers for 20 minutes, chop the herbs.",
        "Start a 30-day trial.",
        "Roast for 20 minutes per pound.",
        "Stir for 2 minutes, and repeat 5 times.",
        "Microwave for 1:30.",
        "Cut the cable (5 m).",
        "Mix in 5 M NaCl.",
        "Spin down the overnight culture.",
        "Restart the service, at 14:00 h.",
        "Give 2 weeks' notice.",
    ],
)
def test_other_time_is_reported_and_not_read(text):
    minutes, phrases = find_step_duration(text)
    assert minutes is None
    assert len(phrases) == 1
    assert phrases[0] in text


@pytest.mark.parametrize(
    "text",
    [
        "Let a second coat dry.",
        "Run `sleep 5m`.",
        "Mix 2 cups at 1:10.",
        "Page the P1 on-call.",
        "Duration: TBD",
    ],
)
def test_text_without_a_time_has_no_duration(text):
    assert find_step_duration(text) == (None, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Bake for -5 minutes.", "negative"),
        ("Bake (-5 min)", "negative"),
        ("Bake.\nDuration: soon", "cannot read"),
    ],
)
def test_bad_duration_in_the_text_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        find_step_duration(text)
