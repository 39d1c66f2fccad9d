"""The prompt that asks a language model for a whole dependency graph, and the validation of its reply."""

import json
import re
from graphlib import CycleError, TopologicalSorter
from textwrap import shorten
from typing import Any

from propter.errors import InputError, quote_truncated
from propter.extraction.dependency_graph import Pair
from propter.extraction.preprocessing import sanitize_text
from propter.extraction.procedure import Procedure
from propter.models.llm.prompted import PromptConfig
from propter.tasks import plans
from propter.tasks.answer_extraction import strip_reasoning

_PROMPT = """\
Find the dependencies between the steps of this procedure.

{title}{steps}

A step needs another if it uses that step's result, or would fail or be unsafe unless that step is finished \
first. Being listed later is not a dependency. List only direct dependencies, with no cycle.

Reply with one JSON object that has a key for each step from "1" to "{step_count}". Its value lists the \
steps that it needs, each with a reason of at most 12 words. The format is:
{{"1": [], "2": [{{"needs": 1, "reason": "..."}}], ...}}"""

_TOKENS_PER_STEP = 80
_MAX_TOKENS = 16_384  # many hosted models accept no more
_MAX_REASON_LENGTH = 120
_OBJECT_START = re.compile(r'\{\s*+"(?:[Ss]tep ?)?\d')
_STEP_NUMBER = re.compile(r"(?i)(?:step ?)?(\d{1,9})")


def format_prompt(procedure: Procedure) -> str:
    title = f"{procedure.title}\n" if procedure.title else ""
    return _PROMPT.format(
        title=title, steps=plans.format_plan(procedure.texts), step_count=len(procedure.steps)
    )


def estimate_max_tokens(step_count: int) -> int:
    return max(PromptConfig.max_tokens, min(_TOKENS_PER_STEP * step_count, _MAX_TOKENS))


def build_schemas(step_count: int) -> list[dict[str, Any]]:
    """Return the JSON schemas of the first reply and of the retry. The latter cannot express a cycle."""
    steps = range(1, step_count + 1)
    return [
        _build_object_schema({str(step): _build_list_schema(step_count) for step in steps}),
        _build_object_schema({str(step): _build_list_schema(step - 1) for step in steps}),
    ]


def _build_list_schema(max_number: int) -> dict[str, Any]:
    """Prerequisites among steps 1 to `max_number`. The length limits stop a model that repeats itself."""
    number = {"type": "integer", "minimum": 1, "maximum": max(max_number, 1)}
    item = _build_object_schema(
        {"needs": number, "reason": {"type": "string", "maxLength": _MAX_REASON_LENGTH}}
    )
    return {"type": "array", "items": item, "maxItems": max_number}


def _build_object_schema(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def parse_reply(reply: str, step_count: int) -> dict[Pair, str]:
    """Return the reason for each edge. The message of an InputError is also sent to the model."""
    reasons: dict[Pair, str] = {}
    prerequisites: dict[int, list[int]] = {}
    for key, entries in _decode_last_object(strip_reasoning(reply) or ""):
        if (later := _parse_step(key, step_count)) in prerequisites:
            raise InputError(f"it has two keys for step {later + 1}.")
        prerequisites[later] = []
        for entry in entries if isinstance(entries, list) else [None]:
            match dict(entry) if isinstance(entry, tuple) else None:
                case {"needs": number, "reason": str(reason)} if reason.strip():
                    prerequisites[later].append(earlier := _parse_step(number, step_count))
                    reasons[earlier, later] = shorten(
                        sanitize_text(reason), _MAX_REASON_LENGTH, placeholder=" …"
                    )
                case _:
                    raise InputError(
                        f'the value of step {later + 1} is not a list of objects with "needs" and "reason".'
                    )
        if later in prerequisites[later]:
            raise InputError(f"step {later + 1} needs itself.")
    if missing := [step for step in range(step_count) if step not in prerequisites]:
        raise InputError(f"it has no key for step {missing[0] + 1}.")
    try:
        TopologicalSorter(prerequisites).prepare()
    except CycleError as error:
        cycle = " needs ".join(f"step {step + 1}" for step in reversed(error.args[1]))
        raise InputError(f"it has a cycle: {cycle}.") from None
    return reasons


def _decode_last_object(text: str) -> tuple[tuple[str, Any], ...]:
    """Objects become tuples of items, which keeps repeated keys. Prose or a code fence may surround them."""
    if not (starts := list(_OBJECT_START.finditer(text))):
        raise InputError(f"it has no JSON object with step numbers as keys: {quote_truncated(text, 60)}.")
    try:
        return json.JSONDecoder(object_pairs_hook=tuple, strict=False).raw_decode(text, starts[-1].start())[0]
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not valid JSON: {error}.") from None


def _parse_step(value: Any, step_count: int) -> int:
    if not ((match := _STEP_NUMBER.fullmatch(str(value))) and 1 <= int(match[1]) <= step_count):
        raise InputError(
            f"it names step {quote_truncated(str(value), 20)}, but the steps are 1 to {step_count}."
        )
    return int(match[1]) - 1
