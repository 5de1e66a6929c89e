"""The limit of 100,000 characters holds in every interface, with a tool that has no limit of its own."""

import pandas as pd
import pytest
from runs import run_in_process
from sklearn.base import clone
from word_list_runs import RUN_ARGUMENTS, fit_detector, make_labelled_texts, write_project

from thinc_humor.cli.main import main
from thinc_humor.cli.serve import create_app
from thinc_humor.harness.mlflow_model import PyfuncModel
from thinc_humor.runtime.errors import InputError

LONGEST_TEXT = "The walrus is here. " * 4999 + "The walrus was here."
TOO_LONG = LONGEST_TEXT + "."
MESSAGE = "100,001 characters, and the limit is 100,000"


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = make_labelled_texts()
    table["long_text"] = table["text"].mask(table.index == 5, TOO_LONG)
    table["score"] = 200 * table["label"]
    write_project(tmp_path, table)
    return table


@pytest.mark.parametrize(
    "overrides",
    [
        ["dataset.text=long_text"],
        ["dataset.context=long_text"],
        ["dataset.text=long_text", "dataset.score=score", "dataset.posts.most_words=null"],
    ],
)
def test_run_rejects_long_text_with_its_id(table, tmp_path, overrides):
    with pytest.raises(SystemExit, match=f"labels.csv:6 .*{MESSAGE}"):
        run_in_process(tmp_path / "out", *RUN_ARGUMENTS, *overrides)


def test_corpus_rejects_long_text_with_its_id(table):
    with pytest.raises(SystemExit, match=f"labels.csv:6 .*{MESSAGE}"):
        main(["corpus", "dataset=file", "dataset.path=labels.csv", "dataset.text=long_text"])


def test_explain_score_and_predict_reject_long_text(table, capfd):
    fit_detector().save("saved")
    for arguments in (["explain", "--model", "saved"], ["score"]):
        with pytest.raises(SystemExit, match=MESSAGE):
            main([*arguments, TOO_LONG])
    main(["predict", "--model", "saved", "labels.csv", "--text", "long_text", "-o", "predictions.csv"])
    assert MESSAGE in capfd.readouterr().err
    assert pd.read_csv("predictions.csv").query("probability.isna()").index.tolist() == [5]


def test_estimator_accepts_exactly_the_limit(table):
    detector = fit_detector()
    assert detector.predict([LONGEST_TEXT]).tolist() == [1]
    for method in (detector.predict, detector.transform):
        with pytest.raises(InputError, match=MESSAGE):
            method([TOO_LONG])
    with pytest.raises(InputError, match=MESSAGE):
        clone(detector).fit(table["long_text"], table["label"])


def test_both_servers_reject_long_text():
    detector = fit_detector().model_
    client = create_app(detector, None, "127.0.0.1").test_client()
    [api_result] = client.post("/api/predict", json={"texts": [TOO_LONG]}).json["answers"]
    [mlflow_result] = PyfuncModel(detector).predict(pd.DataFrame({"text": [TOO_LONG]})).to_dict("records")
    for result in (api_result, mlflow_result):
        assert result["probability"] is None
        assert MESSAGE in result["note"]
