"""rJokes' TSV files hold score bands, and nothing presents those as scores."""

import json
import math
import re

import numpy as np
import pandas as pd
import pytest

from thinc_humor.cli.main import main
from thinc_humor.reddit.analysis import get_band_limits

SCORES = [0, 5, 12, 17, 100] * 8
WORDS = ["doctor", "nurse", "farm", "cow", "bar", "beer", "duck"]


def compute_log(score):
    return int(math.log(score)) if score else 0


def test_band_limits_enclose_exactly_the_scores_with_that_log():
    bands = pd.Series(range(25_000)).groupby(compute_log).agg(["min", "max"])[:-1]
    lowest, highest = get_band_limits(np.ceil(np.exp(bands.index.to_numpy())))
    assert (lowest.tolist(), highest.tolist()) == (bands["min"].tolist(), bands["max"].tolist())


@pytest.mark.parametrize("has_bands", [True, False])
def test_corpus_and_score_report_bands_only_for_the_tsv_format(has_bands, tmp_path, capfd):
    generator = np.random.default_rng(0)
    posts = [(score, " ".join(generator.choice(WORDS, generator.integers(3, 9)))) for score in SCORES]
    lines = [
        f"{compute_log(score)}\t{text}" if has_bands else json.dumps({"title": text, "score": score})
        for score, text in posts
    ]
    (tmp_path / "posts.txt").write_text("\n".join(lines))
    main(["corpus", f"dataset.path={tmp_path}/posts.txt", "components=3", f"hydra.run.dir={tmp_path}/out"])

    page = (tmp_path / "out/report.html").read_text()
    assert f"the median score is {'8 to 20' if has_bands else '12'}." in page
    expected = {"0 to 2", "3 to 7", "8 to 20", "55 to 148"} if has_bands else set(map(str, SCORES))
    assert set() < set(re.findall(r'"quiet">score (.*?)<', page)) <= expected
    assert ("The highest mean score" in page) != has_bands
    clusters = pd.read_csv(tmp_path / "out/clusters.csv")
    lowest, highest = (clusters[name if has_bands else "score"] for name in ("score_min", "score_max"))
    assert pd.Series(SCORES).between(lowest, highest).all()

    main(["score", "A duck", "--formula", "study", "--table", str(tmp_path / "out")])
    assert ("rounded down" in capfd.readouterr().out) == has_bands


def test_shipped_word_scores_are_marked_as_bands(capfd):
    main(["score", "A duck", "--formula", "study"])
    assert "rounded down" in capfd.readouterr().out
