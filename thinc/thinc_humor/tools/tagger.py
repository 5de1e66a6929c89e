"""A tool for the paper's morphosyntactic ambiguity, from spaCy's part-of-speech tagger."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import PackageNotFoundError, distribution
from typing import Any, override

import numpy as np

from thinc_humor.runtime.arrays import Arrays
from thinc_humor.runtime.errors import InputError
from thinc_humor.tools.tool import Tool

VERSION = 1
BATCH_SIZE = 256


@dataclass
class Tagger(Tool):
    """Computes `morphosyntactic_ambiguity`: 1 minus the probability of a word's most likely tag.

    The tagger is not causal, so a word's value also depends on the words that follow.

    Attributes
    ----------
    model : str
        Name of an installed spaCy model package.
    """

    model: str = "en_core_web_sm"

    key = "Tagger"
    model_attributes = ("_nlp",)

    @property
    @override
    def series(self) -> list[str]:
        return ["morphosyntactic_ambiguity"]

    @override
    def read(self, texts: Sequence[str]) -> Iterator[dict[int, Arrays]]:
        from scipy.special import softmax

        for start in range(0, len(texts), BATCH_SIZE):
            # The tagger's input is the tensor that the pipeline stores on a document, and otherwise zeros.
            documents = list(self._nlp.pipe(texts[start : start + BATCH_SIZE], disable=["tagger"]))
            batch_logits = self._nlp.get_pipe("tagger").model.predict(documents)
            yield {
                index: {
                    "morphosyntactic_ambiguity": 1 - softmax(logits, axis=1).max(axis=1),
                    "spans": np.array([(word.idx, word.idx + len(word)) for word in document], np.int32),
                }
                for index, (document, logits) in enumerate(zip(documents, batch_logits, strict=True), start)
            }

    @override
    def identity(self) -> dict[str, Any]:
        return {"version": VERSION, "model": self.model, "revision": self._get_model_version()}

    def _get_model_version(self) -> str:
        """Return the version of `model`. Reject other packages, so that a detector cannot import one."""
        try:
            package = distribution(self.model)
            if package.entry_points.select(group="spacy_models"):
                return package.version
        except PackageNotFoundError, ValueError:
            pass
        raise InputError(f"No spaCy model {self.model}. Install it: python -m spacy download {self.model}")

    @cached_property
    def _nlp(self) -> Any:
        import spacy

        self._get_model_version()
        return spacy.load(self.model, exclude=["parser", "senter", "attribute_ruler", "lemmatizer", "ner"])
