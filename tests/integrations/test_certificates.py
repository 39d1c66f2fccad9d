import subprocess
import sys
from dataclasses import replace

import pytest

import propter
from propter import Example, InputError
from propter.integrations.certificates import (
    deserialize_example,
    format_certificate_prompt,
    grade_certified_reply,
    serialize_example,
    write_completion,
)
from propter.tasks import transitivity
from propter.tasks.answer_extraction import extract_answer

EXAMPLE = Example("a causes b. b causes No. a causes c. c causes No.", "Does a cause No?", "Yes")
VALID = "path: a -> b -> No; effects: b, c, No; causes of first: none; causes of second: a, b, c"
OTHER_VALID = VALID.replace("-> b", "-> c")


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (f"Certificate: {VALID}\nAnswer: Yes", True),
        (f"Certificate: {OTHER_VALID}. Answer: Yes", True),
        (f"I need a certificate: a path.\r\n**Certificate:** `{VALID}`\r\n\r\n**Answer:** yes", True),
        (f"<think>\nCertificate: none\nAnswer: No\n</think>\nCertificate: {VALID}\nAnswer: Yes", True),
        (f"Certificate: {VALID}\nCertificate:  {VALID}\nAnswer: Yes", True),
        (f"Certificate: {VALID}\nCertificate: {OTHER_VALID}\nAnswer: Yes", False),
        (f"Certificate: {VALID} Certificate: {OTHER_VALID}\nAnswer: Yes", False),
        (f"Certificate: {VALID}\nAnswer: No", False),
        (f"Certificate: {VALID}\nAnswer: Yes\nAnswer: No", False),
        (f"Certificate: {VALID}", False),
        (f"Certificate: {VALID.replace('b, c, No', 'No')}\nAnswer: Yes", False),
        (f"<think>\nCertificate: {VALID}\n</think>\nAnswer: Yes", False),
        (f"<think>\nCertificate: {VALID}\nAnswer: Yes", False),
        ("Certificate:\nAnswer: Yes", False),
        ("", False),
    ],
)
def test_grade_requires_correct_answer_and_one_valid_certificate(reply, expected):
    assert grade_certified_reply(reply, EXAMPLE) is expected


@pytest.mark.parametrize("name", ["everyday", "frontdoor", "corr2cause", "regulation"])
def test_completion_is_graded_correct_after_serialization(name):
    for example in propter.generate(name, count=10):
        restored = deserialize_example(serialize_example(example))
        assert restored == example
        assert restored.meta
        for trace in (False, True):
            assert grade_certified_reply(write_completion(example, trace=trace, certificate=True), restored)
        completion = write_completion(example, trace=True)
        assert extract_answer(completion) == example.label
        assert not grade_certified_reply(completion, restored)


def test_completion_ends_with_verdict():
    completion = write_completion(EXAMPLE, trace=True)
    assert completion.startswith("<think>\nFollow the edges forward from a")
    assert completion.endswith("\nSo the answer is Yes.\n</think>\n\nYes")


def test_prompt_states_question_and_reply_format():
    prompt = format_certificate_prompt(EXAMPLE)
    assert prompt.startswith(f"{EXAMPLE.premise} {EXAMPLE.hypothesis}\n\n")
    assert '"Certificate: ..."' in prompt
    assert prompt.endswith(transitivity.TASK.build_certificate(EXAMPLE).instruction)
    assert "'Yes' or 'No' only" not in prompt


def test_sentence_case_names_are_merged():
    example = Example("Smoking causes tar. Tar causes cancer.", "Does smoking cause cancer?", "Yes")
    reply = "Certificate: Smoking -> Tar -> Cancer; tar, cancer; none; smoking, tar\nAnswer: Yes"
    assert grade_certified_reply(reply, example)


@pytest.mark.parametrize(
    ("example", "message"),
    [
        (replace(EXAMPLE, label=False), "the label is wrong"),
        (Example("It rained.", "Was the street wet?", "Yes"), "no solver reads this question"),
        (replace(EXAMPLE, task=replace(transitivity.TASK, name="custom")), "the task 'custom' defines no"),
    ],
)
def test_example_without_certificate_raises_input_error(example, message):
    with pytest.raises(InputError, match=f"line 3: {message}"):
        format_certificate_prompt(replace(example, location="line 3"))


def test_import_does_not_load_datasets():
    script = "import sys, propter.integrations.certificates; sys.exit('datasets' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
