"""Prompts, completions and grading for training with traces and certificates. It needs no extra."""

import json
import re

from propter.errors import InputError, error_context
from propter.example import Example, format_label
from propter.tasks import detect_task, get_formal_task, normalize_names
from propter.tasks.answer_extraction import extract_answer, strip_reasoning
from propter.tasks.axioms.axiom import Axiom, parse_axiom
from propter.tasks.base import Certificate, FormalTask
from propter.tasks.prompts import format_question

REPLY_FORMAT = 'End your reply with a line "Certificate: ..." and then a line "Answer: Yes" or "Answer: No".'

# A line that starts with the label, in any markup. Its value ends with the line, or where the answer starts.
_CERTIFICATE = re.compile(
    r"^[^\w\n]*+(?:final )?certificate[* ]{0,3}:((?:(?!\banswer[* ]{0,3}:).)*+)", re.IGNORECASE | re.MULTILINE
)


def resolve_example(example: Example) -> tuple[FormalTask, Example]:
    """Return the task that solves `example`, and the example that its methods take.

    Raises InputError if there is no such task, or if it contradicts the label.
    """
    if not detect_task(example := example.to_formal()):
        raise InputError(
            "no solver reads this question, so it has no proof or certificate. "
            "Pass `task`, or leave `proofs` and `certificates` false."
        )
    task, solvable = get_formal_task(example), normalize_names(example)
    if example.label is not None and task.compute_label(solvable) != example.label:
        raise InputError("the label is wrong, so it has no proof. `propter audit --fix` corrects it.")
    return task, solvable


def _require_certificate(task: FormalTask, solvable: Example) -> Certificate:
    if not (certificate := task.build_certificate(solvable)):
        raise InputError(f"the task {task.name!r} defines no certificate. Pass certificates=False.")
    return certificate


def format_certificate_prompt(example: Example) -> str:
    with error_context(example.location):
        task, solvable = resolve_example(example)
        instruction = _require_certificate(task, solvable).instruction
    if example.to_formal() is not example:  # prose may describe a variable without naming it
        instruction += (
            f" Call the variables {', '.join(sorted(task.grammar.list_variables(solvable.premise)))}."
        )
    return f"{format_question(example)}\n\n{REPLY_FORMAT} {instruction}"


def write_completion(example: Example, *, trace: bool = False, certificate: bool = False) -> str:
    """Return the solver's reply: its `trace` in a <think> block, its `certificate`, and then the answer."""
    with error_context(example.location):
        task, solvable = resolve_example(example)
        reply = answer = format_label(task.compute_label(solvable))
        if certificate:
            reply = f"Certificate: {_require_certificate(task, solvable).reference}\nAnswer: {answer}"
        if trace:
            steps = [*task.write_trace(solvable), f"So the answer is {answer}."]
            reply = "\n".join(["<think>", *steps, "</think>", "", reply])
    return reply


def grade_certified_reply(reply: str, example: Example) -> bool:
    """Whether `reply`, outside its reasoning, has the correct answer and one certificate, which is valid."""
    text = strip_reasoning(reply) or ""
    candidates = {" ".join(value.strip("*` \t\r").split()) for value in _CERTIFICATE.findall(text)} - {""}
    if len(candidates) != 1:
        return False
    with error_context(example.location):
        task, solvable = resolve_example(example)
        answer = extract_answer(_CERTIFICATE.sub("", text))  # a variable may be called "No"
        return answer == task.compute_label(solvable) and _require_certificate(task, solvable).verify(
            *candidates
        )


def serialize_example(example: Example) -> str:
    """Return `example` and its axiom as JSON. A string fits one column, whatever keys `meta` has."""
    axiom = example.task.source if isinstance(example.task, Axiom) else None
    return json.dumps({"row": example.to_row(), "axiom": axiom}, default=str)


def deserialize_example(text: str) -> Example:
    record = json.loads(text)
    example = Example.from_row(record["row"])
    example.task = record["axiom"] and parse_axiom(record["axiom"])
    return example
