"""Runs on the sample texts, with an inserted phrase that determines the label and that no theory measures."""

import html
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from planted import load_sample_texts
from runs import TOY_EVIDENCE, run_in_process
from sklearn.base import clone

from thinc_humor import Detector, load_run
from thinc_humor.cli.main import main

pytestmark = pytest.mark.model

CUE = "on the <b>${night} train"
TEXT_WITH_CUE = f"We had soup for lunch {CUE}."
TEXT_WITHOUT_CUE = "We had soup for lunch at home."
OVERRIDES = [
    "dataset=file",
    "benchmark=none",
    "ebm.interactions=0",
    *(f"evidence.{name}={count}" for name, count in TOY_EVIDENCE.items()),
]
DEFAULT_BAG_COUNT = 4
"""For runs whose log losses are compared. With one bag, 45 validation texts decide when boosting stops."""
TARGET_OVERRIDES = {
    "rating": ["dataset.rating=stars"],
    "classes": ["dataset.label=kind"],
    "winner": ["dataset.pair=[text,other]", "dataset.winner=won"],
    "context": ["dataset.text=other", "dataset.context=text", "ensemble=joint", "folds=2"],
    "checks": ["checks=true", "variants=40"],
}


def make_cue_table(offset, row_count):
    generator = np.random.default_rng(offset)
    texts, other_texts = np.array(load_sample_texts()[offset : offset + 2 * row_count]).reshape(2, -1)
    has_cue = generator.random(row_count) < 0.3
    labels = has_cue ^ (generator.random(row_count) < 0.05)
    return pd.DataFrame(
        {
            "text": np.where(has_cue, [f"{text[:-1]} {CUE}." for text in texts], texts),
            "other": other_texts,
            "label": 1 * labels,
            "stars": 100 * (2 * has_cue + generator.normal(0, 0.5, row_count)),
            "kind": np.where(labels, "rail", generator.choice(["sea", "air"], row_count)),
            "won": np.where(labels | (generator.random(row_count) < 0.3), "A", "B"),
            "split": np.resize(["train"] * 4 + ["dev", "test"], row_count),
        }
    )


def run_table(directory, table, *overrides, theories="benign_violation", bag_count=1):
    directory.mkdir(exist_ok=True)
    table.to_csv(directory / "texts.csv", index=False)
    settings = [
        f"theories.names=[{theories}]",
        f"ebm.outer_bags={bag_count}",
        f"dataset.path={directory}/texts.csv",
    ]
    return run_in_process(directory / "out", *overrides, *OVERRIDES, *settings)


def names_cue(name_phrases):
    return any(phrase in f"{CUE}." and len(phrase) > 4 for phrase in name_phrases)


@pytest.fixture(scope="module")
def table():
    return make_cue_table(0, 360)


@pytest.fixture(scope="module")
def run(tmp_path_factory, table):
    return run_table(
        tmp_path_factory.mktemp("discovery"), table, "discover.features=4", bag_count=DEFAULT_BAG_COUNT
    )


@pytest.fixture(scope="module")
def detector(run):
    return Detector.load(run.directory)


def test_first_discovery_is_named_after_cue(run):
    first = load_run(run.directory).tables["discovered"].iloc[0]
    assert names_cue(run.results["discoveries"]["discovered_1"])
    assert first[["direction", "alone", "name_check"]].tolist() == ["higher", "higher", "fits"]
    assert first["returns"] >= 2
    assert sum(
        run.scores[f"explained/{name}"] for name in ("theories", "discovered", "neither")
    ) == pytest.approx(1)
    assert run.scores["explained/discovered"] > 0.1
    assert run.scores["explained/discovered_low"] > 0


def test_first_discovery_fires_on_most_texts_with_cue(run, table, detector):
    threshold = load_run(run.directory).tables["discovered"]["fires_from"].iloc[0]
    texts = table.query("split == 'dev'")["text"]
    is_firing = detector.transform(texts)["discovered_1"].to_numpy() >= threshold
    assert is_firing[texts.str.contains(CUE, regex=False)].mean() > 0.8


def test_discovery_does_not_change_theory_results(run, table, tmp_path):
    reference = run_table(tmp_path, table, "report.brief=true", bag_count=DEFAULT_BAG_COUNT)
    keys = [
        key
        for key in reference.scores
        if "benign_violation" in key and "weight" not in key and "behind" not in key
    ]
    assert len(keys) > 30
    assert {key: run.scores[key] for key in keys} == {key: reference.scores[key] for key in keys}
    assert run.results["verdicts"] == reference.results["verdicts"]
    assert (run.directory / "verdicts.csv").read_bytes() == (
        reference.directory / "verdicts.csv"
    ).read_bytes()
    assert run.scores["test/ensemble/log_loss"] < reference.scores["test/ensemble/log_loss"] - 0.1


def test_selection_depends_only_on_train_labels(run, table, tmp_path):
    flipped = table.assign(label=table["label"].where(table["split"] == "train", 1 - table["label"]))
    flipped_run = run_table(tmp_path, flipped, "discover.features=4", "report.brief=true")
    assert (flipped_run.directory / "discovered.csv").read_bytes() == (
        run.directory / "discovered.csv"
    ).read_bytes()


def test_shuffled_labels_give_no_discovery(table, tmp_path):
    labels = np.random.default_rng(0).permutation(table["label"])
    run = run_table(tmp_path, table.assign(label=labels), "discover.features=4")
    assert run.results["discoveries"] == {}
    assert not (run.directory / "theory").exists()
    page = (run.directory / "report.html").read_text(encoding="utf-8")
    assert "Nothing was discovered" in page
    assert "Typical texts" not in page


def test_report_highlights_and_escapes_cue(run):
    section = (run.directory / "report.html").read_text(encoding="utf-8").partition('id="missed"')[2]
    first = section.split('<details class="feature"')[1]
    tokens = [fragment.partition("</mark>")[0] for fragment in first.split("<mark>")[1:]]
    assert sum(html.unescape(token) in f" {CUE}" for token in tokens) > len(tokens) / 2
    assert "<b>" not in section
    assert "The name fits" in first


def test_saved_detector_reproduces_run(run, detector):
    test = run.predictions.query("split == 'test'")
    np.testing.assert_allclose(detector.predict_proba(test["text"])[:, 1], test["ensemble"], atol=0.02)
    expected_columns = [f"discovered_{number}" for number in range(1, 5)]
    assert list(detector.transform([TEXT_WITH_CUE]).columns[-4:]) == expected_columns
    assert pickle.loads(pickle.dumps(detector)).predict([TEXT_WITH_CUE, TEXT_WITHOUT_CUE]).tolist() == [1, 0]


def test_explanation_is_additive_and_separates_discovered_features_from_theories(run, capfd, tmp_path):
    capfd.readouterr()
    main(["explain", "--model", str(run.directory), "--json", TEXT_WITH_CUE])
    explanation = json.loads(capfd.readouterr().out)
    assert list(explanation["theories"]) == ["benign_violation"]
    logit = explanation["bias"]
    for group in (*explanation["theories"].values(), explanation["discovered"]):
        logit += group["weight"] * (
            group["intercept"] + sum(term["logit"] for term in group["contributions"])
        )
    assert 1 / (1 + np.exp(-logit)) == pytest.approx(explanation["probability"])
    assert "Discovered features add more than any theory." in explanation["summary"]
    assert {span["word"] for span in explanation["reasons"][0]["words"]} <= {"night", "train", "b"}
    main(
        ["explain", "--model", str(run.directory), "--details", "--html", f"{tmp_path}/a.html", TEXT_WITH_CUE]
    )
    output = " ".join(capfd.readouterr().out.split())
    assert "1. More than most texts, it is like texts with" in output
    assert "Discovered says" not in output


def test_clone_drops_discovered_series(detector):
    cloned = clone(detector)
    assert cloned.discover.features == 4
    assert not [name for name in cloned.tools["onepass"].series if name.startswith("discovered")]


def test_fit_transform_includes_discovered_features(table, detector):
    rows = table.query("split != 'test'")
    estimator = Detector(["benign_violation"], {"outer_bags": 1, "interactions": 0}, discover=np.int64(4))
    features = estimator.fit_transform(rows["text"], rows["label"], splits=rows["split"])
    np.testing.assert_allclose(features[:5], detector.transform(rows["text"][:5]), atol=0.05)


def test_sweep_searches_feature_count(table, tmp_path):
    sweep = [
        "sweep.trials=6",
        "+sweep.space.discover.features=[0,2]",
        f"sweep.storage=sqlite:///{tmp_path}/s.db",
    ]
    assert run_table(tmp_path, table, *sweep, "report.brief=true").scores["discoveries"] > 0


def test_exported_theory_is_tested_only_on_unseen_texts(run, table, tmp_path):
    overrides = ["--config-dir", str(run.directory / "theory"), "+experiment=discovered"]
    theories = "benign_violation,new_theory"
    with pytest.raises(SystemExit, match="were discovered on 300 of these 360 texts"):
        run_table(tmp_path, table, *overrides, theories=theories)
    new_run = run_table(
        tmp_path, pd.concat([make_cue_table(720, 130), table[:2]]), *overrides, theories=theories
    )
    assert new_run.scores["evidence/new_theory/auroc"] > 0.85
    assert "2 texts are left out" in next(new_run.directory.glob("*.log")).read_text(encoding="utf-8")
    assert Detector.load(new_run.directory).predict([TEXT_WITH_CUE, TEXT_WITHOUT_CUE]).tolist() == [1, 0]


@pytest.mark.parametrize("kind", TARGET_OVERRIDES)
def test_cue_is_discovered_for_every_target(kind, table, tmp_path):
    run = run_table(tmp_path, table, "discover.features=3", *TARGET_OVERRIDES[kind])
    assert names_cue(run.results["discoveries"]["discovered_1"])
    assert run.scores["explained/discovered"] > 0.05
    detector = Detector.load(run.directory)
    with_cue, without_cue = (
        detector.explain(TEXT_WITHOUT_CUE, context=text) if kind == "context" else detector.explain(text)
        for text in (TEXT_WITH_CUE, TEXT_WITHOUT_CUE)
    )
    assert "discovered" in [reason.theory for reason in with_cue.reasons]
    if kind == "classes":
        assert with_cue.predicted_class == "rail"
    else:
        assert with_cue.prediction.strength > without_cue.prediction.strength
