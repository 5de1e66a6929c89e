"""The statistics of complete runs on word lists, with planted effects."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from planted import WORDS, make_planted_table, write_planted_project
from runs import TOY_EVIDENCE, run_in_process
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import f1_score
from sklearn.naive_bayes import MultinomialNB
from statsmodels.stats.multitest import multipletests
from tiny_models import write_tiny_onepass

from thinc_humor import Detector
from thinc_humor.cli.main import main

pytestmark = pytest.mark.integration

RATING = "dataset.rating=stars"
BRIEF = "report.brief=true"
ONE_THEORY = "theories.names=[fruit]"
FAST_OVERRIDES = ["ebm.interactions=0", *(f"evidence.{name}={count}" for name, count in TOY_EVIDENCE.items())]


def run_table(directory, table, *overrides):
    return run_in_process(
        directory / "run", *write_planted_project(directory, table), *FAST_OVERRIDES, *overrides
    )


def read_report(run):
    return " ".join((run.directory / "report.html").read_text().split())


def read_summary(run):
    """Return the run's description in MLflow, which has the report's first paragraphs, without Markdown."""
    return MlflowClient().get_run(run.results["run_id"]).data.tags["mlflow.note.content"].replace("\\", "")


def make_binary_table(row_count=450):
    table = make_planted_table(row_count)
    return table.assign(label=(table["stars"] > 3).astype(int))


def test_rows_per_rater_are_counted_and_resampled_by_text(tmp_path, capfd):
    table = make_planted_table(90).loc[lambda rows: rows.index.repeat(10)]
    table["stars"] += np.random.default_rng(0).normal(0, 0.3, len(table))
    run = run_table(tmp_path / "rows", table, RATING, ONE_THEORY)
    grouped = run_table(tmp_path / "grouped", table, RATING, ONE_THEORY, BRIEF, "dataset.group=text")
    widths = [
        scores["test/ensemble/rmse_high"] - scores["test/ensemble/rmse_low"]
        for scores in (run.scores, grouped.scores)
    ]
    assert 0.5 < widths[0] / widths[1] < 2
    assert "On 15 test texts (150 ratings)" in read_report(run)
    assert "15 test texts (150 ratings)" in (run.directory / "paper/methods.md").read_text()
    capfd.readouterr()
    main(["compare", "--json", str(run.directory)])
    comparison = json.loads(capfd.readouterr().out)
    assert (comparison["texts"], comparison["rows"]) == (15, 150)
    score = comparison["runs"][0]["score"]
    assert score["high"] - score["low"] == pytest.approx(widths[0], rel=0.15)


@pytest.fixture(scope="module")
def subgroup_run(tmp_path_factory):
    table = make_planted_table()
    table["genre"] = ["single", *np.resize(["pun", "story", "story", "pun", "riddle"], len(table) - 1)]
    return run_table(tmp_path_factory.mktemp("subgroups"), table, RATING, "dataset.by=genre")


def test_verdicts_are_corrected_over_theories_and_over_subgroups(subgroup_run):
    for prefix, test_count in {"evidence/": 3, "by/": 9}.items():
        keys = [key for key in subgroup_run.scores if key.startswith(prefix) and key.endswith("/p")]
        expected = multipletests([subgroup_run.scores[key] for key in keys], method="holm")[1]
        assert len(keys) == test_count
        assert [subgroup_run.scores[f"{key}_holm"] for key in keys] == pytest.approx(expected)
    assert subgroup_run.results["verdicts"]["fruit"] == "supported"


def test_subgroup_of_one_text_gets_no_verdict(subgroup_run):
    [row] = pd.read_csv(subgroup_run.directory / "groups.csv").query("group == 'single'").to_dict("records")
    assert row["texts"] == 1
    assert pd.isna(row["verdict"])
    assert "single" not in subgroup_run.results["verdicts_by"]
    assert "get no verdict: “single” (1)" in read_report(subgroup_run)


def test_tables_have_verdicts_exactly_outside_chance_range(subgroup_run):
    files = ["verdicts.csv", "groups.csv", "hypotheses.csv", "paper/evidence.csv"]
    rows = pd.concat(pd.read_csv(subgroup_run.directory / name) for name in files).dropna(subset="verdict")
    is_inside = rows["auroc"].between(rows["chance_low"], rows["chance_high"])
    assert is_inside.tolist() == (rows["verdict"] == "inconclusive").tolist()
    assert 0 < is_inside.mean() < 1


def test_captions_name_the_null_distribution(subgroup_run):
    for name in ("evidence.tex", "hypotheses.tex", "methods.md"):
        text = (subgroup_run.directory / "paper" / name).read_text()
        assert "random word lists of matched token frequency" in text
        assert "heads" not in text
    assert re.search(r"Chance +&", (subgroup_run.directory / "paper/evidence.tex").read_text())


def test_subgroup_of_one_class_is_tested_only_for_that_class(tmp_path):
    table = make_planted_table()
    table["genre"] = np.where(table["kind"] == "Fruit & veg", "market", "")
    table.loc[table.index[(table["kind"] == "=metal") & (table["split"] == "train")][:3], "genre"] = "forge"
    run = run_table(
        tmp_path, table.replace({"kind": {"NA": "birds"}}), "dataset.label=kind", "dataset.by=genre", BRIEF
    )
    assert run.results["verdicts_by"]["market"]["fruit"] == "supported"
    assert set(run.results["verdicts_by"]["forge"].values()) == {"inconclusive"}


def test_p_value_does_not_depend_on_theories_of_another_tool(tmp_path):
    table = make_planted_table(150)
    alone = run_table(tmp_path / "alone", table, RATING, BRIEF, ONE_THEORY)
    onepass_overrides = [*write_tiny_onepass(tmp_path / "onepass"), "theories.names=[benign_violation,fruit]"]
    combined = run_table(tmp_path / "combined", table, RATING, BRIEF, *onepass_overrides)
    assert combined.scores["evidence/fruit/p"] == alone.scores["evidence/fruit/p"] < 0.05


def test_context_offsets_do_not_change_verdict(tmp_path):
    table = make_planted_table().drop(columns="split").sort_values("stars", ignore_index=True)
    has_fruit = table["text"].str.contains("|".join(WORDS["fruit"]))
    generator = np.random.default_rng(0)
    table["contest"] = [
        f"Cartoon {number}" for number in 20 * has_fruit + generator.integers(25, size=len(table))
    ]
    table["stars"] = generator.normal(3, 1, len(table))
    shifted = table.assign(stars=table["stars"] + table["contest"].str[8:].astype(int))
    options = RATING, ONE_THEORY, "dataset.context=contest"
    runs = (
        run_table(tmp_path / "plain", table, *options, BRIEF),
        run_table(tmp_path / "shifted", shifted, *options),
    )
    assert runs[1].results["verdicts"]["fruit"] == "inconclusive"
    assert runs[1].scores["evidence/fruit/p"] == pytest.approx(runs[0].scores["evidence/fruit/p"])
    assert "compared only within it" in read_report(runs[1])


def test_word_lists_without_any_match_are_rejected(tmp_path):
    table = make_binary_table(90)
    table["text"] = table["text"].replace(
        "|".join(word for words in WORDS.values() for word in words), "", regex=True
    )
    with pytest.raises(SystemExit, match="none of the 75 texts contains an entry"):
        run_table(tmp_path, table)


def test_one_unmatched_word_list_is_reported_as_untested(tmp_path):
    run = run_table(
        tmp_path, make_planted_table(150), RATING, BRIEF, "tools.lists.words.birds=[archaeopteryx]"
    )
    assert "birds. Not tested, because the values do not vary." in read_summary(run)


@pytest.fixture(scope="module")
def leaky_run(tmp_path_factory):
    """A run whose first five test texts are also in train, and whose dev rows have weight 4."""
    table = make_binary_table()
    leaked = table.query("split == 'test'").head(5).assign(split="train")
    directory = tmp_path_factory.mktemp("leaky")
    return table, run_table(
        directory, pd.concat([table, leaked]), BRIEF, "dataset.dev_weight=4", "theories.names=[metal]"
    )


def test_duplicate_text_is_removed_from_earlier_split_and_counted(leaky_run):
    _, run = leaky_run
    assert (run.scores["left_out/duplicate"], run.scores["duplicates/test"]) == (5, 5)
    duplicates = pd.read_csv(run.directory / "duplicates.csv")
    assert duplicates.groupby("split")["removed"].sum().to_dict() == {"test": 0, "train": 5}
    assert "Left out: 5 rows of texts" in read_summary(run)


def test_baseline_is_fitted_on_detector_rows_and_weights(leaky_run):
    table, run = leaky_run
    train_dev, test = table.query("split != 'test'"), table.query("split == 'test'")
    vectorizer = CountVectorizer()
    weights = np.where(train_dev["split"] == "dev", 4, 1)
    model = MultinomialNB().fit(vectorizer.fit_transform(train_dev["text"]), train_dev["label"], weights)
    expected = model.predict_proba(vectorizer.transform(test["text"]))[:, 1]
    assert run.predictions.query("split == 'test'")["naive_bayes"].tolist() == pytest.approx(expected)


def test_summary_names_best_simple_baseline(leaky_run):
    _, run = leaky_run
    score = run.scores["test/naive_bayes/f1"]
    assert score > run.scores["test/ensemble/f1"]
    assert f"counting words (Naive Bayes) scores {score:.2f}" in read_summary(run)


def test_threshold_uses_out_of_fold_predictions_if_dev_is_small(tmp_path):
    """The 18 dev labels are independent of the word list."""
    table = make_binary_table().replace({"split": {"dev": "train"}})
    has_fruit = table["text"].str.contains("|".join(WORDS["fruit"]))
    is_train = table["split"] == "train"
    dev = [*table.index[is_train & has_fruit][:6], *table.index[is_train & ~has_fruit][:12]]
    table.loc[dev, "split"] = "dev"
    table.loc[dev, "label"] = np.arange(18) % 2
    run = run_table(tmp_path, table, ONE_THEORY)
    test = table.query("split == 'test'")
    assert run.scores["threshold/ensemble"] > 0.1
    assert run.scores["test/naive_bayes/f1"] > run.scores["test/always_joke/f1"] + 0.1
    assert f1_score(test["label"], Detector.load(run.directory).predict(test["text"])) > 0.9
    assert "out-of-fold predictions" in (run.directory / "paper/methods.md").read_text()
