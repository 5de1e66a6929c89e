"""Preprocessing of posts that have a score, such as Reddit upvotes, instead of a label."""

import html
import logging
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from thinc_humor.datasets.files import SPLITS
from thinc_humor.datasets.texts import STOP_WORDS, compute_fingerprint, extract_words
from thinc_humor.runtime.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

EDIT_NOTE_PATTERN = re.compile(
    r"""
    (?i:\bedit(?:ed)?\s*\#?\d*\s*[*_\\]*\s*(?:[:;=]|[-\u2013\u2014](?!it\b)))   # edit 2:
    | (?i:[*_(\[]edit(?:ed)?\b)                                                 # [edit]
    | (?<=\s\s)(?i:edit(?:ed)?\d*\b)                                            # at the start of a line
    | \bEDIT\b
    | (?<=[.!?"\u201d]\s)Edit(?:ed)?\b
    | (?i:\b(?:(?:wow|omg|update)\W+)?(?:thanks|thank\s+you)\W+(?:\w+\W+){0,2}?for\s+(?:\w+\s+){0,3}?
        (?:gold|silver|platinum|awards?|upvotes|front\s?page)\b)
    | (?i:\brip\s+(?:my\s+)?inbox\b)
    """,
    re.VERBOSE,
)
EDIT_NOTE_PREFILTER = re.compile("edit|thank|inbox")
"""Every edit note contains one of these words, which are much faster to search for."""
MIN_WORDS_BEFORE_EDIT_NOTE = 3
"""An earlier match is part of the joke."""
REMOVED_POST_PATTERN = r"\[(?:removed|deleted)\]\s*$"
MIN_CONTENT_WORDS = 3
"""Fewer words, not counting stop words, do not identify a joke."""
MAX_CHARACTERS_PER_WORD = 12
"""Converts the word limit of a post to a character limit, since one word can be arbitrarily long."""
log = logging.getLogger(__name__)


@dataclass
class PostsConfig:
    """Settings for a dataset with `dataset.score`.

    Attributes
    ----------
    funny_from : float
        Minimum score of class 1.
    least_score : float or None
        Posts with a lower score are excluded from runs.
    cut_edits : bool
        Whether to remove the notes that authors append to popular posts, which leak the score.
    join_reposts : bool
        Whether to keep a joke and its reposts in one split.
    most_words : int or None
        Maximum number of words. A longer post loses its middle.
    """

    funny_from: float = 100
    least_score: float | None = None
    cut_edits: bool = True
    join_reposts: bool = True
    most_words: int | None = 80

    def __post_init__(self) -> None:
        if self.most_words is not None and self.most_words < 8:
            raise InputError(f"dataset.posts.most_words must be null or at least 8, not {self.most_words}.")

    def clean_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Drop deleted posts from `rows`, remove markup and edit notes, and add `label` and `words`."""
        texts = rows["text"].map(remove_markup)
        is_deleted = texts.str.contains(REMOVED_POST_PATTERN) | (texts == "")
        if is_deleted.any():
            log.info("%d posts are empty or deleted, and are left out.", is_deleted.sum())
        rows, texts = rows[~is_deleted], texts[~is_deleted]
        texts = texts.map(remove_edit_note) if self.cut_edits else texts
        labels = (rows["score"] >= self.funny_from).astype(int)
        return rows.assign(text=texts, label=labels, words=texts.map(lambda text: len(text.split())))

    def group_reposts(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Add `repost`, a key that reposts share, to `rows`. A joke in two splits stays in the later one."""
        if not self.join_reposts:
            return rows
        rows = rows.assign(repost=rows["text"].map(_compute_repost_key))
        split_indices = rows["split"].map(SPLITS.index)
        is_kept = split_indices == split_indices.groupby(rows["repost"]).transform("max")
        fingerprints = rows["text"].map(compute_fingerprint)
        is_kept &= split_indices == split_indices.groupby(fingerprints).transform("max")
        if not is_kept.all():
            log.info("%d posts have a repost in a later split, and are left out.", (~is_kept).sum())
        return rows[is_kept].reset_index(drop=True)

    def prepare_model_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Drop the `rows` that score under `least_score`, and shorten the texts to `most_words`."""
        if self.least_score is not None and (is_low := rows["score"] < self.least_score).any():
            log.info("%d posts score under dataset.posts.least_score, and are left out.", is_low.sum())
            rows = rows[~is_low].reset_index(drop=True)
        return rows.assign(text=rows["text"].map(self._shorten_text))

    def _shorten_text(self, text: str) -> str:
        """Elide the middle of a long `text`. The title gets a quarter of the limit, the ending the rest."""
        max_words = self.most_words
        if max_words is None:
            return text
        words = text.split()
        if len(words) > max_words:
            words = [*words[: max_words // 4], "...", *words[max_words // 4 - max_words :]]
        text = " ".join(words)
        max_length = MAX_CHARACTERS_PER_WORD * max_words
        if len(text) > max_length:
            return f"{text[: max_length // 4]} ... {text[max_length // 4 - max_length :]}"
        return text


def remove_edit_note(text: str) -> str:
    """Remove a trailing note such as "EDIT: thanks for the gold" from `text`."""
    if EDIT_NOTE_PREFILTER.search(text.lower()):
        for match in EDIT_NOTE_PATTERN.finditer(text):
            if len(text[: match.start()].split()) >= MIN_WORDS_BEFORE_EDIT_NOTE:
                return text[: match.start()].rstrip(" \t\n*_^([\\#>-")
    return text


def remove_markup(text: str) -> str:
    """Decode Reddit's doubly escaped HTML entities in `text`, and remove its zero-width spaces."""
    return html.unescape(html.unescape(text)).replace("\u200b", "").replace("\xa0", " ").strip()


def _compute_repost_key(text: str) -> str:
    """Return a key that is equal for jokes that differ only in stop words or word order."""
    content_words = sorted(set(extract_words(text)) - STOP_WORDS)
    return " ".join(content_words) if len(content_words) >= MIN_CONTENT_WORDS else compute_fingerprint(text)
