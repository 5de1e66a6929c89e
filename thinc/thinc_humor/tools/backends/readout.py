"""Computation of the one-pass tool's series from the backbone's states and predictions."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from threading import Lock

import numpy as np
import spacy
import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

from thinc_humor.datasets.texts import split_setup_and_punchline
from thinc_humor.runtime.arrays import Array, Arrays, unpack_text
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.tools.backends.backbone import Backbone, Batch, Prediction
from thinc_humor.tools.heads import LOCAL_SURPRISAL, Heads, Projections
from thinc_humor.tools.series import Words, pack_alternatives
from thinc_humor.tools.wordplay import WORD_CACHE_SIZE, Dictionary, WordplayScorer

MAX_WORD_LENGTH = 40
"""The number of characters before a token's end that are searched for the start of its word."""
SETUP_PLACEHOLDER = "..."
"""Replaces the setup when a punchline is run alone, so that it need not look like the start of a text."""
SENTENCE_ENDS = (".", "!", '."', "\n")
MAX_PUNCHLINE_TOKENS = 28
"""The number of a punchline's last tokens that are run again without the setup."""
WHITENING_SAMPLE_SIZE = 12_000
"""The approximate number of embeddings from which their covariance is estimated."""


class Readout:
    """Loads the backbone of a set of heads, and computes all series of the one-pass tool.

    Parameters
    ----------
    heads : Heads
        The heads, which name the backbone.
    hardware : Hardware
        Device and precision.
    predicts : bool
        Whether to compute the series of the next-token predictions.
    dictionary : Dictionary, optional
        If given, the punchline and wordplay series are computed too. It requires `predicts`.
    projections : Projections, optional
        Discovered features, each of which is one more series.
    """

    def __init__(
        self,
        heads: Heads,
        hardware: Hardware,
        predicts: bool,
        dictionary: Dictionary | None = None,
        projections: Projections | None = None,
    ) -> None:
        self.heads = heads
        self.projections = projections
        self.ambiguity = AmbiguityTable(heads.arrays)
        self.backbone = Backbone(heads.model, heads.revision, heads.layers, hardware, predicts)
        self.punchline = dictionary and PunchlineReadout(self.backbone, dictionary)
        device = self.backbone.hardware.device
        # Each row is a token id followed by the ids of its sound-alikes, padded with 0.
        rows = heads.arrays["sound_alikes"].astype(np.int64)
        sound_alike_ids = np.zeros((len(self.backbone.model.embeddings), rows.shape[1]), dtype=np.int64)
        sound_alike_ids[rows[:, 0]] = rows
        self.sound_alike_ids = torch.tensor(sound_alike_ids, device=device)
        self.prior = torch.tensor(heads.arrays["prior"], device=device)
        # In fp32, rounding would depend on the batch, and could move a feature into another bin.
        dtype = torch.float64 if device == "cpu" else torch.float32
        self.matrix = torch.tensor(heads.matrix, dtype=dtype, device=device)
        self.control_matrix = self.prior.new_tensor(heads.controls["weight"].T) if heads.controls else None

    def read(self, texts: Sequence[str], token_budget: int | None) -> Iterator[dict[int, Arrays]]:
        """Yield the results of `Tool.read` for `texts`, in batches of at most `token_budget` tokens."""
        build_auxiliary = self.punchline.build_isolated_punchline if self.punchline else None
        process_batch = partial(self._process_batch, texts)
        for batch in self.backbone.process_texts(texts, token_budget, process_batch, build_auxiliary):
            for index, arrays in batch.items():
                arrays["lexical_ambiguity"] = self.ambiguity.compute_series(texts[index], arrays["spans"])
            yield batch

    def _process_batch(self, texts: Sequence[str], batch: Batch) -> dict[int, Arrays]:
        prediction = self.backbone.predict(batch) if self.backbone.predicts else None
        padded_series = self._compute_padded_series(batch, prediction)
        results = []
        for row, (spans, padded_states) in enumerate(
            zip(batch.spans, batch.states.cpu().numpy(), strict=True)
        ):
            states = padded_states[: len(spans)]
            arrays = {name: values[row, : len(spans)] for name, values in padded_series.items()}
            arrays |= {"spans": spans, "state": states.mean(axis=0).astype(np.float16)}
            if self.projections:
                arrays |= self.projections.compute_series(states, arrays["state"])
            results.append(arrays)
        if self.punchline and prediction:
            batch_texts = [texts[index] for index in batch.text_indices]
            word_series = self.punchline.compute_series(batch_texts, batch, prediction)
            results = [arrays | series for arrays, series in zip(results, word_series, strict=True)]
        return dict(zip(batch.text_indices, results, strict=True))

    def _compute_padded_series(self, batch: Batch, prediction: Prediction | None) -> Arrays:
        """Return the per-token series of `batch`, each of shape (text_count, padded_length)."""
        centered = batch.states - self.prior
        values = self.heads.compute_series((centered.to(self.matrix) @ self.matrix).float().cpu().numpy())
        if self.control_matrix is not None:
            values["controls"] = self.heads.compute_control_logits(
                (centered @ self.control_matrix).cpu().numpy()
            )
        shift = 1 - cosine_similarity(centered, centered.cumsum(dim=1) - centered, dim=-1)
        values["semantic_shift"] = shift.cpu().numpy()
        if prediction:
            surprisal = prediction.surprisal[batch.rows].cpu().numpy()
            values |= {
                "surprisal": surprisal,
                "entropy": prediction.entropy[batch.rows].cpu().numpy(),
                "token_probability": np.exp(-surprisal),
                "local_surprise": values[LOCAL_SURPRISAL] - surprisal,
                "sound_alike": self._compute_sound_alike(batch, prediction).cpu().numpy(),
            }
        return values

    def _compute_sound_alike(self, batch: Batch, prediction: Prediction) -> Tensor:
        """Return the probability of each token's sound-alikes, conditional on the token or one of them."""
        token_ids = self.sound_alike_ids[batch.token_ids]
        is_padding = (token_ids == 0) & (torch.arange(token_ids.shape[-1], device=token_ids.device) > 0)
        logits = prediction.compute_log_probabilities(token_ids, slice(len(token_ids)))
        return 1 - logits.masked_fill(is_padding, -torch.inf).softmax(dim=-1)[batch.rows, 0]


class AmbiguityTable:
    """Looks up `lexical_ambiguity` in the table that `arrays`, the arrays of a set of heads, contain."""

    def __init__(self, arrays: Arrays) -> None:
        words, values = unpack_text(arrays["ambiguity.words"]), arrays["ambiguity.values"].tolist()
        self.values = dict(zip(words.split("\n"), values, strict=True)) if words else {}
        self.nlp = spacy.blank("en")
        self.lock = Lock()
        self._get_value = lru_cache(maxsize=100_000)(self._look_up_last_word)

    def compute_series(self, text: str, spans: Array) -> Array:
        """Return the value of each token of `text`. Within a word, only the letters up to its end count."""
        suffixes = (text[max(0, end - MAX_WORD_LENGTH) : end] for end in spans[:, 1].tolist())
        values = [
            0.0 if suffix[-1:].isspace() else self._get_value(suffix.split()[-1]) for suffix in suffixes
        ]
        return np.array(values, dtype=np.float32)

    def _look_up_last_word(self, characters: str) -> float:
        with self.lock, self.nlp.memory_zone():  # Outside a memory zone, spaCy retains every word.
            word = self.nlp.make_doc(characters)[-1]
            # WordNet has no function words: it would interpret "in" as inch and "a" as ampere.
            return 0.0 if word.is_stop else float(self.values.get(word.lower_, 0.0))


class PunchlineReadout:
    """Computes the punchline and wordplay series with a predicting `backbone` and a `dictionary`.

    Each series has one value per word, which is repeated for the word's tokens, and is 0 between words.
    """

    def __init__(self, backbone: Backbone, dictionary: Dictionary) -> None:
        self.backbone = backbone
        self.dictionary = dictionary
        self._get_token_ids = lru_cache(4 * WORD_CACHE_SIZE)(self._encode_text)
        self.placeholder_ids = self._get_token_ids(SETUP_PLACEHOLDER)
        end_ids = sorted({self._get_token_ids("a" + end)[-1] for end in SENTENCE_ENDS})
        self.sentence_end_ids = torch.tensor(end_ids, device=backbone.hardware.device)
        self.context_free_surprisals = backbone.compute_next_surprisals(self.placeholder_ids)
        # Without whitening, the embeddings of any two rare words are similar.
        embeddings = backbone.model.embeddings
        sample = embeddings[:: max(len(embeddings) // WHITENING_SAMPLE_SIZE, 1)].cpu().double()
        self.mean_embedding = sample.mean(dim=0).float().numpy()
        covariance = sample.T.cov() + 1e-4 * torch.eye(sample.shape[1])
        self.whitening = torch.linalg.cholesky(covariance).inverse().T.float().numpy()
        self.wordplay = WordplayScorer(dictionary, self._embed_word)

    def build_isolated_punchline(self, text: str, token_ids: list[int], spans: Array) -> list[int]:
        """Return the `token_ids` of `text` with the setup replaced by `SETUP_PLACEHOLDER`."""
        punchline = self._find_punchline(text, spans, Words.from_spans(text, spans))
        return (self.placeholder_ids + token_ids[punchline])[: len(token_ids)]

    def compute_series(self, texts: Sequence[str], batch: Batch, prediction: Prediction) -> list[Arrays]:
        """Return the series and the packed `alternatives` of each of `texts`, the texts of `batch`."""
        batch_rows, auxiliary_rows = batch.rows.cpu().numpy(), batch.auxiliary_rows.cpu().numpy()
        token_ids = batch.token_ids.cpu().numpy()
        surprisal, rival_margin = prediction.surprisal.cpu().numpy(), prediction.rival_margin.cpu().numpy()
        end_ids = self.sentence_end_ids.expand(len(surprisal), -1)
        closure = prediction.compute_log_probabilities(end_ids).exp().sum(dim=1).clamp(max=1).cpu().numpy()
        results = []
        for index, (text, spans) in enumerate(zip(texts, batch.spans, strict=True)):
            words = Words.from_spans(text, spans)
            rows = batch_rows[index, : len(spans)]
            punchline = self._find_punchline(text, spans, words)
            isolated_rows = auxiliary_rows[index, len(self.placeholder_ids) :][: len(rows[punchline])]
            gains = np.zeros(len(rows))
            gains[punchline] = surprisal[isolated_rows] - surprisal[rows[punchline]]
            first_rows = rows[words.first_tokens]
            next_rows = np.append(rows[1:], len(token_ids) + index)[words.last_tokens]
            word_surprisal = words.sum_token_values(surprisal[rows])
            log_odds = self._compute_sound_alike_log_odds(words, first_rows, word_surprisal, prediction)
            series, alternatives = self.wordplay.score_words(words.normalized, log_odds)
            series |= {
                "word_surprisal": word_surprisal,
                "misfit": surprisal[first_rows] - self.context_free_surprisals[token_ids[first_rows]],
                "rival_word": rival_margin[first_rows],
                "context_gain": words.sum_token_values(gains),
                "closure": closure[next_rows],
            }
            word_indices = words.get_word_indices(len(rows))  # -1 selects the 0 that is appended below.
            arrays = {
                name: np.append(values, 0)[word_indices].astype(np.float32) for name, values in series.items()
            }
            by_token = {
                token: alternatives[word]
                for token, word in enumerate(word_indices.tolist())
                if word in alternatives
            }
            results.append(arrays | {"alternatives": pack_alternatives(by_token)})
        return results

    def _find_punchline(self, text: str, spans: Array, words: Words) -> slice:
        """Return the token range of the punchline of `text`. Anything after the last word is ignored."""
        if not words:
            return slice(0, 0)
        setup, _ = split_setup_and_punchline(text[: words.starts[-1] + len(words.texts[-1])])
        start = int(np.searchsorted(spans[:, 1], len(setup), side="right"))
        stop = int(words.last_tokens[-1]) + 1
        return slice(max(start, stop - MAX_PUNCHLINE_TOKENS, len(self.placeholder_ids)), stop)

    def _compute_sound_alike_log_odds(
        self, words: Words, first_rows: Array, word_surprisals: Array, prediction: Prediction
    ) -> list[Array]:
        """Return, for each of `words`, the log-odds of each sound-alike's first token against the word."""
        candidates = [
            [self._get_cased_token(word, written) for word in self.dictionary.get_sound_alikes(normalized)]
            for written, normalized in zip(words.texts, words.normalized, strict=True)
        ]
        counts = list(map(len, candidates))
        to_tensor = partial(torch.tensor, dtype=torch.int64, device=self.backbone.hardware.device)
        token_ids = to_tensor([token for tokens in candidates for token in tokens])
        log_probabilities = prediction.compute_log_probabilities(
            token_ids[:, None], to_tensor(first_rows.repeat(counts))
        )
        log_odds = log_probabilities[:, 0].cpu().numpy() + word_surprisals.repeat(counts)
        return np.split(log_odds, np.cumsum(counts)[:-1])

    def _get_cased_token(self, word: str, written: str) -> int:
        """Return the token of `word` in the case of `written` if there is one, or else its first token."""
        cased = word.upper() if written.isupper() else word.title() if written.istitle() else word
        token_ids = self._get_token_ids(" " + cased)
        return (token_ids if len(token_ids) == 1 else self._get_token_ids(" " + word))[0]

    def _embed_word(self, word: str) -> Array:
        """Return the whitened embeddings of the tokens of `word`."""
        embeddings = self.backbone.model.embeddings[self._get_token_ids(" " + word)].cpu().float().numpy()
        return np.asarray((embeddings - self.mean_embedding) @ self.whitening)

    def _encode_text(self, text: str) -> list[int]:
        token_ids: list[int] = self.backbone.tokenizer.encode(text, add_special_tokens=False).ids
        return token_ids
