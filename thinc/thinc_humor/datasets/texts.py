"""Validation, normalization, tokenization and perturbation of texts."""

import re
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

MAX_TEXT_LENGTH = 100_000
"""The limit in characters."""
MIN_SETUP_WORDS = 3
"""Minimum length of a setup. A detector makes no prediction for a shorter text."""
HARD_NEGATIVE_KINDS = ("cut", "swapped")
WORD_PATTERN = re.compile(r"[^\W\d_]+(?:['\u2019][^\W\d_]+)*")
SENTENCE_BOUNDARY_PATTERN = re.compile(r"""[.?!\u2026]["'\u201d\u2019)]*\s+(?=\W*\w)|\n\s*(?=\W*\w)""")
STOP_WORDS = frozenset(
    """
    a about after again all also am an and any are aren't as at be because been before being but by can can't
    could couldn't did didn't do does doesn't doing don't down for from had has have haven't having he he'd
    he's her here hers herself him himself his how i i'd i'll i'm i've if in into is isn't it it's its itself
    just me more most my myself no nor not now of off on once only or other our ours out over own s she she's
    should so some such t than that that's the their theirs them themselves then there there's these they
    they're this those through to too under until up us very was wasn't we we're were weren't what what's
    when where which while who who's whom why will with won't would wouldn't you you'll you're you've your
    yours yourself
    """.split()  # noqa: SIM905  (A list literal takes one line per word.)
)


def get_text_error(text: object, context: object = "") -> str | None:
    """Return why `text` or its `context` is invalid, as a phrase such as "is empty", or None if valid."""
    if not isinstance(text, str):
        return f"is not a string but {text!r:.40}"
    if len(text) > MAX_TEXT_LENGTH:
        return f"has {len(text):,} characters, and the limit is {MAX_TEXT_LENGTH:,}"
    if re.search("[\ud800-\udfff]", text):
        return "has bytes that are not valid in its encoding"
    if context != "" and (context_error := get_text_error(context)) not in (None, "is empty"):
        return f"has a context that {context_error}"
    return None if normalize_text(text) else "is empty"


def normalize_text(text: str) -> str:
    """Return `text` in Unicode NFC with LF line endings, without NUL characters or surrounding whitespace."""
    text = text.replace("\0", "")  # Fixed-width exports pad with NUL.
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n").strip()


def compute_fingerprint(text: str) -> str:
    """Return a key that is equal for texts that differ only in case, spacing or punctuation."""
    return re.sub(r"[\W_]+", "", text.casefold()) or text


def prepend_context(text: str, context: str) -> str:
    """Return the model input for `text`: its `context`, if any, a line feed, and the text."""
    return f"{context}\n{text}" if context else text


def get_contexts(table: pd.DataFrame) -> list[str]:
    """Return the `context` column of `table`, with an empty string for a row that has none."""
    return list(table["context"].astype(object).fillna("")) if "context" in table else [""] * len(table)


def get_texts_with_context(table: pd.DataFrame) -> list[str]:
    """Return the model input for the rows of `table`, as `prepend_context` builds it."""
    return list(map(prepend_context, table["text"], get_contexts(table), strict=True))


def extract_words(text: str) -> list[str]:
    """Return the lowercase words of `text`: runs of letters, which may contain apostrophes."""
    return WORD_PATTERN.findall(unicodedata.normalize("NFC", text).lower().replace("\u2019", "'"))


def split_setup_and_punchline(text: str) -> tuple[str, str]:
    """Split `text` before its last sentence, or else before the last third of its words."""
    word_starts = [match.start() for match in re.finditer(r"\S+", text)]
    offset = word_starts[min(max(2 * len(word_starts) // 3, MIN_SETUP_WORDS), len(word_starts) - 1)]
    sentence_starts = [match.end() for match in SENTENCE_BOUNDARY_PATTERN.finditer(text)]
    if sentence_starts and len(text[: sentence_starts[-1]].split()) >= MIN_SETUP_WORDS:
        offset = sentence_starts[-1]
    return text[:offset], text[offset:]


def remove_punctuation(text: str) -> str:
    """Replace the punctuation in `text` by spaces. An apostrophe within a word is deleted instead."""
    text = re.sub(r"(?<=\w)['\u2019](?=\w)", "", text)
    return " ".join("".join(" " if unicodedata.category(char)[0] == "P" else char for char in text).split())


def swap_endings(texts: Sequence[str], group_ids: Sequence[int], seed: int) -> list[str]:
    """Replace the punchline of every text by that of a random other text with the same `group_ids` value."""
    import numpy as np

    parts = list(map(split_setup_and_punchline, texts))
    swapped_texts = list(texts)
    for group_id in set(group_ids):
        indices = np.random.default_rng(seed).permutation(np.flatnonzero(np.equal(group_ids, group_id)))
        for index, donor_index in zip(indices.tolist(), np.roll(indices, -1).tolist(), strict=True):
            swapped_texts[index] = parts[index][0] + parts[donor_index][1]
    return swapped_texts


def generate_hard_negatives(table: pd.DataFrame, max_jokes: int, seed: int) -> pd.DataFrame:
    """Derive non-jokes from jokes by cutting off the punchline, and by swapping it for another joke's.

    Parameters
    ----------
    table : pandas.DataFrame
        Rows with `id`, `text` and `label`, where 1 is a joke.
    max_jokes : int
        Maximum number of jokes to sample.
    seed : int
        Seed of the sample and the swaps.

    Returns
    -------
    pandas.DataFrame
        Rows with the label 0, a `kind` from `HARD_NEGATIVE_KINDS`, and in `joke` the index of the joke in
        `table`. A row has its joke's split and weight. A swapped ending is from the same split and source.
    """
    import numpy as np
    import pandas as pd

    word_counts = table["text"].map(lambda text: len(text.split()))
    jokes = table[(table["label"] == 1) & (word_counts > MIN_SETUP_WORDS)]
    jokes = jokes.iloc[np.sort(np.random.default_rng(seed).permutation(len(jokes))[:max_jokes])]
    texts = list(jokes["text"])
    group_ids = jokes.groupby([*jokes.filter(["split", "source"])]).ngroup()
    swapped_texts = swap_endings(texts, list(group_ids), seed)
    setups = [split_setup_and_punchline(text)[0] for text in texts]
    rows = jokes.filter(["id", "split", "weight", "source", "context"]).assign(label=0, joke=jokes.index)
    tables = [
        rows.assign(id=rows["id"] + f":{kind}", kind=kind, text=list(map(normalize_text, edited_texts)))
        for kind, edited_texts in zip(HARD_NEGATIVE_KINDS, (setups, swapped_texts), strict=True)
    ]
    negatives = pd.concat(tables, ignore_index=True)
    # A swap can reproduce a text of the table, and two long halves can exceed a model's input limit.
    is_new = ~negatives["text"].map(compute_fingerprint).isin(set(map(compute_fingerprint, table["text"])))
    return negatives[is_new & (negatives["text"].map(len) <= table["text"].str.len().max())]
