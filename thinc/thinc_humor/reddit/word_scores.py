"""Scoring of a joke by its words, for `thinc-humor score`. Importing this module loads no slow library."""

import json
import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from thinc_humor.datasets.posts import remove_edit_note
from thinc_humor.datasets.texts import STOP_WORDS, WORD_PATTERN, extract_words, get_text_error
from thinc_humor.reporting.formatting import TextTable, replace_control_characters
from thinc_humor.runtime.errors import InputError, check_choice
from thinc_humor.runtime.formats import parse_json

FILE_NAME = "word_scores.json"
FORMAT_VERSION = 1
FORMULAS = ("shrunk", "study")
VOTE_REQUEST_PATTERN = re.compile(
    r"\b(?:(?:up|down)[- ]?(?:vot|doot|boat)|karma\b|front ?page|kind stranger|cake ?day|gild"
    r"|vote (?:this|me|it) up)",
    re.IGNORECASE,
)
AUDIENCE_WORDS = {
    "edit",
    "thanks",
    "thank",
    "please",
    "inbox",
    "gold",
    "silver",
    "repost",
    "reposted",
    "reddit",
}
"""Words that authors address to their readers. The `shrunk` formula does not score them."""
MAX_PRINTED_WORDS = 30

SUGGESTION_MODEL = "FacebookAI/roberta-base", "e2da8e2f811d1448a5b465c236feacd80ffbac7b"
MIN_REPLACEMENT_PROBABILITY = 0.002
MIN_REPLACEMENT_SIMILARITY = 0.3
"""Minimum cosine of the two words' embeddings. Without it, a replacement is grammatical but unrelated."""
MAX_CANDIDATE_WORDS = 24
"""Replacements are searched for this many content words, counted from the end of the text."""
MAX_SUGGESTIONS = 5
MAX_CONTEXT_CHARACTERS, MAX_CONTEXT_TOKENS = 200, 250
"""Limits of the masked language model's input on either side of the replaced word."""
BLOCKED_WORD_PATTERN = re.compile(r"fuck|shit|cunt|bitch|whore|slut|nigg|fag|retard|^rap(e|ed|ing|ist)s?$")
"""Words that are never suggested, although some of them score well on Reddit."""


@dataclass
class WordContribution:
    """The contribution of one distinct word to the score of a text.

    Attributes
    ----------
    word : str
    count : int
        Number of occurrences in the text.
    score : float or None
        The word's score, or None if the word is not in the table.
    contribution : float
        The contributions and the intercept sum to the score of the text.
    """

    word: str
    count: int
    score: float | None
    contribution: float

    def to_dict(self) -> dict[str, Any]:
        """Return an entry of `words` in the JSON output."""
        return {"word": self.word, "count": self.count, "score": self.score, "part": self.contribution}


@dataclass
class Suggestion:
    """A one-word replacement, with the `text`, `score` and `percentile` that result from it.

    `start` is the character offset of `word`, and `fit` is the masked language model's probability of
    `replacement`. The field names are the keys of the JSON output.
    """

    word: str
    replacement: str
    start: int
    text: str
    score: float
    percentile: float
    fit: float


@dataclass
class ScoredText:
    """The score of one text under one formula.

    Attributes
    ----------
    text, formula : str
    score : float
    percentile : float
        Rank of `score` among the jokes that the table was fitted on, from 0 to 100.
    intercept : float
    words : list of WordContribution
    ignored_text : str
        The edit note and the vote requests, which the `shrunk` formula excludes.
    suggestions : list of Suggestion
        Empty unless suggestions were requested.
    """

    text: str
    formula: str
    score: float
    percentile: float
    intercept: float
    words: list[WordContribution]
    ignored_text: str
    suggestions: list[Suggestion]

    def to_dict(self) -> dict[str, Any]:
        """Return the output of `score --json` and `/api/score`."""
        return {
            "text": self.text,
            "formula": self.formula,
            "score": self.score,
            "percentile": self.percentile,
            "base": self.intercept,
            "words": [word.to_dict() for word in self.words],
            "ignored": self.ignored_text,
            "suggestions": list(map(asdict, self.suggestions)),
        }


@dataclass
class WordScoreTable:
    """Word scores that were fitted on a corpus.

    The `shrunk` formula is a ridge regression of log scores on the distinct words. The `study` formula is
    the Reddit study's: log10 of the sum of the words' mean scores, divided by the number of words.

    Attributes
    ----------
    source : str
        Name of the corpus.
    joke_count : int
    intercept : float
        Intercept of the `shrunk` formula.
    scores : dict
        Maps each formula to the score of every word.
    quantiles : dict
        Maps each formula to evenly spaced quantiles of the jokes' scores, in increasing order.
    has_score_bands : bool
        Whether the corpus' scores were rounded down to bands, as in rJokes' TSV files.
    """

    source: str
    joke_count: int
    intercept: float
    scores: dict[str, dict[str, float]]
    quantiles: dict[str, list[float]]
    has_score_bands: bool = False

    def score_text(self, text: str, formula: str = "shrunk") -> ScoredText:
        """Score `text` with `formula`. Raise InputError if the text is invalid or has no scored word."""
        check_choice("formula", formula, FORMULAS)
        if error := get_text_error(text):
            raise InputError(f"The text {error}.")
        if not extract_words(text):
            raise InputError("The text has no words.")
        joke, ignored_text = _split_ignored_text(text, formula)
        intercept, words = self._compute_contributions(joke, formula)
        if all(word.score is None for word in words):
            raise InputError("The text has no word that the table scores. It covers common English words.")
        score = intercept + math.fsum(word.contribution for word in words)
        quantiles = self.quantiles[formula]
        percentile = 50 * (bisect_left(quantiles, score) + bisect_right(quantiles, score)) / len(quantiles)
        return ScoredText(text, formula, score, percentile, intercept, words, ignored_text, [])

    def predict(self, texts: Iterable[str], formula: str) -> list[float]:
        """Return the scores of `texts` under `formula`, without validating the texts."""
        terms = (
            self._compute_contributions(_split_ignored_text(text, formula)[0], formula) for text in texts
        )
        return [intercept + sum(word.contribution for word in words) for intercept, words in terms]

    def _compute_contributions(self, text: str, formula: str) -> tuple[float, list[WordContribution]]:
        """Return the intercept of `formula` and the contribution of every distinct word of `text`."""
        words = extract_words(text)
        counts = Counter(words)
        scores = self.scores[formula]
        if formula == "shrunk":  # A repeated word counts once.
            norm = math.sqrt(len(counts.keys() & scores.keys()) or 1)
            return self.intercept, [
                WordContribution(word, count, scores.get(word), scores.get(word, 0) / norm)
                for word, count in counts.items()
            ]
        total = sum(scores.get(word, 0) for word in words)
        scale = math.log10(total) / len(words) / total if total > 1 else 0
        return 0, [
            WordContribution(word, count, scores.get(word), count * scores.get(word, 0) * scale)
            for word, count in counts.items()
        ]

    def save(self, directory: Path) -> None:
        """Write the table to word_scores.json in `directory`."""
        content = {
            "format_version": FORMAT_VERSION,
            "source": self.source,
            "jokes": self.joke_count,
            "base": self.intercept,
            "scores": self.scores,
            "percentiles": self.quantiles,
            "has_score_bands": self.has_score_bands,
        }
        (directory / FILE_NAME).write_text(json.dumps(content) + "\n")

    @classmethod
    def load(cls, path: Path | None = None) -> Self:
        """Read a table from `path`: its file, or the output directory of `corpus`. The default is rJokes'."""
        path = path or Path(__file__).parent
        path = path / FILE_NAME if path.is_dir() else path
        try:
            content = parse_json(path.read_bytes())
            if content["format_version"] > FORMAT_VERSION:
                raise ValueError("its format is newer than this release")
            values = [content[key] for key in ("source", "jokes", "base", "scores", "percentiles")]
            return cls(*values, content.get("has_score_bands", False))  # type: ignore[call-arg]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is not a table that `thinc-humor corpus` wrote: {error}") from error


def _split_ignored_text(text: str, formula: str) -> tuple[str, str]:
    """Return the part of `text` that `formula` scores, and the vote requests and edit note that it omits."""
    if formula == "study":
        return text, ""
    joke = remove_edit_note(text)
    edit_note = text[len(joke) :].strip()
    if not VOTE_REQUEST_PATTERN.search(joke):
        return joke, edit_note
    sentences = re.split(r"(?<=[.!?\n])", joke)
    scored_sentences = [sentence for sentence in sentences if not VOTE_REQUEST_PATTERN.search(sentence)]
    requests = [sentence.strip() for sentence in sentences if VOTE_REQUEST_PATTERN.search(sentence)]
    return "".join(scored_sentences), " ".join([*requests, edit_note]).strip()


class WordSuggester:
    """Finder of one-word replacements that raise a score and that a masked language model finds probable."""

    def __init__(self, table: WordScoreTable) -> None:
        """Load the model, and select the words of `table` that are one token long as candidates."""
        from torch.nn.functional import normalize

        from thinc_humor.runtime.hub import load_pretrained, load_tokenizer

        self.table = table
        self.tokenizer = load_tokenizer(*SUGGESTION_MODEL)
        self.model = load_pretrained("AutoModelForMaskedLM", *SUGGESTION_MODEL).requires_grad_(False)
        token_ids = {
            word: self._encode_text(" " + word)
            for word in table.scores["shrunk"]
            if word not in STOP_WORDS and not BLOCKED_WORD_PATTERN.search(word)
        }
        self.candidates = [word for word, ids in token_ids.items() if len(ids) == 1]
        self.candidate_ids = [token_ids[word][0] for word in self.candidates]
        embeddings = self.model.get_input_embeddings().weight
        self.embeddings = normalize(embeddings - embeddings.mean(dim=0), dim=1)

    def suggest_replacements(self, scored: ScoredText) -> list[Suggestion]:
        """Return the best replacements in `scored`, at most one per word. Capitalized words are kept."""
        content_words = {word.word for word in scored.words} - STOP_WORDS
        matches = [match for match in WORD_PATTERN.finditer(scored.text) if match[0] in content_words]
        suggestions = [self._find_best_replacement(scored, match) for match in matches[-MAX_CANDIDATE_WORDS:]]
        improvements = [
            suggestion for suggestion in suggestions if suggestion and suggestion.score > scored.score
        ]
        return sorted(improvements, key=lambda suggestion: -suggestion.score)[:MAX_SUGGESTIONS]

    def _find_best_replacement(self, scored: ScoredText, match: re.Match[str]) -> Suggestion | None:
        import torch
        from torch.nn.functional import normalize

        word, prefix, suffix = match[0], scored.text[: match.start()], scored.text[match.end() :]
        tokenizer = self.tokenizer
        left_ids = self._encode_text(prefix[-MAX_CONTEXT_CHARACTERS:].rstrip(" "))[-MAX_CONTEXT_TOKENS:]
        right_ids = self._encode_text(suffix[:MAX_CONTEXT_CHARACTERS])[:MAX_CONTEXT_TOKENS]
        ids = [tokenizer.bos_token_id, *left_ids, tokenizer.mask_token_id, *right_ids, tokenizer.eos_token_id]
        mask_state = self.model.base_model(torch.tensor([ids])).last_hidden_state[0, 1 + len(left_ids)]
        probabilities = self.model.lm_head(mask_state).softmax(dim=0)[self.candidate_ids]
        word_embedding = normalize(self.embeddings[self._encode_text(" " + word)].mean(dim=0), dim=0)
        is_similar = self.embeddings[self.candidate_ids] @ word_embedding >= MIN_REPLACEMENT_SIMILARITY
        existing_words = {contribution.word for contribution in scored.words}
        suggestions = []
        for index in (is_similar & (probabilities >= MIN_REPLACEMENT_PROBABILITY)).nonzero()[:, 0].tolist():
            replacement = self.candidates[index]
            # A shared three-letter prefix indicates another form of the same word.
            if replacement not in existing_words and replacement[:3] != word[:3]:
                edited = self.table.score_text(prefix + replacement + suffix, scored.formula)
                outcome = edited.text, edited.score, edited.percentile, float(probabilities[index])
                suggestions.append(Suggestion(word, replacement, match.start(), *outcome))
        return max(suggestions, key=lambda suggestion: suggestion.score, default=None)

    def _encode_text(self, text: str) -> list[int]:
        return list(self.tokenizer(text, add_special_tokens=False, split_special_tokens=True)["input_ids"])


@dataclass
class JokeScorer:
    """Scorer of texts with `table`, which loads the suggestion model on first use."""

    table: WordScoreTable

    def score(self, text: str, formula: str = "shrunk", suggest: bool = False) -> ScoredText:
        """Score `text` with `formula`, and add word replacements if `suggest` is true."""
        scored = self.table.score_text(text, formula)
        if suggest:
            scored.suggestions = self._suggester.suggest_replacements(scored)
        return scored

    @cached_property
    def _suggester(self) -> WordSuggester:
        return WordSuggester(self.table)


def print_score(table: WordScoreTable, scored: ScoredText, suggest: bool) -> None:
    """Print `scored`, which `table` produced. `suggest` is whether suggestions were requested."""
    source = replace_control_characters(table.source)
    print(f"The score is {scored.score:.3f}, above {scored.percentile:.0f}% of the jokes of {source}.")
    if table.has_score_bands:
        print("It is based on upvotes that the dataset has rounded down to 1, 3, 8, 21, 55 and so on.")
    if scored.ignored_text:
        print(f"Not scored: {replace_control_characters(scored.ignored_text)}")
    top_words = sorted(scored.words, key=lambda word: -abs(word.contribution))[:MAX_PRINTED_WORDS]
    rows = [
        [word.word, "" if word.score is None else f"{word.score:.2f}", f"{word.contribution:+.3f}"]
        for word in scored.words
        if word in top_words
    ]
    if remainder := [word.contribution for word in scored.words if word not in top_words]:
        rows.append([f"{len(remainder):,} other words", "", f"{sum(remainder):+.3f}"])
    title = f"Each word's contribution, added to a base of {scored.intercept:.3f}:"
    TextTable(title, ["Word", "Word score", "Contribution"], rows).print()
    if scored.suggestions:
        rows = [
            [
                suggestion.word,
                suggestion.replacement,
                f"{suggestion.score:.3f}",
                f"{suggestion.percentile:.0f}%",
            ]
            for suggestion in scored.suggestions
        ]
        title = "Replacements that fit the sentence. Check that the joke still works."
        TextTable(title, ["Word", "Replacement", "Score", "Percentile"], rows).print()
    elif suggest:
        print("\nNo fitting word scores higher.")
    else:
        print("\n--suggest looks for other words that fit.")
