"""The default tool, which computes every series from one forward pass of a causal language model."""

import re
from collections.abc import Iterator, Sequence, Set
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeGuard, override

import numpy as np

from thinc_humor.runtime.arrays import Arrays
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.runtime.hub import pin_model, resolve_revision, verify_local_model
from thinc_humor.tools.heads import DEFAULT_HEADS_DIRECTORY, PROJECTIONS_FILE, Heads, Projections, hash_texts
from thinc_humor.tools.tool import SeenTexts, Tool
from thinc_humor.tools.wordplay import DEFAULT_DICTIONARY_PATH, DICTIONARY_FILE, Dictionary

if TYPE_CHECKING:  # Importing torch takes seconds, which a run with cached series does not spend.
    from thinc_humor.tools.backends.readout import Readout

VERSION = 3
BACKBONE_SERIES = [
    "token_probability", "surprisal", "entropy", "local_surprise", "semantic_shift", "sound_alike",
    "lexical_ambiguity", "morphosyntactic_ambiguity",
]  # fmt: skip
"""The per-token series that do not come from a concept head."""
PREDICTION_SERIES = {"token_probability", "surprisal", "entropy", "local_surprise", "sound_alike"}
"""Those of `BACKBONE_SERIES` that need the output layer, and the layers above the heads' inputs."""
PUNCHLINE_SERIES = [
    "word_surprisal", "misfit", "rival_word", "context_gain", "closure", "association", "rereading",
    "double_meaning", "double_sound",
]  # fmt: skip
"""The per-word series. They need the predictions, the dictionary, and a pass over the punchline alone."""
ASCII_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\t", "''\"\"-- ")


@dataclass
class OnePass(Tool):
    """Computes concept, prediction and wordplay series with linear heads on a frozen causal language model.

    Attributes
    ----------
    heads : str or None
        A directory that `thinc-humor heads` built, which also names the backbone. By default, the bundled
        heads for SmolLM2-135M.
    token_budget : int or None
        Maximum number of tokens in a batch. The default depends on the device.
    uniform : bool
        Normalize every text to lower case, with straight quotes and final punctuation.
    states : bool
        Compute the series of the hidden states: the concepts, the ambiguities and `semantic_shift`.
    predictions : bool
        Compute the series of the next-token predictions, such as `surprisal`, if the heads support them.
    point : bool
        With `predictions`, also compute the punchline and wordplay series, such as `context_gain`.
    """

    heads: str | None = None
    token_budget: int | None = None
    uniform: bool = False
    states: bool = True
    predictions: bool = True
    point: bool = True

    key = "OnePass"
    model_attributes = ("_readout",)
    can_quantize = True
    is_thread_safe = True
    has_fixed_projections: ClassVar[bool] = False
    """Whether `projections` belong to the tool's configuration, so that discovery must not replace them."""

    @property
    @override
    def series(self) -> list[str]:
        concepts = [name for names in self._heads.series.values() for name in names if name]
        names = [*concepts, *self._heads.products, *BACKBONE_SERIES]
        return [
            *(name for name in names if (self._predicts if name in PREDICTION_SERIES else self.states)),
            *(PUNCHLINE_SERIES if self._has_punchline_series else ()),
            *(self.projections.names if self.projections else ()),
        ]

    @cached_property
    def projections(self) -> Projections | None:
        """The discovered features, each of which is one more series. `replace_projections` sets them."""
        return None

    @override
    def read(self, texts: Sequence[str]) -> Iterator[dict[int, Arrays]]:
        for batch in self._readout.read(list(map(self._normalize_text, texts)), self.token_budget):
            yield {
                index: arrays | {"spans": arrays["spans"].clip(max=len(texts[index]))}
                for index, arrays in batch.items()
            }

    @override
    def identity(self) -> dict[str, Any]:
        identity = {
            "version": VERSION,
            "model": self._heads.model,
            "revision": resolve_revision(self._heads.model, self._heads.revision),
            "heads": compute_digest(self._heads.to_dict(), self._heads.arrays),
            "controls": compute_digest(self._heads.controls),
            **self.hardware.get_identity(self.can_quantize),
            "uniform": self.uniform,
        }
        if self._has_punchline_series:
            identity["dictionary"] = compute_digest(self._dictionary_bytes)
        if self.projections:
            identity["directions"] = compute_digest(self.projections.to_dict())
        return identity

    @override
    def get_text_error(self, text: str) -> str | None:
        return self._readout.backbone.get_text_error(self._normalize_text(text))

    @override
    def find_seen_texts(self, texts: Sequence[str]) -> SeenTexts:
        seen = super().find_seen_texts(texts)
        if hashes := [array for name, array in self._heads.arrays.items() if name.endswith(".seen")]:
            return seen._replace(in_head_training=np.isin(hash_texts(texts), np.concatenate(hashes)))
        return seen

    @override
    def restrict_series(self, series: Set[str]) -> Self:
        point = self.point and not series.isdisjoint(PUNCHLINE_SERIES)
        predictions = self.predictions and (point or not series.isdisjoint(PREDICTION_SERIES))
        return self._replace_attributes(predictions=predictions, point=point)

    @override
    def restore_all_series(self) -> Self:
        return self._replace_attributes(states=True, predictions=True, point=True)

    @override
    def make_placebo(self, seed: int) -> Self:
        tool = replace(self)
        tool._heads = self._heads.make_placebo(seed)
        return tool

    @override
    def save(self, directory: Path) -> dict[str, Any]:
        heads = self._heads.strip_for_inference(keep_concepts=self.states)
        replace(heads, **pin_model(heads.model, heads.revision)).save(directory)
        if self._has_punchline_series:
            (directory / DICTIONARY_FILE).write_bytes(self._dictionary_bytes)
        if self.projections:
            self.projections.save(directory)
        return {"uniform": self.uniform, "states": self.states, "predictions": self.predictions}

    @classmethod
    @override
    def load(cls, directory: Path, settings: dict[str, Any], hardware: Hardware) -> Self:
        dictionary_path = directory / DICTIONARY_FILE
        tool = cls(
            heads=str(directory.resolve()), point=dictionary_path.exists(), hardware=hardware, **settings
        )
        # The files are read eagerly, since the directory may be deleted before the first text arrives.
        tool._heads = Heads.load(directory)
        verify_local_model(tool._heads.model, tool._heads.revision)
        if tool.point:
            tool._dictionary_bytes = dictionary_path.read_bytes()
        if (directory / PROJECTIONS_FILE).exists():
            tool.projections = Projections.load(directory)
        return tool

    def _normalize_text(self, text: str) -> str:
        """Apply `uniform` to `text`. Offsets are preserved, so that spans are valid for the original text."""
        if not self.uniform:
            return text
        stripped = text.translate(ASCII_PUNCTUATION).rstrip(". \r\n")
        lowered = "".join(character.lower()[0] for character in stripped)
        return lowered if re.search(r"[.?!\u2026]\W*$", lowered[-20:]) else lowered + "."

    def _replace_attributes(self, **attributes: object) -> Self:
        """Return a copy with new `attributes`, or this tool if they would not change its series."""
        original_series = self.series
        # Unlike `replace`, `copy` keeps the loaded heads, which can be a placebo or from a deleted directory.
        tool = copy(self)
        vars(tool).update(attributes)
        return self if tool.series == original_series else tool

    @property
    def _has_punchline_series(self) -> bool:
        return self.point and self._predicts

    @property
    def _predicts(self) -> bool:
        return self.predictions and self._heads.can_predict

    @cached_property
    def _heads(self) -> Heads:
        return Heads.load(Path(self.heads or DEFAULT_HEADS_DIRECTORY).expanduser())

    @cached_property
    def _dictionary_bytes(self) -> bytes:
        return DEFAULT_DICTIONARY_PATH.read_bytes()

    @cached_property
    def _readout(self) -> Readout:
        from thinc_humor.tools.backends.readout import Readout

        dictionary = Dictionary.from_bytes(self._dictionary_bytes) if self._has_punchline_series else None
        return Readout(self._heads, self.hardware, self._predicts, dictionary, self.projections)


def supports_projections(tool: Tool) -> TypeGuard[OnePass]:
    """Return whether features can be discovered in the states of `tool`."""
    return isinstance(tool, OnePass) and not tool.has_fixed_projections


def replace_projections(tool: Tool, projections: Projections | None) -> Tool:
    """Return `tool` with one more series for each of `projections`, or without any for None.

    A tool that does not support projections is returned unchanged.
    """
    return tool._replace_attributes(projections=projections) if supports_projections(tool) else tool
