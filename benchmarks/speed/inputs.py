"""Texts of several lengths. The code was profiled on SemEval's texts, and never on rJokes'."""

import gzip
import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from thinc_humor.harness.composition import compose_config


@cache
def load_semeval(split: str) -> pd.DataFrame:
    return compose_config("dataset=semeval").dataset.load().table.query("split == @split")


@cache
def load_posts() -> pd.DataFrame:
    return compose_config("dataset=rjokes").dataset.read_rows()


def sample_jokes(min_words: int, max_words: int, count: int) -> list[str]:
    """Return `count` seeded Reddit jokes in a length range, padded with perturbed copies."""
    jokes = (
        load_posts()[load_posts()["words"].between(min_words, max_words)]
        .drop_duplicates("text")
        .sample(frac=1, random_state=0)
    )
    return [*jokes["text"][:count], *perturb_texts(list(jokes["text"]), count - len(jokes))]


def perturb_texts(texts: list[str], count: int) -> list[str]:
    """Return `count` copies of `texts`, each with its first word and a tenth of the others replaced."""
    random, jokes = np.random.default_rng(0), [text.split() for text in texts]
    pool = [word for words in jokes[::10] for word in words]
    pool += ["".join(random.choice(list("abcdefghijklmnop"), 7)) for _ in range(len(pool) // 5)]
    perturbed = []
    for number in range(count):
        words = list(jokes[number % len(jokes)])
        for index in {0, *np.flatnonzero(random.random(len(words)) < 0.1)}:
            words[index] = pool[random.integers(len(pool))]
        perturbed.append(" ".join(words))
    return perturbed


def write_corpus(path: Path, size: int) -> None:
    with gzip.open(path, "wt", compresslevel=1) as file:
        for text, score in zip(
            perturb_texts(list(load_posts()["text"]), size),
            np.resize(load_posts()["score"], size),
            strict=True,
        ):
            print(json.dumps({"title": text, "score": score}), file=file)
