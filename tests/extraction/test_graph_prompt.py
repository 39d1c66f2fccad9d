"""`plan --model openai:NAME`, against a mock server on loopback."""

import json

import pytest
from mock_server import build_error, build_response

import propter
from propter import InputError

TEXT = "# Pasta\n1. Boil.\n2. Grate.\n3. Mix."


def build_reply(needs, step_count=3):
    entries = {
        step: [{"needs": earlier, "reason": f"{step} uses {earlier}"} for earlier in needs.get(step, [])]
        for step in range(1, step_count + 1)
    }
    return json.dumps(entries)


JOIN = build_reply({3: [1, 2]})


def queue_responses(server, *replies):
    """Return the list to which the server appends each request."""
    requests = []

    def respond(request):
        requests.append(request)
        reply = replies[len(requests) - 1]
        return build_response(reply) if isinstance(reply, str) else reply

    server.respond = respond
    return requests


def list_pairs(edges):
    return [edge[:2] for edge in edges]


def test_twelve_steps_take_one_cached_request(server, cli, write):
    reply = build_reply({12: range(1, 12)}, 12)
    requests = queue_responses(server, build_response(reply, prompt_tokens=600))
    file = write("plan.md", "Wash the rice in cold water until the water runs clear.\n" * 12)
    command = ["plan", file, "--model", "openai:m", "--set", "temperature=0.5", "--format", "json"]
    result = cli(*command)
    output = json.loads(result.out)
    assert (output["groups"], output["reasons"][0]) == ([list(range(11)), [11]], [0, 11, "12 uses 1"])
    assert "Usage: requests 1," in result.err
    assert cli(*command).out == result.out
    [request] = requests
    assert (request["temperature"], "logprobs" in request) == (0.5, False)
    schema = request["response_format"]["json_schema"]["schema"]
    assert schema["required"] == list(json.loads(reply))


@pytest.mark.parametrize(
    "reply",
    [
        f"Here it is:\n```json\n{JOIN}\n```\nDone {{sic}}.",
        f"<think>{build_reply({2: [1]})}</think>{JOIN}",
        f'{{"dependencies": {JOIN}}}',
        JOIN.replace('"1":', '"Step 1":').replace('"needs": 2', '"needs": "2"'),
    ],
)
def test_reply_may_have_other_text(server, reply):
    queue_responses(server, reply)
    assert list_pairs(propter.plan(text=TEXT, model="openai:m").edges) == [(0, 2), (1, 2)]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("No idea.", "no JSON object"),
        (JOIN[:-5], "not valid JSON"),
        (build_reply({3: [4]}), "names step '4', but the steps are 1 to 3"),
        (build_reply({3: [0]}), "names step '0'"),
        (build_reply({3: [True]}), "names step 'True'"),
        (build_reply({3: [3]}), "step 3 needs itself"),
        (build_reply({1: [3], 2: [1], 3: [2]}), "cycle: step 1 needs step 3 needs step 2 needs step 1"),
        (build_reply({}, 2), "no key for step 3"),
        ('{"1": [], "2": [], "3": [], "3": []}', "two keys for step 3"),
        ('{"1": [], "2": [1], "3": []}', "value of step 2 is not a list of objects"),
        (JOIN.replace("3 uses 1", ""), "value of step 3 is not a list of objects"),
        (build_response(JOIN, "length"), "cut off, with max_tokens=2048"),
    ],
    ids=range(12),
)
def test_invalid_reply_is_retried_once_and_not_cached(server, cli, write, reply, cause):
    requests = queue_responses(server, reply, reply, reply, JOIN)
    command = ["plan", write("plan.md", TEXT), "--model", "openai:m"]
    result = cli(*command)
    assert (result.code, result.out, len(requests), len(result.err.splitlines())) == (2, "", 2, 1)
    assert "still invalid after a retry" in result.err
    assert cause in result.err
    assert cause in requests[1]["messages"][0]["content"]
    schemas = [request["response_format"]["json_schema"]["schema"] for request in requests]
    assert [schema["properties"]["2"]["items"]["properties"]["needs"]["maximum"] for schema in schemas] == [
        3,
        1,
    ]
    assert "needs 1 (predicted): 3 uses 1" in cli(*command).out
    assert (cli(*command).code, len(requests)) == (0, 4)


def test_server_without_json_schema_support_is_asked_without_it(server):
    requests = queue_responses(server, build_error(400, "'response_format' is not supported"), JOIN)
    assert propter.plan(text=TEXT, model="openai:m").groups == [[0, 1], [2]]
    assert ["response_format" in request for request in requests] == [True, False]


def test_truncated_prompt_is_refused(server):
    server.respond = lambda _: build_response(build_reply({}, 100), prompt_tokens=1_026)
    with pytest.raises(InputError, match="truncated the prompt"):
        propter.plan(text="Wash the rice in cold water.\n" * 100, model="openai:m")


def test_default_max_tokens_grows_with_the_step_count(server):
    requests = queue_responses(server, *[build_reply({}, 100)] * 2)
    for settings in [None, {"max_tokens": 500}]:
        propter.plan(text="Go.\n" * 100, model="openai:m", settings=settings)
    assert [request["max_tokens"] for request in requests] == [8_000, 500]


def test_stated_dependencies_override_the_reply(server):
    queue_responses(server, build_reply({1: [2], 3: [1]}))
    assert list_pairs(propter.plan(text=TEXT, model="openai:m").edges) == [(0, 2), (1, 0)]
    plan = propter.plan(text=TEXT, model="openai:m", dependent=[(0, 1)])
    assert (plan.groups, plan.reasons) == ([[0], [1, 2]], {(0, 2): "3 uses 1"})
    assert list_pairs(propter.plan(text=TEXT, model="openai:m", independent=[(0, 2)]).edges) == [(1, 0)]


def test_shots_are_asked_pair_by_pair(server):
    plan = propter.plan(text=TEXT, model="openai:m", settings={"shots": 2})
    assert (plan.groups, len(server.billed_prompts)) == ([[0], [1], [2]], 3)


@pytest.mark.parametrize(
    ("output_format", "expected"),
    [
        ("text", ': <b>"x"\ufffd y'),
        ("mermaid", "#60;b#62;#34;x#34;"),
        ("dot", '<b>\\"x\\"'),
        ("html", "&lt;b&gt;&#34;x&#34;"),
    ],
)
def test_reason_is_escaped(server, output_format, expected):
    queue_responses(server, JOIN.replace('"3 uses 1"', json.dumps('<b>"x"\x07\ny')))
    assert expected in propter.render(propter.plan(text=TEXT, model="openai:m"), output_format)
