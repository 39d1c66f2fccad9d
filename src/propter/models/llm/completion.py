"""A server's reply, parsed from the chat completions response."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from propter.example import threshold_probability
from propter.models.llm.prompted import MIN_ANSWER_MASS
from propter.tasks.answer_extraction import TRUNCATION_REASONS, extract_answer

_ANSWER_WORDS = ("yes", "no")
_FAILURE_REASONS = ("error", "abort", "insufficient_system_resource")


@dataclass(frozen=True)
class Completion:
    """The field names are the keys of a cache entry."""

    text: str
    cut_off: bool
    prompt_tokens: int  # 0 if the server does not report it
    reply_tokens: int
    likelihoods: dict[str, float] = field(default_factory=dict)  # of "yes" and "no" as the first token

    def compute_p_yes(self, *, is_sampled: bool) -> float | None:
        """The text determines the answer. The likelihoods of a greedy reply add a confidence to it."""
        if (answer := extract_answer(self.text, truncated=self.cut_off)) is None:
            return None
        yes, no = (self.likelihoods.get(word, 0) for word in _ANSWER_WORDS)
        if is_sampled or yes + no < MIN_ANSWER_MASS:
            return float(answer)
        p_yes = yes / (yes + no)
        return p_yes if threshold_probability(p_yes) == answer else float(answer)


def parse_completion(response: Any) -> Completion:
    """Raise ValueError(details) if the decoded `response` has no completion."""
    match response:  # gateways report an upstream error with status 200
        case {"error": error} if error:
            raise ValueError(error)
        case {"choices": [{"error": error}, *_]} if error:
            raise ValueError(error)
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            finish_reason = str(choice.get("finish_reason")).lower()
            if finish_reason in _FAILURE_REASONS:
                raise ValueError(f"generation failed with finish_reason {finish_reason!r}")
            text, usage = _get_text(message.get("content")), response.get("usage") or {}
            return Completion(
                text=text,
                cut_off=finish_reason in TRUNCATION_REASONS,
                prompt_tokens=int(usage.get("prompt_tokens") or 0),
                reply_tokens=int(usage.get("completion_tokens") or 0),
                likelihoods=_get_likelihoods(choice.get("logprobs"), text),
            )
    raise ValueError({"not a chat completion (check that OPENAI_BASE_URL ends in /v1)": response})


def _get_text(content: Any) -> str:
    """`content` is a string, null, or a list of parts in which reasoning has its own type."""
    match content:
        case list():
            return "".join(map(_get_text, content))
        case str(text) | {"type": "text" | "output_text", "text": str(text)}:
            return text
    return ""


def _get_likelihoods(logprobs: Any, text: str) -> dict[str, float]:
    likelihoods: dict[str, float] = defaultdict(float)
    match logprobs:
        case {"content": [{"token": str(first_token), "top_logprobs": list(alternatives)}, *_]}:
            # Some servers list the reasoning tokens first, so the token must be the one that starts `text`.
            first_word = _normalize_token(first_token)
            if first_word not in _ANSWER_WORDS or not text.lstrip().lower().startswith(first_word):
                return {}
            for alternative in alternatives:
                match alternative:  # a logprob of -inf arrives as null, and NaN fails the guard
                    case {"token": str(token), "logprob": int(logprob) | float(logprob)} if logprob < 1:
                        likelihoods[_normalize_token(token)] += math.exp(logprob)
    return {word: likelihoods[word] for word in _ANSWER_WORDS if word in likelihoods}


def _normalize_token(token: str) -> str:
    return token.strip().lstrip("▁Ġ").lower()  # how SentencePiece and byte-level BPE write a space
