"""Detection of texts that are not in English, for which English-only tools give meaningless series."""

import math
import re
import unicodedata
from functools import cache
from threading import Lock, Thread
from typing import Any

VERSION = 1
MAX_NON_LATIN_FRACTION = 1 / 3
"""The fraction of a text's letters that may be in other scripts, since English can quote a foreign word."""
MAX_MARGIN = 0.5
"""The highest `_compute_margin` at which a text of six or more words counts as English."""
MAX_SHORT_TEXT_MARGIN = 2.5
"""The same for three to five words, which a name can make look foreign. Shorter texts are always accepted."""
MAX_UNACCENTED_MARGIN = -1.0
"""The same for any text with its accents removed, which accepts "My fiancée ate the crème brûlée"."""
ENGLISH_CODES = ("en", "pcm", "zxx")
"""English, Nigerian Pidgin, which informal English resembles, and the identifier's class for no language."""
NON_WORD_PATTERN = re.compile(r"https?\S*|[@#]\w+")
_load_lock = Lock()


def get_language_error(text: str) -> str | None:
    """Return why `text` does not count as English, as a phrase that follows "The text", or None."""
    text = unicodedata.normalize("NFKC", text)
    letters = [] if text.isascii() else list(filter(str.isalpha, text))
    non_latin = [
        letter
        for letter in letters
        if not (letter.isascii() or unicodedata.name(letter, "").startswith("LATIN"))
    ]
    if len(non_latin) > MAX_NON_LATIN_FRACTION * len(letters):
        return "is not in the Latin script, and the detector reads English only"
    latin_text = text.translate(dict.fromkeys(map(ord, non_latin)))
    words = NON_WORD_PATTERN.sub(" ", latin_text).lower().split()
    normalized = " ".join(words)
    max_margin = MAX_MARGIN if len(words) >= 6 else MAX_SHORT_TEXT_MARGIN if len(words) >= 3 else math.inf
    unaccented = unicodedata.normalize("NFD", normalized).encode("ascii", "ignore").decode()
    if _compute_margin(normalized) > max_margin and _compute_margin(unaccented) > MAX_UNACCENTED_MARGIN:
        return "seems to be in another language, and the detector reads English only"
    return None


def preload_identifier() -> None:
    """Load the language identifier in a thread. It takes 0.3 s, which can overlap the import of torch."""
    Thread(target=_get_identifier).start()


def _compute_margin(text: str) -> float:
    """Return the best other language's log-likelihood minus that of English, over the root of the length."""
    scores: dict[str, float] = dict(_get_identifier().rank(text))
    english_score = max(scores.pop(code) for code in ENGLISH_CODES)
    return (max(scores.values()) - english_score) / math.sqrt(len(text) or 1)


def _get_identifier() -> Any:
    with _load_lock:
        return _load_identifier()


@cache
def _load_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)
