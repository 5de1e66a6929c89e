"""Word tables from WordNet and the CMU Pronouncing Dictionary: senses, ambiguity and sound-alikes.

Run as a module, it builds the dictionary of the wordplay series:

    python -m thinc_humor.heads.dictionary WORDNET_DIRECTORY CMUDICT_FILE > dictionary.json.xz
"""

import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from thinc_humor.datasets.texts import STOP_WORDS, extract_words
from thinc_humor.runtime.arrays import Array
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.hub import load_fast_tokenizer
from thinc_humor.tools.heads import DEFAULT_HEADS_DIRECTORY, Heads
from thinc_humor.tools.wordplay import Dictionary

# Senses

PARTS_OF_SPEECH = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}
BROADER_RELATIONS = {"@", "&"}
"""WordNet's pointer symbols for a hypernym and for a similar adjective."""

type RelatedWords = Mapping[str, list[set[str]]]
"""Maps a word form to the synonyms and hypernyms of each of its senses."""


@dataclass(frozen=True)
class Sense:
    """A WordNet synset. `broader_words` are its hypernyms, or for an adjective the similar adjectives."""

    synonyms: tuple[str, ...]
    broader_words: tuple[str, ...]
    definition: str


@dataclass
class WordNetEntry:
    """A lemma as one part of speech, with its inflected `forms` and its `senses` by descending frequency."""

    lemma: str
    forms: set[str]
    senses: list[Sense]


def read_wordnet_entries(directory: Path) -> Iterator[WordNetEntry]:
    """Yield the single words, except proper nouns, of the WordNet database in `directory`."""
    if not (directory / "data.noun").exists():
        raise InputError(f"No WordNet in {directory}. Install Debian's wordnet-base, or set recipe.wordnet.")
    for part_of_speech, file_name in PARTS_OF_SPEECH.items():
        synsets = _read_synsets(directory / f"data.{file_name}")
        irregular_forms = _read_irregular_forms(directory / f"{file_name}.exc")
        for line in _read_data_lines(directory / f"index.{file_name}"):
            lemma, _, sense_count, *columns = line.split()
            offsets = columns[-int(sense_count) :]
            # The index is lowercase, and also lists the senses in which the word is a proper noun.
            senses = [synsets[offset] for offset in offsets if lemma in synsets[offset].synonyms]
            if senses and re.fullmatch("[a-z]+", lemma):
                forms = {lemma, *_inflect_lemma(lemma, part_of_speech), *irregular_forms[lemma]}
                yield WordNetEntry(lemma, forms, senses)


def read_related_words(directory: Path) -> RelatedWords:
    """Return the related words of every lemma and inflected form in the WordNet database in `directory`."""
    related_words: dict[str, list[set[str]]] = defaultdict(list)
    for entry in read_wordnet_entries(directory):
        senses = [{*sense.synonyms, *sense.broader_words} - {entry.lemma} for sense in entry.senses]
        for form in entry.forms:
            related_words[form] += senses
    return related_words


def compute_ambiguities(related_words: RelatedWords, vectors: Mapping[str, Array]) -> dict[str, float]:
    """Return the mean cosine distance between two random senses, for the words that have several.

    A sense's direction is the sum of the `vectors` of its related words. Pooling the words of all senses
    instead would rank "sofa" above "bank", because even the words of one sense are far apart.
    """
    ambiguities = {}
    for word, senses in sorted(related_words.items()):
        sense_vectors = [[vectors[other] for other in sorted(sense) if other in vectors] for sense in senses]
        sums = np.array([np.sum(sense, axis=0) for sense in sense_vectors if sense])
        if len(sums) > 1:
            directions = sums / np.linalg.norm(sums, axis=1, keepdims=True)
            ambiguities[word] = max(0.0, 1 - float(np.square(directions.mean(axis=0)).sum()))
    return ambiguities


def _read_synsets(path: Path) -> dict[str, Sense]:
    """Parse the WordNet data file at `path` into senses by synset offset."""
    synonyms = {}
    broader_offsets = {}
    definitions = {}
    for line in _read_data_lines(path):
        record, _, gloss = line.partition("|")
        offset, *fields = record.split()
        words_end = 3 + 2 * int(fields[2], 16)
        synonyms[offset] = tuple(lemma.partition("(")[0] for lemma in fields[3:words_end:2])
        pointers = [fields[words_end + 1 + 4 * index :][:2] for index in range(int(fields[words_end]))]
        broader_offsets[offset] = [other for relation, other in pointers if relation in BROADER_RELATIONS]
        definitions[offset] = gloss.partition('"')[0]  # Quoted examples follow the definition.
    senses = {}
    for offset, words in synonyms.items():
        broader_words = tuple(word for other in broader_offsets[offset] for word in synonyms[other])
        senses[offset] = Sense(words, broader_words, definitions[offset])
    return senses


def _read_data_lines(path: Path) -> list[str]:
    """Return the lines of the WordNet file at `path`, except the license, whose lines start with a space."""
    return [line for line in path.read_text(encoding="utf-8").splitlines() if not line.startswith(" ")]


def _read_irregular_forms(path: Path) -> dict[str, list[str]]:
    forms = defaultdict(list)
    for form, *lemmas in map(str.split, path.read_text(encoding="utf-8").splitlines()):
        for lemma in lemmas:
            forms[lemma].append(form)
    return forms


def _inflect_lemma(lemma: str, part_of_speech: str) -> list[str]:
    stem = re.sub(r"(?<=[^aeiou])y$", "ie", lemma)
    plural = stem + ("es" if stem.endswith(("s", "x", "z", "ch", "sh")) else "s")
    verb_forms = [plural, stem.removesuffix("e") + "ed", re.sub(r"(?<!e)e$", "", lemma) + "ing"]
    return {"n": [plural], "v": verb_forms}.get(part_of_speech, [])


# Sound-alikes

MAX_SOUND_ALIKES = 6
MIN_PHONES_FOR_NEAR_MATCH = 3
"""Shorter words must be homophones, since almost any two of them are one phone apart."""

type Phones = tuple[str, ...]
type Pronunciations = Mapping[str, set[Phones]]


def read_pronunciations(path: Path) -> Pronunciations:
    """Return the pronunciations of the words in the CMU Pronouncing Dictionary at `path`."""
    if not path.is_file():
        raise InputError(f"No file {path}. Install pocketsphinx-en-us, or set recipe.cmudict.")
    pronunciations = defaultdict(set)
    for entry, *phones in map(str.split, path.read_text(encoding="utf-8").splitlines()):
        pronunciations[entry.partition("(")[0]].add(tuple(phones))
    return dict(pronunciations)


def find_sound_alikes(
    pronunciations: Pronunciations, words: Iterable[str], candidates: Sequence[str]
) -> dict[str, list[str]]:
    """Map `words` to the `candidates` within one phone of them: homophones first, then in the given order."""
    indices_by_pattern = defaultdict(set)
    for index, candidate in enumerate(candidates):
        for pattern in _generate_phone_patterns(pronunciations.get(candidate, set())):
            indices_by_pattern[pattern].add(index)
    sound_alikes = {}
    for word in filter(pronunciations.__contains__, words):
        phones = pronunciations[word]
        indices = set().union(*(indices_by_pattern[pattern] for pattern in _generate_phone_patterns(phones)))
        ranking = sorted((phones.isdisjoint(pronunciations[candidates[index]]), index) for index in indices)
        matches = [candidates[index] for _, index in ranking if not _has_same_stem(word, candidates[index])]
        if matches:
            sound_alikes[word] = matches[:MAX_SOUND_ALIKES]
    return sound_alikes


def build_sound_alike_table(pronunciations: Pronunciations, tokens: Sequence[str]) -> Array:
    """Return rows of an index into `tokens` and the indices of its sound-alikes, padded with 0.

    Lower indices are preferred, since a tokenizer's vocabulary lists frequent words first.
    """
    token_ids = {token[1:]: index for index, token in enumerate(tokens) if token.startswith(" ")}
    rows = [
        [token_ids[word], *(token_ids[match] for match in matches), *[0] * (MAX_SOUND_ALIKES - len(matches))]
        for word, matches in find_sound_alikes(pronunciations, token_ids, list(token_ids)).items()
    ]
    return np.array(rows, dtype=np.min_scalar_type(len(tokens))).reshape(-1, MAX_SOUND_ALIKES + 1)


def _generate_phone_patterns(variants: set[Phones]) -> set[Phones]:
    """Return wildcard patterns of `variants`. Two words share one if their edit distance is at most 1."""
    return variants | {
        (*phones[:index], "?", *phones[index + width :])
        for phones in variants
        if len(phones) >= MIN_PHONES_FOR_NEAR_MATCH
        for index in range(len(phones) + 1)
        for width in (0, 1)
    }


def _has_same_stem(word: str, other_word: str) -> bool:
    """Return whether the words are inflections of one word, like "bakes" and "baked", and so no pun."""
    return word.rstrip("sde") == other_word.rstrip("sde")


# The wordplay dictionary

MAX_SENSES = 5
"""The limit per lemma and part of speech. Later senses are rare."""
MAX_SENSE_KEYWORDS = 6
GENERIC_DEFINITION_WORDS = frozenset(
    "act activity especially etc make made something someone somebody used usually having relating".split()  # noqa: SIM905
)
"""Words of definitions that do not distinguish senses."""


def build_dictionary(wordnet_directory: Path, cmudict_path: Path, vocabulary: Sequence[str]) -> Dictionary:
    """Build the wordplay dictionary. `vocabulary` lists possible keywords and sound-alikes by frequency."""
    pronunciations = read_pronunciations(cmudict_path)
    keywords = set(vocabulary) - STOP_WORDS - GENERIC_DEFINITION_WORDS
    senses: dict[str, list[str]] = defaultdict(list)
    lemmas = defaultdict(set)
    for entry in read_wordnet_entries(wordnet_directory):
        if entry.lemma in pronunciations:  # Other words are rare, and would double the size.
            sense_keywords = (_format_keywords(sense, entry, keywords) for sense in entry.senses[:MAX_SENSES])
            senses[entry.lemma] += filter(None, sense_keywords)
            for form in (entry.forms - {entry.lemma}) & pronunciations.keys():
                lemmas[form].add(entry.lemma)
    candidates = [word for word in vocabulary if word in senses or word in lemmas or word in STOP_WORDS]
    matches = find_sound_alikes(pronunciations, sorted({*senses, *lemmas, *vocabulary}), candidates)
    return Dictionary(
        senses={lemma: ",".join(lemma_senses) for lemma, lemma_senses in senses.items() if lemma_senses},
        lemmas={form: " ".join(sorted(form_lemmas)) for form, form_lemmas in lemmas.items()},
        sound_alikes={word: _format_sound_alikes(word, matches[word], pronunciations) for word in matches},
    )


def decode_vocabulary(tokenizer: Tokenizer) -> list[str]:
    """Return the tokens of `tokenizer` by id. They are decoded after a word, to keep a leading space."""
    prefix_ids = tokenizer.encode("a", add_special_tokens=False).ids
    sequences = [[*prefix_ids, token_id] for token_id in range(tokenizer.get_vocab_size())]
    return [text.lstrip()[1:] for text in tokenizer.decode_batch(sequences)]


def load_default_vocabulary() -> list[str]:
    """Return the lowercase words that are one token for the default backbone, most frequent first."""
    heads = Heads.load(DEFAULT_HEADS_DIRECTORY)
    tokens = decode_vocabulary(load_fast_tokenizer(heads.model, heads.revision).backend_tokenizer)
    return [token[1:] for token in tokens if token[:1] == " " and token[1:].isalpha() and token.islower()]


def _format_sound_alikes(word: str, matches: list[str], pronunciations: Pronunciations) -> str:
    """Return the homophones of `word` among `matches`, a comma, and the other matches."""
    homophones = [match for match in matches if pronunciations[match] & pronunciations[word]]
    return " ".join(homophones) + "," + " ".join(match for match in matches if match not in homophones)


def _format_keywords(sense: Sense, entry: WordNetEntry, keywords: Collection[str]) -> str:
    words = dict.fromkeys([*sense.synonyms[:3], *sense.broader_words[:2], *extract_words(sense.definition)])
    sense_keywords = [word for word in words if word in keywords and word not in entry.forms]
    return " ".join(sense_keywords[:MAX_SENSE_KEYWORDS])


if __name__ == "__main__":
    wordnet_directory, cmudict_path = map(Path, sys.argv[1:])
    dictionary = build_dictionary(wordnet_directory, cmudict_path, load_default_vocabulary())
    sys.stdout.buffer.write(dictionary.to_bytes())
