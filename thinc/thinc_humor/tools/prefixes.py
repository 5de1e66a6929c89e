"""Tools that follow the paper's subsequence method: a classifier runs on every token prefix of a text."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, override

import numpy as np

from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.runtime.errors import InputError, check_choice
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.runtime.hub import load_pretrained
from thinc_humor.runtime.parallel import batch_by_length, track_progress
from thinc_humor.tools.tool import HubTool, check_not_about_humor

if TYPE_CHECKING:
    from torch import Tensor

CHUNK_SIZE = 64
"""Texts per chunk: enough prefixes to fill batches of similar length, and frequent writes to the cache."""


@dataclass
class PrefixTool(HubTool):
    """Base class of the tools whose value at a token is a classifier's output for the text up to there."""

    reads_prefixes = True

    @abstractmethod
    def _score_prefixes(self, prefixes: list[str]) -> Array:
        """Return the values of `prefixes`, of shape (prefix_count, series_count)."""

    @override
    def read(self, texts: Sequence[str]) -> Iterator[dict[int, Arrays]]:
        order = sorted(range(len(texts)), key=texts.__getitem__)  # Texts with a common prefix are adjacent.
        scores: dict[str, Array] = {}
        for indices in track_progress(list(batched(order, CHUNK_SIZE, strict=False)), self.model):
            _, chunk_spans = self._tokenize_texts([texts[index] for index in indices])
            # Prefixes are sliced and not decoded, since a token can be half of an emoji or a curly quote.
            chunk_prefixes = [
                [texts[index][:end] for end in spans[:, 1]]
                for index, spans in zip(indices, chunk_spans, strict=True)
            ]
            distinct = dict.fromkeys(prefix for prefixes in chunk_prefixes for prefix in prefixes)
            unscored = [prefix for prefix in distinct if prefix not in scores]
            scores = {prefix: scores[prefix] for prefix in distinct if prefix in scores}
            scores |= zip(unscored, self._score_prefixes(unscored) if unscored else (), strict=True)
            batch = {}
            for index, spans, prefixes in zip(indices, chunk_spans, chunk_prefixes, strict=True):
                values = np.array([scores[prefix] for prefix in prefixes]).T
                batch[index] = dict(zip(self.series, values, strict=True)) | {"spans": spans}
            yield batch

    def _compute_logits(self, prefixes: list[str], hypothesis: str | None = None) -> Tensor:
        """Return the logits of `prefixes`, each paired with any `hypothesis` and truncated from the left."""
        import torch

        config = self._model.config
        tokenizer = self._tokenizer
        # Some tokenizers state no limit, and RoBERTa reserves its first two positions.
        max_length = min(tokenizer.model_max_length, getattr(config, "max_position_embeddings", 514) - 2)
        encoded = tokenizer(
            prefixes,
            hypothesis and [hypothesis] * len(prefixes),
            truncation="only_first",
            max_length=max_length,
            split_special_tokens=True,
        )
        batches = list(batch_by_length(list(map(len, encoded["input_ids"])), self.token_budget))
        if config.pad_token_id is None:  # A model such as GPT-2 accepts only one row at a time.
            batches = [[row] for rows in batches for row in rows]
        hardware = self.hardware.resolve()
        logits = torch.empty(len(prefixes), config.num_labels)
        for rows in batches:
            batch = {name: [column[row] for row in rows] for name, column in encoded.items()}
            inputs = tokenizer.pad(batch, padding=len(rows) > 1, return_tensors="pt")
            with torch.no_grad(), hardware.autocast():
                logits[rows] = self._model(**inputs.to(hardware.device)).logits.float().cpu()
        return logits

    def _get_output_index(self, output: str | int) -> int:
        """Return the column of the model's `output`, which is a case-insensitive label or an index."""
        indices = {label.lower(): index for index, label in self._model.config.id2label.items()}
        if isinstance(output, int):
            if output not in indices.values():
                raise InputError(f"{self.model} has outputs 0 to {len(indices) - 1}, and no output {output}.")
            return output
        check_choice(f"output of {self.model}", output.lower(), indices)
        return int(indices[output.lower()])

    @cached_property
    def _model(self) -> Any:
        model, loading_info = load_pretrained(
            "AutoModelForSequenceClassification",
            self.model,
            self._commit,
            dtype="float32",
            output_loading_info=True,
        )
        if loading_info["missing_keys"]:
            raise InputError(f"{self.model} is not a trained classifier: its outputs would be random.")
        check_not_about_humor(f"An output of {self.model}", " ".join(model.config.id2label.values()))
        return model.to(self.hardware.resolve().device)


@dataclass
class Classifier(PrefixTool):
    """Computes a Hugging Face classifier's probabilities, or a regression model's values, for each prefix.

    Attributes
    ----------
    outputs : dict of str to str or int
        For each series, the label or the index of the model's output.
    normalise_regression : bool
        Treat a regression model's outputs as logits. Detectors of earlier releases were fitted that way.
    """

    outputs: dict[str, Any] = field(default_factory=dict)
    normalise_regression: bool = field(default=False, kw_only=True)

    key = "Classifier"

    def __post_init__(self) -> None:
        if not self.outputs or not all(type(output) in (str, int) for output in self.outputs.values()):
            raise InputError(
                f"The outputs of {self.model} must map series to labels or indices, as in "
                f"{{positivity: positive, negativity: 0}}, not {self.outputs}."
            )
        check_not_about_humor("A classifier's series", " ".join(self.outputs))

    @property
    @override
    def series(self) -> list[str]:
        return list(self.outputs)

    @override
    def identity(self) -> dict[str, Any]:
        identity = super().identity()
        if not self.normalise_regression:  # Omitting the default keeps the names of stored studies.
            del identity["normalise_regression"]
        return identity

    @classmethod
    @override
    def load(cls, directory: Path, settings: dict[str, Any], hardware: Hardware) -> Self:
        return super().load(directory, {"normalise_regression": True} | settings, hardware)

    @override
    def _score_prefixes(self, prefixes: list[str]) -> Array:
        columns = list(map(self._get_output_index, self.outputs.values()))
        config = self._model.config
        logits = self._compute_logits(prefixes)
        if config.problem_type == "regression" and not self.normalise_regression:
            return logits[:, columns].numpy()
        is_independent = config.num_labels == 1 or config.problem_type == "multi_label_classification"
        return (logits.sigmoid() if is_independent else logits.softmax(dim=1))[:, columns].numpy()


@dataclass
class ZeroShot(PrefixTool):
    """Computes the probability that each prefix entails a description rather than contradicts it.

    Attributes
    ----------
    model : str
        A natural language inference model: a name on the Hub, or a local directory.
    descriptions : dict of str to str
        For each series, one sentence.
    """

    model: str = "cross-encoder/nli-MiniLM2-L6-H768"
    descriptions: dict[str, str] = field(default_factory=dict)

    key = "ZeroShot"

    def __post_init__(self) -> None:
        if not self.descriptions or not all(self.descriptions.values()):
            raise InputError("A zero-shot tool needs descriptions, as in {food: This text is about food.}.")
        for name, description in self.descriptions.items():
            check_not_about_humor(f"The description of {name}", description)

    @property
    @override
    def series(self) -> list[str]:
        return list(self.descriptions)

    @override
    def _score_prefixes(self, prefixes: list[str]) -> Array:
        labels = [label.lower() for label in self._model.config.id2label.values()]
        negative_label = "not_entailment" if "not_entailment" in labels else "contradiction"
        columns = [self._get_output_index(negative_label), self._get_output_index("entailment")]
        logits = [
            self._compute_logits(prefixes, sentence)[:, columns] for sentence in self.descriptions.values()
        ]
        return np.column_stack([pair.softmax(dim=1)[:, 1].numpy() for pair in logits])
