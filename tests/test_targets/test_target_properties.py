"""Properties of individual targets, and of contexts and groups."""

import json

import numpy as np
import pandas as pd
import pytest
from planted import TARGET_OVERRIDES, WORDS, load_sample_texts, make_planted_table, write_planted_project
from runs import TOY_EVIDENCE, run_in_process
from sklearn.base import clone, is_regressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from thinc_humor import Detector
from thinc_humor.cli.main import main
from thinc_humor.evidence.scores import add_predictions, score_predictions
from thinc_humor.proxies.calculators import Calculator
from thinc_humor.proxies.proxy import Proxy
from thinc_humor.runtime.cache import NullCache
from thinc_humor.runtime.errors import InputError
from thinc_humor.targets.classification import BinaryTarget, MulticlassTarget
from thinc_humor.targets.pairwise import PairwiseTarget
from thinc_humor.targets.registry import load_target
from thinc_humor.targets.regression import RegressionTarget
from thinc_humor.tools.executor import compute_series
from thinc_humor.tools.lexicon import Lexicon

FRUIT_TEXT, METAL_TEXT = "We had a ripe quince after lunch.", "We had a shiny pewter mug at lunch."
EVIDENCE_OVERRIDES = [f"evidence.{name}={count}" for name, count in TOY_EVIDENCE.items()]


def build_detector(**settings):
    theories = {
        name: [Proxy(f"{name}_peak", name, Calculator("peak"), "", name, "", "higher")] for name in WORDS
    }
    return Detector(theories, {"outer_bags": 1}, tools={"lists": Lexicon(words=WORDS)}, **settings)


@pytest.mark.parametrize(
    ("target", "key", "settings"),
    [
        (BinaryTarget(), "TwoClasses", {}),
        (
            MulticlassTarget(["a", "b"], [0.2, 0.8]),
            "SeveralClasses",
            {"names": ["a", "b"], "shares": [0.2, 0.8]},
        ),
        (RegressionTarget(1.0, 5.0), "Rating", {"lowest": 1.0, "highest": 5.0}),
        (PairwiseTarget(), "Winner", {}),
    ],
)
def test_target_round_trips_through_its_stored_keys(target, key, settings):
    description = {"target": key, "target_settings": settings}
    assert target.to_dict() == description
    assert load_target(description) == target


@pytest.mark.simulation
def test_swapping_the_texts_of_a_pair_swaps_the_prediction_exactly(tmp_path):
    def run_on_table(name, rows, *extra_overrides):
        arguments = write_planted_project(tmp_path, rows.drop(columns="split"))
        overrides = [*TARGET_OVERRIDES["winner"], *EVIDENCE_OVERRIDES, *extra_overrides]
        return run_in_process(tmp_path / name, *arguments, *overrides)

    table = make_planted_table()
    swapped = table.assign(
        text=table["other"], other=table["text"], won=table["won"].map({"A": "B", "B": "A"})
    )
    run = run_on_table("original", table)
    assert run.scores == run_on_table("swapped", swapped, "report.brief=true").scores
    detector = Detector.load(run.directory)
    probabilities = detector.predict_proba(table["text"], against=table["other"])
    swapped_probabilities = detector.predict_proba(table["other"], against=table["text"])
    assert np.array_equal(probabilities, swapped_probabilities[:, ::-1])
    assert probabilities[:, 1].min() < 0.2 < 0.8 < probabilities[:, 1].max()
    assert detector.predict_proba([FRUIT_TEXT], against=[FRUIT_TEXT]).tolist() == [[0.5, 0.5]]


def test_regression_is_invariant_to_the_rating_scale():
    table = make_planted_table()

    def predict_on_scale(factor, offset):
        detector = build_detector(target="rating").fit(table["text"], offset + factor * table["stars"])
        return (detector.predict([FRUIT_TEXT, METAL_TEXT]) - offset) / factor

    expected = predict_on_scale(1, 0)
    assert expected == pytest.approx([4, 2], abs=0.3)
    assert predict_on_scale(1000, 50_000) == pytest.approx(expected, abs=0.02)
    assert predict_on_scale(0.001, 0) == pytest.approx(expected, abs=0.02)


def test_predicted_ratings_are_clipped_to_the_training_range():
    assert RegressionTarget().fit(np.array([0, 4])).decide(np.array([-1, 2, 5]), 0).tolist() == [0, 2, 4]


def test_score_interval_resamples_whole_groups():
    """Predictions are correct for half of the 40 groups and wrong for the rest, so in effect n = 40."""
    indices = np.arange(400)
    rows = pd.DataFrame(
        {"text": indices.astype(str), "label": indices % 2, "group": (indices // 10).astype(str)}
    )
    predictions = {"ensemble": np.where(indices < 200, rows["label"], 1 - rows["label"]).astype(float)}

    def compute_upper_bound(table):
        table = add_predictions(BinaryTarget(), table, predictions, {"ensemble": 0.5})
        return score_predictions(BinaryTarget(), "test", table, predictions)["test/ensemble/f1_high"]

    assert compute_upper_bound(rows) == pytest.approx(0.5 + 1.96 * 0.5 / 40**0.5, abs=0.015)
    assert compute_upper_bound(rows.drop(columns="group")) < 0.57


def test_estimator_infers_classes_and_requires_an_explicit_rating_target():
    table = make_planted_table()
    for labels in (table["kind"], pd.factorize(table["kind"])[0] + 8):
        classifier = build_detector().fit(table["text"], labels)
        assert classifier.classes_.tolist() == sorted(set(labels))
        assert classifier.score(table["text"], labels) > 0.85
        assert classifier.predict_proba([FRUIT_TEXT]).sum() == pytest.approx(1)
    with pytest.raises(InputError, match='target="rating"'):
        build_detector().fit(table["text"], table["stars"])
    regressor = build_detector(target="rating")
    assert is_regressor(regressor)
    assert cross_val_score(regressor, table["text"], table["stars"], cv=2).min() > 0.6


def test_transform_returns_named_features_for_a_pipeline():
    table = make_planted_table()
    features = build_detector().transform(pd.Series([FRUIT_TEXT, METAL_TEXT], ["a", "b"]))
    assert features.to_dict("index") == {
        "a": {"fruit_peak": 1, "metal_peak": 0, "birds_peak": 0},
        "b": {"fruit_peak": 0, "metal_peak": 1, "birds_peak": 0},
    }
    pipeline = clone(make_pipeline(build_detector(), LogisticRegression()))
    pipeline.fit(table["text"], table["stars"] > 3)
    assert pipeline.predict([FRUIT_TEXT, METAL_TEXT]).tolist() == [True, False]
    assert pipeline[:1].get_feature_names_out().tolist() == list(features)


@pytest.mark.model
def test_transform_matches_the_values_in_an_explanation(bundled_detector):
    contribution = bundled_detector.explain(FRUIT_TEXT).checks["voice"].groups["relief"].contributions[0]
    assert bundled_detector.transform([FRUIT_TEXT])[contribution.term].item() == contribution.value


@pytest.mark.model
def test_series_exclude_the_tokens_of_the_context(onepass):
    context, text = "How dare you, I am furious!", "The meeting starts at nine."
    tools = [onepass, Lexicon(words={"rage": ["furious"]})]
    batch = compute_series(tools, [text], NullCache(), contexts=[context])
    concatenated = compute_series([onepass], [f"{context}\n{text}"], NullCache())[0]
    assert "".join(batch[0].tokens) == text
    assert batch[0].series["anger"].tolist() == concatenated.series["anger"][-len(batch[0].tokens) :].tolist()
    assert batch.series["rage"][0].tolist() == [0] * 5


@pytest.mark.model
def test_context_dependent_label_is_learned_only_with_the_context(tmp_path, capfd):
    """Each reply occurs once after a friendly prompt and once after an angry one."""
    replies = sorted(load_sample_texts(), key=len)[:60]
    prompts = ["Thank you so much, dear {}, how lovely!", "How dare you, {}, I am furious with you!"]
    rows = [
        [prompt.format(f"guest {index}"), reply, label]
        for index, reply in enumerate(replies)
        for label, prompt in enumerate(prompts)
    ]
    pd.DataFrame(rows, columns=["prompt", "text", "label"]).to_csv(tmp_path / "replies.csv", index=False)
    arguments = ["dataset=file", f"dataset.path={tmp_path}/replies.csv", "theories.names=[superiority]"]
    arguments += ["benchmark=none", "ebm.outer_bags=1", "ebm.interactions=0", *EVIDENCE_OVERRIDES]
    context_run = run_in_process(tmp_path / "with", *arguments, "dataset.context=prompt")
    plain_run = run_in_process(tmp_path / "without", *arguments, "report.brief=true")
    assert context_run.scores["test/ensemble/auroc"] > 0.9 > 0.6 > plain_run.scores["test/ensemble/auroc"]
    assert context_run.scores["test/naive_bayes/auroc"] > 0.9

    def run_command(*arguments):
        capfd.readouterr()
        main([*map(str, arguments), "--model", str(context_run.directory)])
        return capfd.readouterr().out

    test_rows = context_run.predictions.query("split == 'test'")
    test_rows[["context", "text"]].to_json(tmp_path / "new.jsonl", orient="records", lines=True)
    lines = run_command("predict", tmp_path / "new.jsonl", "--context", "context").splitlines()
    assert [json.loads(line)["probability"] for line in lines] == pytest.approx(
        test_rows["ensemble"].tolist()
    )
    row = test_rows.iloc[0]
    explanation = json.loads(run_command("explain", "--json", "--context", row["context"], row["text"]))
    assert explanation["probability"] == pytest.approx(row["ensemble"])
    assert "".join(explanation["tokens"]) == row["text"]
    with pytest.raises(SystemExit, match="has no context"):
        run_command("explain", row["text"])
    with pytest.raises(SystemExit, match="--context"):
        run_command("predict", tmp_path / "new.jsonl")
