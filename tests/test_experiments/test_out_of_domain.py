"""The transfer and robustness experiments, and the text edits that they use."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from runs import get_child_runs, run_in_process
from sklearn.metrics import f1_score, roc_auc_score

from thinc_humor import Detector
from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.datasets.files import DatasetFile
from thinc_humor.datasets.texts import remove_punctuation, split_setup_and_punchline, swap_endings
from thinc_humor.harness.identity import NAME_SUFFIX_PATTERN

pytestmark = pytest.mark.integration

PUNS = ["He isn ' t a well - known baker , but he needs dough .", "' ' Skiers go downhill , ' ' he said ."]
GENRE_JOKES = [
    ("Why did the walrus cross the road? To get a mango.", "Animal / Farm"),
    ("A cat walks into a bar.", "Animal / Farm"),
    ("Ha", "Bar"),
]


def test_pun_location_format_detokenizes_and_locates_pun_word(tmp_path):
    documents = [
        "".join(f'<word id="p{pun_index}_{index}">{word}</word>' for index, word in enumerate(pun.split()))
        for pun_index, pun in enumerate(PUNS)
    ]
    (tmp_path / "puns.xml").write_text(
        f"<corpus>{''.join(f'<text>{text}</text>' for text in documents)}</corpus>"
    )
    (tmp_path / "puns.gold").write_text("p0\tp0_13\np1\tp1_4\n")
    files = [DatasetFile(path="puns.xml"), DatasetFile(path="puns.gold", column="label")]
    table = DatasetConfig(folder=str(tmp_path), files=files, format="pun_location", turn="start").read_rows()
    assert list(table["text"]) == [
        "He isn't a well-known baker, but he needs dough.",
        '"Skiers go downhill," he said.',
    ]
    assert [text[int(start) :][:5] for text, start in table[["text", "turn"]].values] == ["dough", "downh"]


@pytest.mark.parametrize(
    ("text", "punchline"),
    [
        ('Why is it "wet?" It rained. A lot!', "A lot!"),
        ("I told my cat\nit left", "it left"),
        ("Yes. One two three four five", "four five"),
        ("One two three four five six. 😀", "five six. 😀"),
    ],
)
def test_punchline_is_last_sentence_or_last_third(text, punchline):
    assert split_setup_and_punchline(text) == (text.removesuffix(punchline), punchline)


def test_remove_punctuation_keeps_word_boundaries_and_symbols():
    assert remove_punctuation("\u201cWell\u2014it\u2019s $5,no?\u201d") == "Well its $5 no"


def test_swap_endings_is_derangement_within_groups():
    swapped = swap_endings(
        [f"Setup number {index} here. Ending {index}." for index in range(6)], [0, 1] * 3, 0
    )
    setups, endings = ([int(text.split()[index].strip(".")) for text in swapped] for index in (2, 5))
    assert setups == sorted(endings) == list(range(6))
    for setup, ending in zip(setups, endings, strict=True):
        assert setup != ending and setup % 2 == ending % 2


def test_transfer_scores_every_model_on_every_dataset(
    toy_run, paired_arguments, benchmark_overrides, tmp_path
):
    arguments = [argument for argument in paired_arguments if argument != "dataset=toy"]
    datasets = ["+dataset@transfer.toy=toy", "+dataset@transfer.pairs=pairs"]
    run = run_in_process(tmp_path, *arguments, *datasets, *benchmark_overrides)
    names = [child.info.run_name for child in get_child_runs(MlflowClient(), run.results["run_id"])]
    # The store is shared with other tests, and a name that one of them has taken gets a suffix.
    assert [re.sub(NAME_SUFFIX_PATTERN, "", name) for name in names] == ["toy/full", "pairs/full"]
    child_scores = json.loads((tmp_path / "toy/results.json").read_text())["metrics"]
    assert child_scores["test/ensemble/f1"] == toy_run.scores["test/ensemble/f1"]
    rows = pd.read_csv(tmp_path / "transfer.csv").query("trained_on == 'toy' and scored_on == 'pairs'")
    for model in ("ensemble", "benchmark", "naive_bayes"):
        assert run.scores[f"toy/toy/{model}/f1"] == pytest.approx(child_scores[f"test/{model}/f1"])
        assert run.scores[f"toy/pairs/{model}/auroc"] == pytest.approx(
            roc_auc_score(rows["label"], rows[model])
        )
        negative_scores, positive_scores = rows[model].to_numpy().reshape(20, 2).T
        expected = np.mean((np.sign(positive_scores - negative_scores) + 1) / 2)
        assert run.scores[f"toy/pairs/{model}/pairwise"] == pytest.approx(expected)
    expected = Detector.load(toy_run.directory).predict_proba(rows["text"])[:, 1]
    np.testing.assert_allclose(rows["ensemble"], expected, atol=1e-6)
    assert "pairs/toy/ensemble/pairwise" not in run.scores
    expected = f"| benchmark | pairs | {run.scores['pairs/toy/benchmark/auroc']:.2f} ("
    assert expected in (tmp_path / "transfer.md").read_text()


@pytest.fixture
def run_robustness(tmp_path, monkeypatch):
    monkeypatch.setattr("thinc_humor.harness.experiments.robustness.MIN_GENRE_SIZE", 2)
    jokes = [{"body": text, "category": genre} for text, genre in GENRE_JOKES]
    (tmp_path / "jokes.json").write_text(json.dumps(jokes))
    genres = [f"robustness.genres.folder={tmp_path}", "robustness.genres.files=[{path:jokes.json}]"]
    return lambda *arguments: run_in_process(tmp_path / "out", *arguments, "+experiment=robustness", *genres)


def assert_robustness_matches_detector(run, detector, slice_name, slice_substring):
    test = pd.read_csv(run.directory / "robustness.csv").query("test == 'unchanged'")
    decisions = detector.predict(test["text"])
    edits = {
        "no_punctuation": remove_punctuation,
        "punchline_cut": lambda text: split_setup_and_punchline(text)[0],
    }
    for name, edit_text in edits.items():
        edited_decisions = detector.predict(test["text"].map(edit_text))
        assert run.scores[f"{name}/changed"] == pytest.approx(np.mean(decisions != edited_decisions))
        assert run.scores[f"{name}/f1"] == pytest.approx(f1_score(test["label"], edited_decisions))
    is_sliced_joke = test["text"].str.contains(slice_substring, regex=False) & (test["label"] == 1)
    assert run.scores[f"{slice_name}/recall"] == pytest.approx(decisions[is_sliced_joke].mean())
    expected = detector.predict([text for text, _ in GENRE_JOKES[:2]]).mean()
    assert run.scores["genre/Animal_Farm/ensemble/recall"] == expected
    assert not any(key.startswith("inoffensive") for key in run.scores)


@pytest.mark.parametrize("is_pretrained", [False, True])
def test_robustness_metrics_match_detector(run_robustness, toy_run, toy_arguments, is_pretrained):
    arguments = (
        [*toy_arguments[:3], f"robustness.model={toy_run.directory}"] if is_pretrained else toy_arguments
    )
    run = run_robustness(*arguments, "+robustness.slices.foggy={text:'.*foggy.*'}")
    assert_robustness_matches_detector(run, Detector.load(toy_run.directory), "foggy", "foggy")


@pytest.mark.model
def test_robustness_evaluates_bundled_detector(run_robustness, sample_arguments, bundled_detector):
    overrides = ["robustness.model=bundled", "hardware.precision=fp32", "dataset.limit=10"]
    run = run_robustness(*sample_arguments[:3], *overrides, "+robustness.slices.article={text:'.* the .*'}")
    assert_robustness_matches_detector(run, bundled_detector, "article", " the ")
