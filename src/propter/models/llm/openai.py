"""A model on any OpenAI-compatible server, with concurrent requests and cached replies."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from threading import Lock
from typing import Annotated, Any, TypeVar

from propter.errors import InputError, error_context
from propter.models.llm.cache import get_cache_path, read_completion, write_completion
from propter.models.llm.client import ChatClient
from propter.models.llm.completion import Completion
from propter.models.llm.prompted import PromptConfig, PromptedModel
from propter.models.llm.truncation import TruncationDetector, has_too_few_tokens
from propter.utils.config import NonNegativeInt, PositiveFloat, PositiveInt, max_value
from propter.utils.progress import ProgressCallback

T = TypeVar("T")

_MIN_JSON_PROBE_TOKENS = 1_000  # a server that truncates below this could not hold the reply either
_PROBE_MAX_TOKENS = 16  # some servers accept no fewer
_USAGE_KEYS = ("requests", "cached_replies", "prompt_tokens", "reply_tokens", "cut_off")


@dataclass(frozen=True)
class OpenAIConfig(PromptConfig):
    concurrency: Annotated[PositiveInt, max_value(1_000)] = 8
    retries: NonNegativeInt = 6
    timeout: PositiveFloat = 600.0  # seconds
    cache: bool = True


class OpenAIModel(PromptedModel):
    settings: OpenAIConfig

    def __init__(self, name: str, settings: OpenAIConfig) -> None:
        super().__init__(settings)
        self.name = name
        self._client = ChatClient(name, max_retries=settings.retries, timeout=settings.timeout)
        self._truncation_detector = TruncationDetector(
            lambda prompt: self._send_request(prompt, _PROBE_MAX_TOKENS).prompt_tokens
        )
        self._usage_lock = Lock()

    def _score_prompts(
        self, prompts: list[str], locations: list[str], on_progress: ProgressCallback
    ) -> list[float | None]:
        prompt_counts = Counter(prompts)
        first_locations = dict(zip(prompts[::-1], locations[::-1], strict=True))
        p_yes = {}
        pool = ThreadPoolExecutor(self.settings.concurrency)
        try:
            futures = {
                pool.submit(self._get_completion, prompt, self._request_untruncated): prompt
                for prompt in prompt_counts
            }
            for future in as_completed(futures):
                with error_context(first_locations[prompt := futures[future]]):
                    completion = future.result()
                self._add_usage(cut_off=int(completion.cut_off))
                p_yes[prompt] = completion.compute_p_yes(is_sampled=self.settings.temperature > 0)
                on_progress(prompt_counts[prompt])
        except ConnectionError as error:
            if self.settings.cache:
                raise ConnectionError(f"{error} Run the same command to resume.") from None
            raise
        finally:
            pool.shutdown(cancel_futures=True)  # requests in flight are billed, so they finish and are cached
        return [p_yes[prompt] for prompt in prompts]

    def request_json(self, prompt: str, schemas: Sequence[dict[str, Any]], parse: Callable[[str], T]) -> T:
        """Return `parse(reply)`, which raises InputError for an invalid reply.

        Each of `schemas` is for one attempt. Only a valid reply is cached, so a failure is not repeated.
        """

        def request_valid(prompt: str) -> Completion:
            feedback = ""
            for schema in schemas:
                completion = self._request_untruncated(prompt + feedback, schema)
                self._add_usage(cut_off=int(completion.cut_off))
                try:
                    if completion.cut_off:
                        raise InputError(f"it was cut off, with max_tokens={self.settings.max_tokens}.")
                    parse(completion.text)
                    return completion
                except InputError as error:
                    cause = str(error)
                    feedback = f"\n\nYour previous reply was invalid: {cause} Reply again."
            raise InputError(self._client.format_error(f"the reply is still invalid after a retry: {cause}"))

        return parse(self._get_completion(prompt, request_valid).text)

    def _get_completion(self, prompt: str, request: Callable[[str], Completion]) -> Completion:
        if not self.settings.cache:
            return request(prompt)
        path = get_cache_path(str(self._client.base_url), self.name, prompt, self.settings)
        if (completion := read_completion(path)) and not has_too_few_tokens(prompt, completion.prompt_tokens):
            self._add_usage(cached_replies=1)
            return completion
        path.parent.mkdir(parents=True, exist_ok=True)  # an unwritable cache fails before a billed request
        write_completion(path, completion := request(prompt))
        return completion

    def _request_untruncated(self, prompt: str, schema: dict[str, Any] | None = None) -> Completion:
        completion = self._send_request(prompt, self.settings.max_tokens, schema)
        token_count = completion.prompt_tokens
        is_suspect = (
            not schema or token_count >= _MIN_JSON_PROBE_TOKENS or has_too_few_tokens(prompt, token_count)
        )
        if is_suspect and self._truncation_detector.is_truncated(prompt, token_count):
            message = (
                f"the server truncated the prompt to {token_count:,} tokens. Increase its "
                "context length (OLLAMA_CONTEXT_LENGTH for Ollama), or use fewer shots."
            )
            raise InputError(self._client.format_error(message))
        return completion

    def _send_request(self, prompt: str, max_tokens: int, schema: dict[str, Any] | None = None) -> Completion:
        completion = self._client.request_completion(prompt, max_tokens, self.settings.temperature, schema)
        self._add_usage(
            requests=1, prompt_tokens=completion.prompt_tokens, reply_tokens=completion.reply_tokens
        )
        return completion

    def _add_usage(self, **counts: int) -> None:
        with self._usage_lock:
            self.usage.update(dict.fromkeys(_USAGE_KEYS, 0) | counts)
