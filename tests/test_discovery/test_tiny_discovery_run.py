"""Discovery from end to end, with a tiny random backbone and texts that differ in few words."""

import json

import numpy as np
import pandas as pd
import pytest
from runs import NEUTRAL_WORDS, TOY_EVIDENCE, run_in_process
from tiny_models import write_tiny_onepass

from thinc_humor import Detector

pytestmark = pytest.mark.integration

CUES = ["llama llama llama llama", "walrus walrus walrus walrus"]
"""The last words of a text, by label. The theory reads only the words before them."""


def test_run_discovers_names_and_saves_planted_cue(tmp_path):
    generator = np.random.default_rng(0)
    labels = (np.arange(240) % 6 == 0).astype(int)
    setups = [
        "The {animal} carried the {color} {fruit} to the office on a long day".format(
            **{name: generator.choice(words) for name, words in NEUTRAL_WORDS.items()}
        )
        for _ in labels
    ]
    texts = [f"{setup} for the {CUES[label]}." for setup, label in zip(setups, labels, strict=True)]
    splits = np.resize(["train", "train", "train", "dev", "test"], len(texts))
    pd.DataFrame({"text": texts, "label": labels, "split": splits}).to_csv(
        tmp_path / "texts.csv", index=False
    )
    hypothesis = {
        "theory": "custom",
        "series": "anger",
        "hypothesis": "More.",
        "proxies": {"setup_level": "higher"},
    }
    (tmp_path / "proxies").mkdir()
    (tmp_path / "proxies/custom.yaml").write_text(
        json.dumps({"calculators": {}, "hypotheses": {"more": hypothesis}})
    )
    run = run_in_process(
        tmp_path / "run",
        *["--config-dir", str(tmp_path)],
        *write_tiny_onepass(tmp_path / "onepass"),
        *(f"evidence.{name}={count}" for name, count in TOY_EVIDENCE.items()),
        *["dataset=file", f"dataset.path={tmp_path}/texts.csv", "benchmark=none", "ebm.outer_bags=1"],
        *["proxies=custom", "theories.names=[custom]", "discover.features=2", "hardware.precision=fp32"],
    )
    name = run.results["discoveries"]["discovered_1"][0]
    assert "walrus" in name
    assert pd.read_csv(run.directory / "discovered.csv")["name_check"][0] == "fits"
    assert run.scores["explained/discovered_low"] > 0
    assert "The name fits" in (run.directory / "report.html").read_text(encoding="utf-8")
    assert (run.directory / "theory/experiment/discovered.yaml").exists()
    test = run.predictions.query("split == 'test'")
    probabilities = Detector.load(run.directory).predict_proba(test["text"])[:, 1]
    np.testing.assert_allclose(probabilities, test["ensemble"], atol=0.02)
