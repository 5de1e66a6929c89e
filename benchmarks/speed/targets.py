"""Timings of each target relative to the binary one, on the same texts at two sizes."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from shutil import copytree

import numpy as np
import pandas as pd
from inputs import sample_jokes
from measuring import Row, time_call, time_command, time_run

from thinc_humor import Detector, load_run
from thinc_humor.datasets.files import get_data_directory
from thinc_humor.tools.lexicon import Lexicon
from thinc_humor.tools.onepass import OnePass

SIZES = (200, 2000)
CLASSES = 3
CONTEXTS = ["Tell me a joke about {}.", "What is new with {}?"]
NORMS = "concepts/concreteness/Concreteness_ratings_Brysbaert_et_al_BRM.txt"
TEXTS = ("dataset=file", "dataset.path=texts.csv", "benchmark=none")
TARGET_OVERRIDES = {
    "ratings": ["dataset.rating=rating"],
    f"{CLASSES} classes, for each": ["dataset.label=kind"],
    "winners": ["dataset.path=pairs.csv", "dataset.pair=[a,b]", "dataset.winner=winner"],
    "groups": ["dataset.group=author"],
}


def benchmark_targets() -> Iterator[Row]:
    assert OnePass().get_text_error("This quantises the weights, once for all the rows.") is None
    empty = copytree(os.environ["THINC_HUMOR_CACHE"], Path("empty").absolute())
    for size in SIZES:
        table = _write_tables(size)
        texts = f"{size:,} texts"
        caches = (str(copytree(empty, Path(f"cache {size} {n}").absolute())) for n in range(3))

        def build_row(
            work: str, time: float, binary_time: float, memory: float | None = None, texts: str = texts
        ) -> Row:
            return Row(work, texts, time, memory, f"{time / binary_time:.2f} of two classes' time")

        os.environ["THINC_HUMOR_CACHE"] = next(caches)
        time, memory, _ = time_run(*TEXTS, "dataset.context=prompt")
        os.environ["THINC_HUMOR_CACHE"] = next(caches)
        cold, cold_memory, _ = time_run(*TEXTS)
        yield Row("`run`, cold: two classes", texts, cold, cold_memory)
        yield build_row("with a context of 5 or 6 words", time, cold, memory)

        binary_time, memory, _ = time_run(
            *TEXTS, "dataset.seed=1"
        )  # Other splits, so only the series are cached.
        yield Row("`run`, with cached series: two classes", texts, binary_time, memory)
        for name, settings in TARGET_OVERRIDES.items():
            time, memory, _ = time_run(*TEXTS, *settings)
            yield build_row(name, time / (CLASSES if "classes" in name else 1), binary_time, memory)
            copytree("out", name.split()[0], dirs_exist_ok=True)
        time, memory, _ = time_run(*TEXTS, *_write_norms_config(), "dataset.seed=2")
        yield build_row("with a theory on 40,000 norms", time, binary_time, memory)
        time, memory = time_command("rerun", "out", "-o", "again")
        yield build_row("`rerun` of that", time, binary_time, memory)
        yield Row("`load_run`, with its tables", texts, time_call(lambda: load_run("out").tables))

        options = ("predict", "-o", "answers.csv", "--model")
        binary_time, memory = time_command(*options, "groups", "texts.csv")
        yield Row("`predict`: two classes", texts, binary_time, memory)
        for name, arguments in {
            "ratings, with `--theories`": ["ratings", "texts.csv", "--theories"],
            f"{CLASSES} classes": [str(CLASSES), "texts.csv"],
            "winners": ["winners", "pairs.csv", "--text", "a", "--against", "b"],
            "with `--context`": ["groups", "texts.csv", "--context", "prompt"],
        }.items():
            time, memory = time_command(*options, *arguments)
            yield build_row(name, time, binary_time, memory)
        detector = Detector.load("groups")
        readable = table["text"][[not problem for problem in detector.problems(table["text"])]]
        yield build_row("`Detector.transform`", time_call(detector.transform, readable), binary_time)


def _write_tables(size: int) -> pd.DataFrame:
    """Each target follows the texts' length a little, so that the EBMs have something to learn."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"text": sample_jokes(6, 14, size)})
    rating = table["text"].str.len() + random.normal(0, 10, size)
    table = table.assign(
        rating=rating,
        label=1 * (rating > rating.median()),
        kind=pd.qcut(rating, CLASSES, labels=[f"kind {n}" for n in range(CLASSES)]),
        author=np.arange(size) // 5,
        prompt=[CONTEXTS[n % 2].format(f"number{n // 5}") for n in range(size)],
    )
    table.to_csv("texts.csv", index=False)
    a, b = table[::2].reset_index(), table[1::2].reset_index()
    pairs = pd.DataFrame(
        {"a": a["text"], "b": b["text"], "winner": np.where(a["rating"] > b["rating"], "A", "B")}
    )
    pairs.to_csv("pairs.csv", index=False)
    return table


def _write_norms_config() -> list[str]:
    tool = {"_target_": f"{Lexicon.__module__}.Lexicon", "path": str(get_data_directory() / NORMS)}
    hypothesis = {"theory": "relief", "series": "concreteness", "hypothesis": "A joke is concrete."}
    settings = {
        "tools": {"norms": tool | {"outputs": {"concreteness": "Conc.M"}}},
        "proxies": {"hypotheses": {"concrete": hypothesis | {"proxies": {"average": "higher"}}}},
    }
    Path("mine/experiment").mkdir(parents=True, exist_ok=True)
    Path("mine/experiment/norms.yaml").write_text(f"# @package _global_\n{json.dumps(settings)}")
    return ["+experiment=norms", f"hydra.searchpath=[file://{Path('mine').absolute()}]"]
