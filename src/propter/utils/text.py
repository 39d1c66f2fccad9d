"""The Unicode normalization that graph files and sentences share, so that their names match."""

import re
import unicodedata

_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")


def normalize_unicode(text: str) -> str:
    """Apply NFC, remove zero-width characters, and replace curly apostrophes."""
    if text.isascii():
        return text
    return _INVISIBLE.sub("", unicodedata.normalize("NFC", text)).replace("\u2019", "'")
