"""A chat completions client that adapts its request parameters to the server."""

import json
import os
import re
from dataclasses import replace
from typing import Any

import openai

from propter.errors import InputError
from propter.models.llm.completion import Completion, parse_completion
from propter.utils.progress import log_info

_LOGPROB_PARAMETERS = {"logprobs": True, "top_logprobs": 5}  # some servers allow no more than 5
_PLACEHOLDER_KEY = "no-key-was-given"  # the SDK requires a key, and local servers do not
_MIN_KEY_LENGTH = 5  # a shorter key is a placeholder, and may be an ordinary word
_MAX_MESSAGE_LENGTH = 400
_INVALID_REQUEST_STATUSES = (400, 401, 403, 404, 413, 422)

# An error message that matches means that the server rejects the parameter. One that only says that
# `max_tokens` is too large must not match: the server might ignore `max_completion_tokens`.
_REJECTION_PATTERNS = {
    "response_format": r"response[ _]?format|json[ _]?(?:schema|mode)|structured output",
    "logprobs": r"log[ _-]?prob",
    "max_tokens": r"max_completion_tokens"
    r"|^(?=.*max_tokens).*(?:unsupported|unrecognized|not (?:supported|permitted))",
    "temperature": r"temperature",
}


class ChatClient:
    """Raises InputError if the server rejects a request, and ConnectionError if it fails."""

    def __init__(self, model_name: str, *, max_retries: int, timeout: float) -> None:
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not key and not os.environ.get("OPENAI_BASE_URL"):
            raise InputError("set OPENAI_API_KEY, or OPENAI_BASE_URL for a server that needs no key.")
        if not (key.isascii() and key.isprintable()):
            raise InputError("OPENAI_API_KEY contains a character that is not printable ASCII.")
        self.model_name = model_name
        self._sdk = openai.OpenAI(api_key=key or _PLACEHOLDER_KEY, max_retries=max_retries, timeout=timeout)
        self.base_url = self._sdk.base_url
        self._rejected_parameters: set[str] = set()

    def request_completion(
        self, prompt: str, max_tokens: int, temperature: float, schema: dict[str, Any] | None = None
    ) -> Completion:
        """A server that supports it constrains the reply to the JSON `schema`."""
        parameters = self._build_parameters(max_tokens, temperature, schema)
        try:
            response = self._sdk.chat.completions.with_raw_response.create(
                model=self.model_name, messages=[{"role": "user", "content": prompt}], **parameters
            )
            completion = parse_completion(_decode_body(response.text))
        except (openai.OpenAIError, ValueError) as error:
            message = _get_error_message(error)
            if self._record_rejection(parameters, message):
                return self.request_completion(prompt, max_tokens, temperature, schema)
            is_invalid = getattr(error, "status_code", None) in _INVALID_REQUEST_STATUSES
            raise (InputError if is_invalid else ConnectionError)(self.format_error(message)) from None
        return replace(completion, text=self._redact_key(completion.text))

    def format_error(self, message: str) -> str:
        printable = "".join(filter(str.isprintable, " ".join(self._redact_key(message).split())))
        return f"{self.model_name} at {self.base_url.host}: {printable[:_MAX_MESSAGE_LENGTH].rstrip('.')}."

    def _build_parameters(
        self, max_tokens: int, temperature: float, schema: dict[str, Any] | None
    ) -> dict[str, Any]:
        # `max_tokens` is tried first: a server without it says so, while Ollama ignores the newer name.
        rejected = self._rejected_parameters
        parameters: dict[str, Any] = {
            "max_completion_tokens" if "max_tokens" in rejected else "max_tokens": max_tokens
        }
        if temperature or "temperature" not in rejected:
            parameters["temperature"] = temperature
        if schema and "response_format" not in rejected:
            json_schema = {"name": "reply", "strict": True, "schema": schema}
            parameters["response_format"] = {"type": "json_schema", "json_schema": json_schema}
        if not schema and parameters.get("temperature") == 0 and "logprobs" not in rejected:
            parameters |= _LOGPROB_PARAMETERS
        return parameters

    def _record_rejection(self, parameters: dict[str, Any], error_message: str) -> bool:
        """Return whether `error_message` rejects one of `parameters` that a retry can do without."""
        for name, pattern in _REJECTION_PATTERNS.items():
            if name in parameters and re.search(pattern, error_message, re.IGNORECASE | re.DOTALL):
                if name == "temperature":
                    if parameters[name]:  # the user's choice is never dropped
                        return False
                    if name not in self._rejected_parameters:
                        log_info(f"{self.model_name} rejects temperature=0, so it samples at its default.")
                self._rejected_parameters.add(name)
                return True
        return False

    def _redact_key(self, text: str) -> str:
        """Servers quote the key in their error messages."""
        key = self._sdk.api_key
        return text.replace(key, "[key]") if len(key) >= _MIN_KEY_LENGTH else text


def _decode_body(body: str) -> Any:
    try:
        return json.loads(body)
    except ValueError:  # such as a proxy's HTML page
        return body


def _get_error_message(error: Exception) -> str:
    # The SDK's own message omits a body that is not in OpenAI's format, such as Gemini's or Mistral's.
    if isinstance(error, openai.APIStatusError):
        return _flatten_json({f"status {error.status_code}": _decode_body(error.response.text)})
    return _flatten_json(list(error.args))


def _flatten_json(value: Any) -> str:
    match value:
        case dict():
            return ", ".join(f"{key}: {_flatten_json(item)}" for key, item in value.items() if item)
        case list():
            return ", ".join(map(_flatten_json, value))
    return str(value)
