"""The names of discovered features, and their check on dev."""

import numpy as np
import pandas as pd
import pytest

from thinc_humor.discovery.naming import NameCheck, PhraseIndex, check_name
from thinc_humor.harness.composition import compose_plan
from thinc_humor.reporting.wording import describe_proxy_value


def test_name_has_longest_phrases_that_cover_different_texts():
    texts = [f"{index} As my Uncle says {index}" for index in range(30)]
    texts += [f"{index} [Dinner] {index}" for index in range(20)]
    texts += [f"my day {index}" for index in range(200)]
    name_phrases, phrases = PhraseIndex(texts).find_characteristic_phrases(np.arange(250) < 50)
    assert name_phrases == phrases == ["as my uncle says", "[dinner]"]


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        (NameCheck(40, 40, 0.8, 0.01, 1e-9), "fits"),
        (NameCheck(40, 40, 0.3, 0.01, 1e-9), "fits in part"),
        (NameCheck(40, 40, 0.9, 0.6, 1e-4), "does not fit"),
        (NameCheck(6, 6, 0.5, 0.2, 0.1), "does not fit"),
        (NameCheck(3, 3, 1.0, 0.0, 1e-9), "unchecked"),
        (NameCheck(40, 2, 1.0, 0.0, 0.2), "unchecked"),
    ],
)
def test_name_fits_only_if_it_separates_firing_texts(check, expected):
    assert check.outcome == expected


def test_name_check_counts_cluster_once():
    """Five clusters fire and have the phrase, and five do neither: Fisher's p is 1 / C(10, 5)."""
    cluster_ids = pd.Series(np.arange(10).repeat(8))
    is_firing = cluster_ids.to_numpy() < 5
    phrases = [{"walrus"} if fires else set() for fires in is_firing]
    check = check_name(["walrus"], phrases, is_firing, cluster_ids)
    assert (check.firing_count, check.cluster_count, check.p) == (40, 5, pytest.approx(1 / 252))


def test_user_proxy_with_similar_meaning_is_not_described_as_discovered():
    theories = compose_plan("proxies.meanings.level=the likeness to SERIES").detector_config.theories
    proxy = next(proxy for proxy in theories["superiority"] if proxy.meaning.startswith("the likeness"))
    assert describe_proxy_value(proxy, 1, 0).startswith("The text is")
