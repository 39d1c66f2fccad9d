"""Detection of a server that truncates long prompts without an error, as Ollama does.

The server's tokenizer is unknown, so `usage.prompt_tokens` alone proves little. A probe request
extends the prompt by half: a token count that does not change is the server's limit.
"""

from collections.abc import Callable
from threading import Lock

from propter.errors import InputError

_MIN_PLAUSIBLE_TOKENS = 32  # a lower count is a placeholder, not a context length
_MIN_CONTEXT_TOKENS = 500  # a prompt below this is probed only if it has more words than tokens
_TOLERANCE_TOKENS = 4


def has_too_few_tokens(prompt: str, token_count: int) -> bool:
    """Whether the server reported fewer tokens than `prompt` has words."""
    return _MIN_PLAUSIBLE_TOKENS <= token_count < len(prompt.split())


class TruncationDetector:
    def __init__(self, count_tokens: Callable[[str], int]) -> None:
        """`count_tokens` sends a prompt, and returns the response's `usage.prompt_tokens`."""
        self._count_tokens = count_tokens
        self._verified_length = self._verified_token_count = 0
        self._lock = Lock()  # one probe usually covers all concurrent requests

    def is_truncated(self, prompt: str, token_count: int) -> bool:
        is_suspect = has_too_few_tokens(prompt, token_count)
        if not (is_suspect or _MIN_CONTEXT_TOKENS <= token_count < len(prompt)):
            return False
        with self._lock:
            is_verified = len(prompt) <= self._verified_length and token_count < self._verified_token_count
            if is_verified and not is_suspect:
                return False
            try:
                probe_token_count = self._count_tokens(f"{prompt[: len(prompt) // 2]}\n{prompt}")
            except InputError:  # this server rejects what does not fit
                probe_token_count = 2 * token_count
            if probe_token_count > 1.3 * token_count:  # the probe fit too, so slightly longer prompts will
                self._verified_length = len(prompt) * 5 // 4
                self._verified_token_count = probe_token_count
            return abs(probe_token_count - token_count) <= _TOLERANCE_TOKENS
