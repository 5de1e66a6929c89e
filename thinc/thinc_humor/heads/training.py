"""Training a complete set of heads from a config, and adding one concept to an existing set."""

import json
import logging
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.datasets.files import SPLITS
from thinc_humor.datasets.splits import Splits, complete_splits
from thinc_humor.datasets.texts import compute_fingerprint
from thinc_humor.heads import dictionary
from thinc_humor.heads.concepts import MAX_WORDS, MIN_WORDS, ConceptConfig, exclude_jokes
from thinc_humor.heads.fitting import StateReader, fit_concept_head, fit_control_heads, fit_token_heads
from thinc_humor.runtime.arrays import Array, Arrays, pack_text
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.targets.classification import BinaryTarget
from thinc_humor.tools.backends.backbone import Backbone
from thinc_humor.tools.heads import TOKEN_HEADS, Heads, Pooling, hash_texts
from thinc_humor.tools.onepass import OnePass
from thinc_humor.tools.tool import check_not_about_humor

REFERENCE_STATE_COUNT = 64
RESERVED_ARRAY_NAMES = ("spans", "state", "controls")
log = logging.getLogger(__name__)


@dataclass
class HeadTrainingConfig:
    """The `recipe.*` settings: the backbone and the training data of a set of heads.

    Attributes
    ----------
    model : str
        Name of the backbone, a causal language model.
    revision : str
        Revision of the backbone.
    layers : list of int
        The layers whose hidden states the heads read.
    pooling : Pooling
        How token states are pooled for the concept heads.
    wordnet : str
        Directory of the WordNet database.
    cmudict : str
        Path of the CMU Pronouncing Dictionary.
    corpora : dict of str to DatasetConfig
        The corpora that concepts refer to by key.
    concepts : dict of str to ConceptConfig
        One head is trained per entry.
    products : dict of str to list of str
        Series that are products of other series.
    treebank : DatasetConfig
        CoNLL-U corpus for the token heads and the mean state.
    humor : dict of str to DatasetConfig
        Datasets whose texts no head is trained on. Their labels are not used.
    share : float
        Fraction of every concept's texts to use. A larger backbone needs fewer, and is slower.
    predictions : bool
        Whether the heads also serve the next-token prediction series, for which all layers must run.
    seed : int
        Seed of the splits and samples.
    """

    model: str
    revision: str
    layers: list[int]
    pooling: Pooling
    wordnet: str
    cmudict: str
    corpora: dict[str, DatasetConfig]
    concepts: dict[str, ConceptConfig]
    products: dict[str, list[str]]
    treebank: DatasetConfig
    humor: dict[str, DatasetConfig]
    share: float = 1
    predictions: bool = True
    seed: int = 0

    def read_humor_fingerprints(self) -> set[str]:
        """Return the fingerprints of all texts in the `humor` datasets."""
        tables = (dataset.read_rows() for dataset in self.humor.values())
        return {compute_fingerprint(text) for table in tables for text in table["text"]}


@dataclass
class HeadsConfig:
    """The settings of `thinc-humor heads`.

    Attributes
    ----------
    recipe : HeadTrainingConfig
        What to train.
    output : str
        Directory to write the heads to.
    hardware : Hardware
        Device and precision of the backbone.
    """

    recipe: HeadTrainingConfig
    output: str
    hardware: Hardware = field(default_factory=Hardware)


@dataclass
class AddedHead:
    """The result of `add_concept_head`.

    Attributes
    ----------
    row_count : int
        Number of rows in the dataset.
    example_count : int
        Number of rows that were used for training or scoring.
    scores : dict of str to float
        The head's `FittedHead.scores`.
    """

    row_count: int
    example_count: int
    scores: dict[str, float]

    @property
    def excluded_count(self) -> int:
        """Number of unused rows."""
        return self.row_count - self.example_count


def train_heads(config: HeadTrainingConfig, output_directory: Path, hardware: Hardware, cache: Cache) -> None:
    """Train the token, concept and control heads of `config`, and save them in `output_directory`."""
    # All inputs are read before the model runs, so that a missing file fails early.
    related_words = dictionary.read_related_words(Path(config.wordnet))
    pronunciations = dictionary.read_pronunciations(Path(config.cmudict))
    humor_fingerprints = config.read_humor_fingerprints()
    examples = {
        name: concept.build_examples(config.corpora, humor_fingerprints, config.seed, config.share)
        for name, concept in config.concepts.items()
    }
    treebank = complete_splits(exclude_jokes(config.treebank.read_rows(), humor_fingerprints), config.seed)

    reader = StateReader(config.model, config.revision, config.layers, hardware, cache)
    log.info("Training the token heads on %d texts", len(Splits(treebank).train_dev))
    fitted_heads, prior, token_states = fit_token_heads(treebank, reader, config.seed, config.predictions)
    pooled_states = []
    for name, table in examples.items():
        log.info("Training %s on %d texts", name, len(Splits(table).train_dev))
        states = reader.read_pooled_states(list(table["text"]), config.pooling, prior)
        fitted_heads[name] = fit_concept_head(states, table, config.concepts[name].tolerance)
        pooled_states.append(_sample_reference_states(states, config.seed))

    arrays = _build_word_tables(related_words, pronunciations, reader.backbone) | {
        "prior": prior,
        "reference.tokens": _sample_reference_states(token_states, config.seed),
        "reference.pooled": _sample_reference_states(np.concatenate(pooled_states), config.seed),
    }
    for name, head in fitted_heads.items():
        arrays |= {f"{name}.weight": head.weight, f"{name}.bias": head.bias}
    series = {name: concept.series or [None, name] for name, concept in config.concepts.items()}
    heads = Heads(
        config.model, config.revision, config.layers, config.pooling, series, config.products, arrays
    )
    log.info("Training the control heads")
    heads.controls = fit_control_heads(heads, examples, reader, config.seed)
    scores = {name: head.scores for name, head in fitted_heads.items()}
    heads.save(output_directory, scores)
    score_table = pd.DataFrame.from_dict(scores, orient="index").to_string(na_rep="")
    log.info("Wrote %s. On held-out data:\n%s", output_directory, score_table)


def add_concept_head(
    name: str,
    dataset: DatasetConfig,
    base_directory: Path,
    output_directory: Path,
    hardware: Hardware,
    cache: Cache,
) -> AddedHead:
    """Train a head for a user's concept, and save it together with an existing set of heads.

    Parameters
    ----------
    name : str
        Name of the concept and of its series.
    dataset : DatasetConfig
        Texts with two classes, where class 1 has the concept.
    base_directory : Path
        The existing heads.
    output_directory : Path
        An empty or absent directory for the result.
    hardware : Hardware
        Device and precision of the backbone.
    cache : Cache
        Storage for the backbone's states.
    """
    heads = Heads.load(base_directory)
    check_not_about_humor("The concept", name)
    used_names = {*OnePass(str(base_directory)).series, *heads.series, *TOKEN_HEADS, *RESERVED_ARRAY_NAMES}
    if not re.fullmatch(r"[a-z]\w*", name, re.ASCII) or name in used_names:
        raise InputError(f"Name the concept with letters, digits and _, and not as another series: {name}")
    if output_directory.exists() and any(output_directory.iterdir()):
        raise InputError(f"{output_directory} is not empty. Write the heads to a new directory.")

    rows = dataset.read_rows()
    if classes := dataset.inferred_classes:
        raise InputError(
            f"A head learns two labels, and these texts have {len(classes)}: {', '.join(classes)}."
        )
    examples = ConceptConfig([name], per_class=len(rows)).build_examples({name: dataset}, set(), dataset.seed)
    try:
        BinaryTarget(f"texts with {name}").validate_labels(examples, SPLITS)
    except InputError as error:
        raise InputError(f"{error} {describe_exclusions(len(rows), len(examples))}") from error
    reader = StateReader(heads.model, heads.revision, heads.layers, hardware, cache)
    states = reader.read_pooled_states(list(examples["text"]), heads.pooling, heads.arrays["prior"])
    head = fit_concept_head(states, examples)

    head_arrays = {"weight": head.weight, "bias": head.bias, "seen": hash_texts(rows["text"])}
    arrays = {f"{name}.{key}": array for key, array in head_arrays.items()}
    heads = replace(heads, series=heads.series | {name: [None, name]}, arrays=heads.arrays | arrays)
    scores_path = base_directory / "scores.json"
    base_scores = json.loads(scores_path.read_bytes()) if scores_path.exists() else {}
    heads.save(output_directory, base_scores | {name: head.scores})
    return AddedHead(len(rows), len(examples), head.scores)


def describe_exclusions(row_count: int, example_count: int) -> str:
    """Return the message that says why only `example_count` of a dataset's `row_count` rows are used."""
    return (
        f"{row_count - example_count:,} of {row_count:,} rows are left out: duplicates, riddles, texts about "
        f"humor or of under {MIN_WORDS} or over {MAX_WORDS} words, and held-out texts beyond the sample size."
    )


def _sample_reference_states(states: Array, seed: int) -> Array:
    indices = np.random.default_rng(seed).permutation(len(states))[:REFERENCE_STATE_COUNT]
    return states[indices].astype(np.float16)


def _build_word_tables(
    related_words: dictionary.RelatedWords, pronunciations: dictionary.Pronunciations, backbone: Backbone
) -> Arrays:
    """Build the ambiguity and sound-alike tables. Word vectors are the centered one-token embeddings."""
    embeddings = backbone.model.embeddings.float().cpu().numpy()
    centered = embeddings - embeddings.mean(axis=0)
    unit_vectors = centered / np.linalg.norm(centered, axis=1, keepdims=True)
    tokens = dictionary.decode_vocabulary(backbone.tokenizer)
    vectors = {token[1:]: unit_vectors[index] for index, token in enumerate(tokens) if token.startswith(" ")}
    ambiguities = dictionary.compute_ambiguities(related_words, vectors)
    return {
        "ambiguity.words": pack_text("\n".join(ambiguities)),
        "ambiguity.values": np.array(list(ambiguities.values()), dtype=np.float16),
        "sound_alikes": dictionary.build_sound_alike_table(pronunciations, tokens),
    }
