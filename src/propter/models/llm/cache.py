"""The reply cache: one JSON file per request."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path

from propter.errors import InputError
from propter.models.llm.completion import Completion
from propter.models.llm.prompted import PromptConfig
from propter.utils import storage
from propter.utils.config import parse_config


def get_cache_path(base_url: str, model_name: str, prompt: str, settings: PromptConfig) -> Path:
    # A stored format, independent of the parameters that are sent. Any change discards users' caches.
    request = {
        "model": model_name,
        "messages": [{"role": "user", "content": prompt}],
        "max_completion_tokens": settings.max_tokens,
        "temperature": settings.temperature,
        "logprobs": True,
        "top_logprobs": 5,
    }
    seed = settings.seed if settings.temperature else None
    digest = hashlib.sha256(json.dumps([base_url, request, seed]).encode()).hexdigest()
    return storage.get_cache_directory("replies") / digest[:2] / f"{digest}.json"


def read_completion(path: Path) -> Completion | None:
    """Return None if the entry is missing, corrupt or an empty reply."""
    try:
        completion = parse_config(Completion, storage.read_json(path))
    except InputError:
        return None
    return completion if completion.text.strip() else None


def write_completion(path: Path, completion: Completion) -> None:
    if completion.text.strip():  # an empty reply is often a transient server fault
        storage.write_json(path, asdict(completion))
