"""The `Tool` interface, and the base class of tools that run one Hugging Face model."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, override

import numpy as np

from thinc_humor.runtime.arrays import Array, Arrays, Ragged
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.hardware import Hardware, omit_code_path
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.runtime.hub import load_fast_tokenizer, pin_model, resolve_revision, verify_local_model
from thinc_humor.tools.series import ControlPool

HUB_TOOL_VERSION = 1
RESERVED_NAMES = ("spans", "state", "controls", "alternatives")
"""Names of the arrays that `Tool.read` can yield beside the series."""
COMMON_FIELDS = ("hardware", "known", "multilingual")
"""The fields of `Tool` itself, which the default identity and the saved settings omit."""
HUMOR_PATTERN = re.compile(
    r"(?<![a-z])(?:jok(?:e|ing)|funn(?:y|i)|humou?r|hilari|comed|comic|witty|puns?(?![a-z]))", re.IGNORECASE
)


class SeenTexts(NamedTuple):
    """Masks of the texts that influenced a tool, on which it cannot be evaluated without leakage.

    Attributes
    ----------
    in_head_training : ndarray of bool, of shape (text_count,)
        Whether one of the tool's heads was trained on the text.
    in_feature_selection : ndarray of bool, of shape (text_count,)
        Whether the text's label was used to select the tool's series.
    """

    in_head_training: Array
    in_feature_selection: Array


@dataclass
class Tool(ABC):
    """Base class of the components that turn texts into named series.

    A subclass is a dataclass whose fields are its settings. It implements `series` and `read`, and loads
    its models on first use. All other methods are optional.

    Attributes
    ----------
    hardware : Hardware
        Device and precision of the tool's models.
    known : dict of str to list of str
        For some series, two texts, of which the first must end with the higher value. They are checked
        before a run.
    multilingual : bool
        Whether the series are valid for languages other than English. Unless this is true of all tools,
        other languages are rejected.
    """

    key: ClassVar[str]
    """Identifies the class in saved detectors and cache keys. It defaults to the class name."""
    registry: ClassVar[dict[str, type[Tool]]] = {}
    """The imported subclasses by `key`. A saved detector can name only these, so it cannot import code."""
    model_attributes: ClassVar[tuple[str, ...]] = ()
    """Names of the cached properties that hold loaded models. Copies and pickles omit them."""
    can_quantize: ClassVar[bool] = False
    """Whether the tool can run in int8."""
    is_thread_safe: ClassVar[bool] = False
    """Whether several threads can call `read` at once, after `get_text_error` has loaded the models."""
    reads_prefixes: ClassVar[bool] = False
    """Whether `read` runs a model on every prefix, so that its time is quadratic in a text's length."""

    hardware: Hardware = field(default_factory=Hardware, kw_only=True)
    known: dict[str, list[str]] = field(default_factory=dict, kw_only=True)
    multilingual: bool = field(default=False, kw_only=True)

    def __init_subclass__(cls) -> None:
        cls.key = vars(cls).get("key", cls.__name__)
        Tool.registry[cls.key] = cls

    @property
    @abstractmethod
    def series(self) -> list[str]:
        """Names of the series that `read` computes."""

    @abstractmethod
    def read(self, texts: Sequence[str]) -> Iterator[Mapping[int, Arrays]]:
        """Compute the series of `texts`, in batches of any size and order.

        Parameters
        ----------
        texts : sequence of str
            The texts, for each of which `get_text_error` returned None.

        Yields
        ------
        mapping of int to dict of str to ndarray
            For each text in the batch, by its index in `texts`, these arrays:

            - One for each name in `series`, of shape (token_count,).
            - `spans`, of shape (token_count, 2): the start and end offset of each token in the text.
            - `state`, optional, of shape (state_size,): the vector from which the series were computed,
              for the `probe` baseline.
            - `controls`, optional, of shape (token_count, head_count): logits of heads that measure nothing.
              A hypothesis about a series without controls gets no verdict.
            - `alternatives`, optional: the result of `series.pack_alternatives`.
        """

    def identity(self) -> dict[str, Any]:
        """Return everything that determines the values of the series, as JSON data.

        It keys the cache and is logged as provenance. The default is the tool's settings, so add a version
        number to invalidate cached series after a change to the code.
        """
        return self._get_settings()

    def get_text_error(self, text: str) -> str | None:
        """Return why the tool cannot read `text`, as a phrase that follows "The text", or None if it can."""
        return None

    def get_dataset_error(self, texts: Sequence[str]) -> str | None:
        """Return why the tool can measure nothing in a dataset of `texts`, or None if it can."""
        return None

    def find_seen_texts(self, texts: Sequence[str]) -> SeenTexts:
        """Return which of `texts` were used to train the tool or to select its series."""
        return SeenTexts(*np.zeros((2, len(texts)), dtype=bool))

    def restrict_series(self, series: Set[str]) -> Self:
        """Return a tool that computes at least those of its series that are in `series`, with less work."""
        return self

    def restore_all_series(self) -> Self:
        """Return the tool before `restrict_series`. Its cached series also serve the restricted tool."""
        return self

    def build_controls(
        self, texts: Sequence[str], spans: Sequence[Array], series: Mapping[str, Ragged]
    ) -> Mapping[str, ControlPool]:
        """Return the controls of each of `series`, if they depend on all `texts` and their token `spans`."""
        return {}

    def make_placebo(self, seed: int) -> Self:
        """Return a copy whose trained heads are random, by `seed`, or this tool if it has no such heads."""
        return self

    def save(self, directory: Path) -> dict[str, Any]:
        """Write any weights to `directory`, and return the JSON settings that `load` needs."""
        return self._get_settings()

    @classmethod
    def load(cls, directory: Path, settings: dict[str, Any], hardware: Hardware) -> Self:
        """Restore the tool that `save` wrote to `directory` and described by `settings`, on `hardware`."""
        return cls(**settings, hardware=hardware)

    def _get_settings(self) -> dict[str, Any]:
        """Return the subclass's fields, whose names are config keys."""
        return {name: value for name, value in asdict(self).items() if name not in COMMON_FIELDS}

    def __getstate__(self) -> dict[str, Any]:
        """Omit the loaded models from pickles and copies, such as scikit-learn's clones."""
        return {name: value for name, value in vars(self).items() if name not in self.model_attributes}


@dataclass
class HubTool(Tool):
    """Base class of the tools that run one Hugging Face model.

    Attributes
    ----------
    model : str
        Name on the Hub, or a local directory.
    revision : str
        Branch, tag or commit. It is resolved to a commit, which keys the cache.
    token_budget : int
        Maximum number of tokens in a batch.
    """

    model: str
    revision: str = field(default="main", kw_only=True)
    token_budget: int = field(default=2048, kw_only=True)

    model_attributes = ("_tokenizer", "_model")

    @override
    def identity(self) -> dict[str, Any]:
        settings = {name: value for name, value in self._get_settings().items() if name != "token_budget"}
        return (
            settings | {"version": HUB_TOOL_VERSION, "revision": self._commit} | self.hardware.get_identity()
        )

    @override
    def get_text_error(self, text: str) -> str | None:
        [token_ids], _ = self._tokenize_texts([text])
        return get_length_error(self.model, len(token_ids), len(token_ids))

    @override
    def save(self, directory: Path) -> dict[str, Any]:
        return self._get_settings() | pin_model(self.model, self._commit)

    @classmethod
    @override
    def load(cls, directory: Path, settings: dict[str, Any], hardware: Hardware) -> Self:
        tool = super().load(directory, settings, hardware)
        verify_local_model(tool.model, tool.revision)
        return tool

    def _tokenize_texts(self, texts: Sequence[str]) -> tuple[list[list[int]], list[Array]]:
        """Return the token ids and the token spans of each of `texts`, without special tokens."""
        encoded = self._tokenizer(
            list(texts), add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True
        )
        spans = [np.array(offsets, np.int32).reshape(-1, 2) for offsets in encoded["offset_mapping"]]
        return encoded["input_ids"], spans

    @cached_property
    def _commit(self) -> str:
        return resolve_revision(self.model, self.revision)

    @cached_property
    def _tokenizer(self) -> Any:
        return load_fast_tokenizer(self.model, self._commit, truncation_side="left", padding_side="right")


def compute_tool_digest(tool: Tool, is_portable: bool = False) -> str:
    """Return a digest of `tool` that is equal for tools that compute equal series.

    With `is_portable`, it ignores the hardware's `code_path`, so that runs on different nodes share a study
    and are pooled as seeds.
    """
    identity = omit_code_path(tool.identity()) if is_portable else tool.identity()
    return compute_digest("series", tool.key, identity, tool.series)


def is_english_only(tools: Iterable[Tool]) -> bool:
    """Return whether any of `tools` is valid for English only."""
    return not all(tool.multilingual for tool in tools)


def get_length_error(model: str, token_count: int, max_token_count: int) -> str | None:
    """Return the `Tool.get_text_error` phrase if `token_count` is not between 1 and `max_token_count`."""
    if token_count > max_token_count:
        return f"has {token_count:,} tokens; the limit for {model} is {max_token_count:,}"
    return None if token_count else f"has no token for {model}"


def check_not_about_humor(subject: str, text: str) -> None:
    """Raise an `InputError` about `subject` if `text`, a name or description of series, mentions humor.

    A tool that predicted humor would leak the target into a theory's features.
    """
    if match := HUMOR_PATTERN.search(text):
        raise InputError(
            f"{subject} names humor ('{match[0]}'). A tool must measure a concept by which a theory explains "
            "humor, not humor itself."
        )
