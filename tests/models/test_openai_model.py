"""`openai:` models, against a mock server on loopback."""

import json
import math
import re
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
from mock_server import KEY, build_error, build_response

import propter
from propter import Example, InputError
from propter.models.llm.client import ChatClient

ROWS = [(f"a{index} causes b.", f"Does a{index} cause b?", "Yes") for index in range(12)]
EXAMPLES = [Example(*row) for row in ROWS]


def build_logprobs(first_token, probabilities):
    alternatives = [{"token": token, "logprob": p and math.log(p)} for token, p in probabilities.items()]
    return {"content": [{"token": first_token, "logprob": None, "top_logprobs": alternatives}]}


def build_chain(edge_count):
    """An example whose prompt has about 4 tokens per edge for `count_tokens`."""
    premise = " ".join(f"n{index} causes n{index + 1}." for index in range(edge_count))
    return Example(premise, "Does n0 cause n1?")


def count_tokens(request):
    return len(re.findall(r"\w+|\S", request["messages"][0]["content"]))


def predict_single(settings=None):
    return propter.load("openai:m", settings).predict(EXAMPLES[:1])[0]


def test_unanswered_replies_are_counted_separately(server, cli, write):
    replies = iter(
        [
            build_response("**No**"),
            build_response("Not necessarily"),
            build_response("No", "length"),
            build_response(None),
        ]
    )
    server.respond = lambda _: next(replies)
    file = write(
        "a.jsonl", [(premise, "Does b cause " + premise[:2] + "?", "No") for premise, _, _ in ROWS[:4]]
    )
    report = json.loads(
        cli("evaluate", "openai:m", file, "--set", "concurrency=1", "--json", "-o", "out").out
    )
    assert (report["results"][0]["accuracy"], report["results"][0]["unanswered"]) == (0.25, 3)
    assert report["usage"] == {
        "requests": 4,
        "cached_replies": 0,
        "prompt_tokens": 40,
        "reply_tokens": 8,
        "cut_off": 1,
    }
    server.respond = lambda _: build_response(None)
    rows = cli("predict", "openai:m", file).rows
    assert [(row["prediction"], row["p_yes"]) for row in rows] == [("No", 0), *[(None, None)] * 3]
    assert "Unanswered" in cli("evaluate", "openai:m", file).out
    assert propter.compare("out", "out")[0].baseline.macro_f1 == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("text", "logprobs", "expected"),
    [
        ("Yes", build_logprobs("Yes", {"Yes": 0.5, "No": 0.2, " yes": 0.1}), 0.75),
        ("No.", build_logprobs("▁No", {"▁No": 0.6, "▁Yes": 0.2}), 0.25),
        ("Yes", build_logprobs("Yes", {"Yes": 0.9, "No": None}), 1),
        ("Yes", build_logprobs("Yes", {"Yes": None, "No": 0.1}), 1),
        ("No", build_logprobs("No", {"No": 0.9, "Yes": math.nan, None: 0.1}), 0),
        ("Yes", build_logprobs("Yes", {"Yes": 2e-6, "No": 1e-6}), 1),
        ("Yes", build_logprobs("Yes", {"Yes": 0.4, "No": 0.3, "no": 0.3}), 1),
        ("No", build_logprobs("<|channel|>", {"<|channel|>": 0.7, "No": 0.2, "Yes": 0.1}), 0),
        ("So, yes.", build_logprobs("Yes", {"Yes": 0.6, "No": 0.4}), 1),
        ("Yes", {"content": [{"token": "Yes", "logprob": -0.1, "top_logprobs": None}]}, 1),
        ("Yes", {"content": None}, 1),
        ("Yes", {"tokens": ["Yes"], "token_logprobs": [-0.1]}, 1),
        ("No", [], 0),
    ],
)
def test_likelihoods_are_used_only_if_they_describe_the_answer(server, text, logprobs, expected):
    server.respond = lambda _: build_response(text, logprobs=logprobs)
    assert [predict_single(), predict_single()] == pytest.approx([expected] * 2)
    assert len(server.billed_prompts) == 1


@pytest.mark.parametrize(("text", "expected"), [("No", 0), ("Yes", 1)])
def test_sample_is_the_prediction_above_temperature_zero(server, text, expected):
    server.respond = lambda _: build_response(text, logprobs=build_logprobs(text, {"Yes": 0.8, "No": 0.2}))
    assert predict_single({"temperature": 1}) == expected


@pytest.mark.parametrize("finish_reason", ["length", "model_length", "MAX_TOKENS", "content_filter"])
def test_truncated_reply_is_unanswered(server, finish_reason):
    server.respond = lambda _: build_response("No", finish_reason)
    assert predict_single() is None


def test_reasoning_parts_of_the_content_are_ignored(server):
    reasoning = [{"type": "thinking", "thinking": [{"type": "text", "text": "No."}]}]
    reasoning += [{"type": "reasoning", "text": "No."}]
    server.respond = lambda _: build_response([*reasoning, {"type": "text", "text": "Yes"}], "eos")
    assert predict_single() == 1


def build_validation_error(parameter):
    detail = {"type": "extra_forbidden", "loc": ["body", parameter], "msg": "Extra inputs are not permitted"}
    return 422, {"object": "error", "message": {"detail": [detail]}}


REJECTIONS_BY_SERVER = {
    "gemini": {"logprobs": (400, [{"error": {"code": 400, "message": "Logprobs is not enabled for m"}}])},
    "mistral": {name: build_validation_error(name) for name in ("max_completion_tokens", "top_logprobs")},
    "openai-reasoning": {
        "max_tokens": build_error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        "logprobs": build_error(403, "You are not allowed to request logprobs from this model"),
        "temperature": build_error(400, "Unsupported value: 'temperature' does not support 0"),
    },
    "strict-schema": {"max_tokens": build_validation_error("max_tokens")},
    "internal-error": {"logprobs": build_error(500, "Log probabilities are unavailable")},
    "gateway": {"logprobs": build_error(200, "upstream: logprobs is not supported")},
}


@pytest.mark.parametrize("server_name", REJECTIONS_BY_SERVER)
def test_rejected_parameters_are_replaced_once(server, server_name):
    rejections, requests = REJECTIONS_BY_SERVER[server_name], []

    def respond(request):
        requests.append(request)
        return next((error for name, error in rejections.items() if name in request), build_response("No"))

    server.respond = respond
    settings = {"max_tokens": 77, "retries": 0, "concurrency": 1}
    assert propter.load("openai:m", settings).predict(EXAMPLES) == [0] * 12
    assert len(requests) <= 12 + len(rejections)
    assert [value for name, value in requests[-1].items() if name.startswith("max_")] == [77]


def test_token_limit_reaches_a_server_that_reads_only_max_tokens(server):
    server.respond = lambda request: build_response(
        "Yes", "length" if request.get("max_tokens") == 1 else "stop"
    )
    assert predict_single({"max_tokens": 1}) is None


@pytest.mark.parametrize(
    ("parameter", "message"),
    [("max_tokens", "max_tokens must be below 9"), ("temperature", "bad temperature")],
)
def test_rejected_setting_value_is_an_error(server, parameter, message):
    server.respond = lambda request: (
        build_error(400, message) if parameter in request else build_response("Yes")
    )
    with pytest.raises(InputError, match=message):
        predict_single({"temperature": 0.5})


@pytest.mark.parametrize(
    ("response", "error_type", "message"),
    [
        ((400, [{"error": {"message": "API key not valid"}}]), InputError, "API key not valid"),
        ((404, {"error": "model 'm' not found"}), InputError, "'m' not found"),
        ((413, "Payload \x1b[2Jtoo large"), InputError, r"Payload \[2Jtoo large"),
        (build_error(402, "Insufficient balance"), ConnectionError, "Insufficient balance"),
        (build_error(200, "Provider is overloaded"), ConnectionError, "Provider is overloaded"),
        ((200, [{"error": {"message": "Quota used"}}]), ConnectionError, "Quota used"),
        (build_response("Yes", error={"message": "Upstream closed"}), ConnectionError, "Upstream closed"),
        (
            build_response("Yes", "insufficient_system_resource"),
            ConnectionError,
            "insufficient_system_resource",
        ),
        ((200, "<html>Sign in</html>"), ConnectionError, "/v1.*Sign in"),
        ((200, {"choices": []}), ConnectionError, "not a chat completion"),
    ],
)
def test_failure_reports_the_server_message(server, response, error_type, message):
    server.respond = lambda _: response
    with pytest.raises(error_type, match=message):
        predict_single({"retries": 0})


@pytest.mark.parametrize(
    ("context_length", "truncated_length", "edge_count"),
    [(2048, 2048, 515), (2048, 1026, 515), (3000, 3000, 3000), (128, 128, 100)],
)
def test_silently_truncated_prompt_is_an_error(server, context_length, truncated_length, edge_count):
    def respond(request):
        token_count = count_tokens(request)
        return build_response(
            "Yes", prompt_tokens=token_count if token_count <= context_length else truncated_length
        )

    server.respond = respond
    fitting = [build_chain(context_length // divisor) for divisor in (16, 8, 5)]
    model = propter.load("openai:m")
    assert model.predict(fitting) == [1] * 3
    for _ in range(2):  # the truncated reply must not be cached
        with pytest.raises(InputError, match=f"truncated the prompt to {truncated_length:,} tokens"):
            model.predict([build_chain(edge_count)])


@pytest.mark.parametrize(("context_length", "probe_count"), [(10_000, 1), (900, 0)])
def test_long_prompts_share_one_truncation_probe(server, context_length, probe_count):
    def respond(request):
        token_count = count_tokens(request)
        return (
            build_response("Yes", prompt_tokens=token_count)
            if token_count <= context_length
            else build_error(400)
        )

    server.respond = respond
    model = propter.load("openai:m")
    assert model.predict([build_chain(edge_count) for edge_count in range(200, 210)]) == [1] * 10
    assert model.usage["requests"] == len(server.billed_prompts) == 10 + probe_count


@pytest.mark.parametrize("text", ["", " \n", None])
def test_empty_reply_is_not_cached(server, text):
    server.respond = lambda _: build_response(text)
    assert (predict_single(), list(Path().rglob("*.json"))) == (None, [])


@pytest.mark.parametrize(
    "fields", [{"text": ""}, {"text": "No", "prompt_tokens": 64}], ids=["empty", "truncated"]
)
def test_unusable_cache_entry_is_requested_again(server, fields):
    model, examples = propter.load("openai:m"), [build_chain(50)]
    model.predict(examples)
    [path] = Path().rglob("*.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))
    assert (model.predict(examples), len(server.billed_prompts)) == ([1], 2)


# Version 0.1.0 wrote this entry under both digests below.
RELEASED_CACHE_ENTRY = """{
  "text": "Yes.",
  "cut_off": false,
  "prompt_tokens": 10,
  "reply_tokens": 2,
  "likelihoods": {
    "yes": 0.6,
    "no": 0.2
  }
}
"""


@pytest.mark.parametrize(
    ("settings", "digest", "expected"),
    [
        ({}, "5ab795dd94b85f712744e792875b53753ecd2b994219eb4aae2d4cbfb205f078", 0.75),
        (
            {"temperature": 0.7, "seed": 3, "max_tokens": 64},
            "aedd8be6fe6cfa6da3520b63700655658204e39d74fd22bd53efc327bb46d62a",
            1,
        ),
    ],
)
def test_released_cache_entry_is_used(temp_cache, monkeypatch, settings, digest, expected):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:46013/v1")
    monkeypatch.setattr(ChatClient, "request_completion", lambda *_: pytest.fail("cache miss"))
    path = Path("cache/propter/replies", digest[:2], f"{digest}.json")
    path.parent.mkdir(parents=True)
    path.write_text(RELEASED_CACHE_ENTRY)
    assert predict_single(settings) == pytest.approx(expected)


def test_new_cache_entry_has_the_released_format(server):
    server.respond = lambda _: build_response("Yes.", logprobs=build_logprobs("Yes", {"Yes": 0.6, "No": 0.2}))
    predict_single()
    assert [path.read_text() for path in Path().rglob("*.json")] == [RELEASED_CACHE_ENTRY]


def test_requests_are_concurrent(server):
    barrier = threading.Barrier(4, timeout=20)
    server.respond = lambda _: build_response("Yes" if barrier.wait() == 0 else "No")
    assert sum(propter.load("openai:m", {"concurrency": 4}).predict(EXAMPLES)) == 3


@pytest.mark.parametrize("fault", [build_error(429), build_error(500), None], ids=["429", "500", "dropped"])
def test_transient_failure_is_retried(server, fault):
    attempts = Counter()

    def respond(request):
        attempts[prompt := request["messages"][0]["content"]] += 1
        return fault if attempts[prompt] == 1 else build_response("Yes")

    server.respond = respond
    assert propter.load("openai:m").predict(EXAMPLES * 2) == [1] * 24
    assert len(server.billed_prompts) == 12


def test_persistent_failure_keeps_completed_replies(server, cli, write):
    server.respond = lambda _: build_response("Yes") if len(server.billed_prompts) < 5 else build_error(500)
    result = cli("evaluate", "openai:m", write("a.jsonl", ROWS), "--set", "retries=1")
    assert (result.code, "Run the same command to resume" in result.err) == (1, True)
    server.respond = lambda _: build_response("Yes")
    assert propter.load("openai:m").predict(EXAMPLES) == [1] * 12
    assert len(server.billed_prompts) == 12


def test_killed_evaluation_resumes_from_the_cache(server, write):
    def respond(_):
        return build_response("Yes") if len(server.billed_prompts) < 6 else process.kill()

    server.respond = respond
    command = ["predict", "openai:m", write("a.jsonl", ROWS), "--set", "concurrency=1"]
    process = subprocess.Popen([sys.executable, "-m", "propter", *command])
    assert process.wait() == -9
    server.respond = lambda _: build_response("Yes")
    model = propter.load("openai:m")
    assert model.predict(EXAMPLES) == [1] * 12
    assert (len(server.billed_prompts), model.usage["cached_replies"]) == (12, 6)


def test_cache_key_covers_server_model_and_settings(server, monkeypatch):
    changes = [{}, {"shots": 2}, {"max_tokens": 9}, {"temperature": 1}, {"temperature": 1, "seed": 1}]
    for settings in changes * 2:
        propter.load("openai:m", settings).predict(EXAMPLES[:1])
    propter.load("openai:other").predict(EXAMPLES[:1])
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/other/v1")
    propter.load("openai:m").predict(EXAMPLES[:1])
    assert len(server.billed_prompts) == len(changes) + 2


def test_api_key_is_redacted_from_files_and_messages(server, cli, write):
    server.respond = lambda _: build_response([{"type": "text", "text": f"{KEY} is over budget"}])
    results = [cli("evaluate", "openai:m", write("a.jsonl", ROWS), "-o", "out")]
    server.respond = lambda _: build_error(401, f"Incorrect key: {KEY}")
    results.append(cli("evaluate", "openai:other", "a.jsonl"))
    assert (results[1].code, "Incorrect key: [key]" in results[1].err) == (2, True)
    written = [path.read_text() for path in Path().rglob("*") if path.is_file()]
    assert KEY not in str([results, written])


def test_context_length_error_names_the_row(server, write):
    server.respond = lambda _: build_error(400, "the maximum context length is 8 tokens")
    with pytest.raises(InputError, match=r"a\.jsonl, line 1: .*maximum context length"):
        propter.evaluate("openai:m", write("a.jsonl", ROWS[:1]))
