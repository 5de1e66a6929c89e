"""The training examples of a concept head, filtered so that the head cannot learn humor."""

import html
import re
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.datasets.splits import Splits, complete_splits, subsample_splits
from thinc_humor.datasets.texts import compute_fingerprint
from thinc_humor.runtime.errors import check_choice

MIN_WORDS = 4
"""Shorter texts, such as "Nice.", occur in every large corpus, including those of jokes."""
MAX_WORDS = 50
HELD_OUT_PER_CLASS = 250
OFFICIAL_TEST_ROWS = 2000
DEFAULT_TOLERANCE = 0.04
HUMOR_WORD_PATTERN = re.compile(
    r"\b(?:jok(?:e|ing)|funn(?:y|i)|humou?r|hilari|amus|laugh|giggl|chuckl|mirth|comed|comic|witty|sarcas"
    r"|kidding|a?ha(?:ha)+|he(?:he)+|lmf?ao|rofl|(?:lo+l\w*|puns?|jk)\b)|[😂🤣😆😹]",
    re.IGNORECASE,
)
"""Without this filter, the joy head would learn humor: its corpus was collected by such keywords."""
RIDDLE_PATTERN = re.compile(r"\W*(?:what|why|how|where|who|did you hear)[^?]*\?+\W*\w", re.IGNORECASE)
"""A question followed by its answer. The hate corpus contains stock jokes of this form."""
LONG_WORD_PATTERN = re.compile(r"(?<= )[a-z]{5,}\b")
LAST_CLAUSE_PATTERN = re.compile(r"(.{15,}[.!?,] )(.{15,})")


@dataclass
class ConceptConfig:
    """The training data and regularization of one concept head: an entry of `recipe.concepts`.

    Attributes
    ----------
    corpora : list of str
        Keys of `recipe.corpora` to train on.
    series : list of str or None
        Series name for the probability of every class. By default, class 1 gets the concept's name.
    reading : dict
        Dataset settings that override those of the corpora, such as `label` and `ranges`.
    per_class : int
        Maximum number of training texts per class.
    words : str or None
        Space-separated regular expressions. If set, a text is in class 1 if it contains a matching word.
    corruption : str or None
        `swap` or `splice`. If set, every text is paired with a corrupted copy, which is in class 1.
    test : str or None
        Key of a corpus on whose labels the head is scored instead.
    official_test : bool
        Whether to keep the class ratio of the test split, so that scores are comparable to published ones.
    tolerance : float
        The dev AUROC that may be lost in exchange for a stronger L2 penalty.
    """

    corpora: list[str]
    series: list[str | None] = field(default_factory=list)
    reading: dict[str, Any] = field(default_factory=dict)
    per_class: int = 1500
    words: str | None = None
    corruption: str | None = None
    test: str | None = None
    official_test: bool = False
    tolerance: float = DEFAULT_TOLERANCE

    def __post_init__(self) -> None:
        if self.corruption:
            check_choice("corruption", self.corruption, CORRUPTIONS)

    def build_examples(
        self,
        corpora: Mapping[str, DatasetConfig],
        humor_fingerprints: Set[str],
        seed: int,
        sample_fraction: float = 1,
    ) -> pd.DataFrame:
        """Read, filter, split and sample the concept's texts.

        Parameters
        ----------
        corpora : mapping of str to DatasetConfig
            The available corpora by key.
        humor_fingerprints : set of str
            Fingerprints of the texts to exclude.
        seed : int
            Seed of the splits and samples.
        sample_fraction : float
            Factor on the maximum size of every split.

        Returns
        -------
        pandas.DataFrame
            The columns `text`, `label` and `split`. No text occurs twice.
        """
        table = self._read_corpora(corpora)
        table["text"] = table["text"].map(clean_corpus_text)
        mentions_humor = table["text"].map(lambda text: bool(HUMOR_WORD_PATTERN.search(text)))
        table = table[table["text"].str.count(r"\S+").between(MIN_WORDS, MAX_WORDS) & ~mentions_humor]
        splits = Splits(complete_splits(_merge_duplicates(exclude_jokes(table, humor_fingerprints)), seed))
        held_out_limit = round(sample_fraction * HELD_OUT_PER_CLASS)
        samples = [
            _sample_per_class(splits.train, round(sample_fraction * self.per_class), seed),
            _sample_per_class(splits.dev, held_out_limit, seed),
            subsample_splits(splits.test, round(sample_fraction * OFFICIAL_TEST_ROWS), seed)
            if self.official_test
            else _sample_per_class(splits.test, held_out_limit, seed),
        ]
        if self.corruption:
            samples = [add_corrupted_copies(rows, self.corruption, seed) for rows in samples]
        return pd.concat(samples, ignore_index=True)[["text", "label", "split"]]

    def _read_corpora(self, corpora: Mapping[str, DatasetConfig]) -> pd.DataFrame:
        for name in filter(None, [*self.corpora, self.test]):
            check_choice("corpus", name, corpora)
        datasets = [
            replace(corpora[name], **self.reading) if self.reading else corpora[name] for name in self.corpora
        ]
        tables = [dataset.read_rows() for dataset in datasets]
        if self.words:
            pattern = rf"\b(?:{'|'.join(self.words.split())})\b"
            tables = [
                rows.assign(label=rows["text"].str.contains(pattern, case=False) * 1, split="train")
                for rows in tables
            ]
        if self.test:
            tables.append(corpora[self.test].read_rows().assign(split="test"))
        return pd.concat(tables, ignore_index=True)


def exclude_jokes(table: pd.DataFrame, humor_fingerprints: Set[str]) -> pd.DataFrame:
    """Drop the rows of `table` whose text is a riddle or has one of `humor_fingerprints`."""
    is_riddle = table["text"].map(lambda text: bool(RIDDLE_PATTERN.match(text)))
    return table[~is_riddle & ~table["text"].map(compute_fingerprint).isin(humor_fingerprints)]


def clean_corpus_text(text: str) -> str:
    """Remove a corpus's markup and tokenization from `text`, so that it resembles the texts at inference."""
    text = re.sub(r"\\u([0-9a-f]{4})", lambda match: chr(int(match[1], 16)), html.unescape(text))
    text = re.sub(r"\bRT\b|@\w+:?|https?://\S+|\bURL\b|\\n|[#\\\ud800-\udfff]", " ", text)
    text = re.sub(r"<U\+009[12]>", "'", text)
    text = re.sub(r"<U\+\w+>|^\d+(?=[A-Z][a-z ])", " ", text)
    return re.sub(
        r" (?=[.,;:!?)](?: |$)|(?:n['\u2019]t|['\u2019](?:s|m|re|ve|ll|d))\b)", "", " ".join(text.split())
    )


def swap_last_word(text: str, donor_text: str) -> str | None:
    """Replace the last long word of `text` by that of `donor_text`. Return None if either has none."""
    matches = list(LONG_WORD_PATTERN.finditer(text))
    donor_words: list[str] = LONG_WORD_PATTERN.findall(donor_text)
    if not (matches and donor_words):
        return None
    return text[: matches[-1].start()] + donor_words[-1] + text[matches[-1].end() :]


def splice_last_clause(text: str, donor_text: str) -> str | None:
    """Replace the last clause of `text` by that of `donor_text`. Return None if either has only one.

    The result is grammatical but incoherent.
    """
    match, donor_match = LAST_CLAUSE_PATTERN.fullmatch(text), LAST_CLAUSE_PATTERN.fullmatch(donor_text)
    if not (match and donor_match):
        return None
    prefix, clause = match[1], donor_match[2]
    initial = clause[0].lower() if prefix[-2] == "," and clause[1].islower() else clause[0].upper()
    return prefix + initial + clause[1:]


CORRUPTIONS: dict[str, Callable[[str, str], str | None]] = {
    "swap": swap_last_word,
    "splice": splice_last_clause,
}


def add_corrupted_copies(rows: pd.DataFrame, corruption: str, seed: int) -> pd.DataFrame:
    """Return the `rows` to which `corruption` applies as class 0, and their corrupted copies as class 1.

    Every text donates its ending to exactly one other, so both classes have the same endings.
    """
    corrupt_text = CORRUPTIONS[corruption]
    is_corruptible = [corrupt_text(text, text) is not None for text in rows["text"]]
    rows = rows[is_corruptible].sample(frac=1, random_state=seed)
    texts = rows["text"].to_numpy()
    corrupted_texts = np.array(list(map(corrupt_text, texts, np.roll(texts, 1), strict=True)))
    return pd.concat([rows.assign(label=0), rows.assign(text=corrupted_texts, label=1)])


def _sample_per_class(rows: pd.DataFrame, limit: int, seed: int) -> pd.DataFrame:
    """Select up to `limit` rows per class by hash, so that concepts share most texts and pairs stay whole."""
    keys = rows["pair"].fillna(rows["text"]) if "pair" in rows else rows["text"]
    hashes = pd.util.hash_pandas_object(keys, index=False, hash_key=f"{seed:016}").sort_values(kind="stable")
    return rows.loc[hashes.index].groupby("label").head(limit)


def _merge_duplicates(table: pd.DataFrame) -> pd.DataFrame:
    """Keep one row per text of `table`, with its most frequent label. A text in test stays only in test."""
    table = table.assign(key=table["text"].map(compute_fingerprint), is_test=Splits(table).is_test)
    table["votes"] = table.groupby(["key", "split", "label"])["text"].transform("size")
    ranked_rows = table.sort_values(["is_test", "votes"], ascending=False, kind="stable")
    return ranked_rows.drop_duplicates("key").sort_index()
