"""InputError, and the formatting and reporting of its messages."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

# Terminal controls other than tab, LF and CRLF; bidirectional overrides; code points invalid in XML or UTF-8.
_CONTROL_CHARACTERS = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff](?!(?<=\r)\n)"
)


def replace_control_characters(text: str) -> str:
    return _CONTROL_CHARACTERS.sub("\ufffd", text)


class InputError(ValueError):
    """Invalid user input. The message names the input and the cause."""

    def __str__(self) -> str:
        return replace_control_characters(super().__str__())  # a traceback prints it too


class UnsupportedQuestionError(InputError):
    """A valid row of a benchmark that its solver cannot answer. The solver abstains, and other rows go on."""


def format_suggestion(name: str, choices: Iterable[str]) -> str:
    """Return a sentence with the choice closest to `name`, or with all `choices` if there are at most 20."""
    spellings = {choice.casefold(): choice for choice in choices}
    if matches := get_close_matches(name.casefold(), spellings, n=1):
        return f" Did you mean {spellings[matches[0]]!r}?"
    return f" Choose from: {', '.join(spellings.values())}." if 0 < len(spellings) <= 20 else ""


def quote_truncated(text: str, width: int = 120) -> str:
    """Return the repr of `text`, truncated to `width` characters."""
    return repr(text if len(text) <= width else text[:width] + "…")


class error_context:  # noqa: N801
    """Prefix `location` to any InputError raised inside. It runs per row, and @contextmanager is slower."""

    def __init__(self, location: str) -> None:
        self._location = location

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        if self._location and isinstance(error, InputError):
            raise InputError(f"{self._location}: {error}") from None


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Print one message and exit, with status 2 for an InputError and 1 for an OSError or MemoryError."""
    try:
        yield
    except (InputError, OSError, MemoryError) as error:
        print("Error:", replace_control_characters(str(error) or "out of memory."), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
