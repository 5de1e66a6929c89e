"""`checkup=true`. Its metrics are recomputed from its predictions."""

import numpy as np
import pandas as pd
import pytest
from runs import run_in_process
from sklearn.metrics import f1_score

from thinc_humor import Detector
from thinc_humor.datasets.splits import exclude_texts
from thinc_humor.harness.experiments.robustness import estimate_false_positive_rate


def assert_metrics_match_predictions(run, models, paired_name):
    table = pd.read_csv(run.directory / "checkup.csv")
    in_domain, pairs = (table[table["scored_on"] == name] for name in ("test", paired_name))
    for model in models:
        decisions = in_domain[f"{model}_is_joke"]
        is_original = in_domain["kind"].isna()
        expected = f1_score(in_domain["label"][is_original], decisions[is_original])
        assert run.scores[f"test/{model}/f1"] == pytest.approx(expected)
        expected = decisions[in_domain["kind"] == "cut"].mean()
        assert run.scores[f"test/{model}/cut_called_jokes"] == pytest.approx(expected)
        negative_scores, positive_scores = pairs[model].to_numpy().reshape(-1, 2).T
        expected = np.mean((np.sign(positive_scores - negative_scores) + 1) / 2)
        assert run.scores[f"{paired_name}/{model}/joke_ranked_higher"] == pytest.approx(expected)
    assert run.scores[f"{paired_name}/last_word"] == 1
    return pairs


def test_false_positive_rate_is_measured_at_80_percent_recall():
    estimate = estimate_false_positive_rate(
        np.arange(1.0, 102), np.arange(1.0, 102) - 50, np.arange(101), 200
    )
    assert estimate.low < estimate.value == pytest.approx(31 / 101)
    assert estimate.value < estimate.high


def test_unseen_text_and_its_pair_are_removed_from_training_only():
    rows = [
        ("A joke!", "a", "train"),
        ("Its twin", "a", "train"),
        ("Other", None, "dev"),
        ("a JOKE", None, "test"),
    ]
    table = pd.DataFrame(rows, columns=["text", "pair", "split"])
    assert list(exclude_texts(table, ["a joke."])["text"]) == ["Other", "a JOKE"]


def test_checkup_metrics_match_predictions(paired_arguments, benchmark_overrides, tmp_path):
    overrides = ["checkup=true", "+dataset@unseen.pairs=pairs", *benchmark_overrides]
    run = run_in_process(tmp_path, *paired_arguments, *overrides)
    assert len(assert_metrics_match_predictions(run, ["ensemble", "benchmark"], "pairs")) == 40


@pytest.mark.model
def test_checkup_evaluates_checks_probe_and_trigger_words(sample_arguments, tmp_path):
    arguments = [argument for argument in sample_arguments if argument != "proxies=paper"]
    arguments += ["theories=classic", "checks=true", "checkup=true"]
    run = run_in_process(tmp_path, *arguments, "+dataset/parts@unseen.twins=twins", "++unseen.twins.limit=20")
    pairs = assert_metrics_match_predictions(run, ["ensemble", "probe"], "twins")
    detector = Detector.load(tmp_path / "detector", precision="fp32")
    np.testing.assert_allclose(detector.predict_proba(pairs["text"])[:, 1], pairs["ensemble"], atol=0.02)
    is_last_word = [
        (turn := detector.explain(text).turn) is not None and text.split()[-1].startswith(turn.word)
        for text in pairs["text"][1::2]
    ]
    assert run.scores["twins/turning_word"] == pytest.approx(np.mean(is_last_word))
