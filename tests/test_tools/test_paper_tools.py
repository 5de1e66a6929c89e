"""The paper's ambiguity tools, on small files in the real formats, and the paper's configuration."""

import gzip
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import spacy
from runs import JOKE, read_series, run_in_process
from scipy.spatial.distance import cosine
from scipy.special import softmax

from thinc_humor import Detector
from thinc_humor.harness.composition import compose_plan
from thinc_humor.runtime.errors import InputError
from thinc_humor.tools.conceptnet import ConceptNet
from thinc_humor.tools.tagger import Tagger

VECTORS = {
    "river": [1, 0, 0],
    "money": [0, 2, 0],
    "shore": [3, 1, 0],
    "couch": [0, 1, 1],
    "settee": [0, 1, 1.1],
}
EDGES = [
    ("en/bank/n", "en/river"),
    ("en/money", "en/bank/n/wn/group"),
    ("en/bank/v", "en/shore"),
    ("en/bank", "en/bank/n"),
    ("en/bank", "en/piggy_bank"),
    ("de/bank", "en/couch"),
    ("en/sofa", "en/couch"),
    ("en/sofa", "en/settee"),
]
needs_tagger = pytest.mark.skipif(not spacy.util.is_package(Tagger.model), reason=f"needs {Tagger.model}")


@pytest.fixture
def conceptnet(tmp_path):
    assertions = "".join(
        f'/a/[/r/RelatedTo/,/c/{start}/,/c/{end}/]\t/r/RelatedTo\t/c/{start}\t/c/{end}\t{{"weight": 1.0}}\n'
        for start, end in EDGES
    )
    (tmp_path / "assertions.csv.gz").write_bytes(gzip.compress(assertions.encode()))
    vectors = {**VECTORS, ". . .": [1, 1, 1], '"': [2, 1, 1]}
    lines = [f"{word} {' '.join(map(str, vector))}\n" for word, vector in vectors.items()]
    (tmp_path / "glove.txt").write_text("".join(lines))
    return ConceptNet(str(tmp_path / "assertions.csv.gz"), str(tmp_path / "glove.txt"))


def test_lexical_ambiguity_is_the_mean_distance_between_english_neighbors(conceptnet):
    [arrays] = read_series(conceptnet, ["Bank, sofa or river"])
    bank_vectors = [VECTORS[word] for word in ("river", "money", "shore")]
    bank = np.mean([cosine(*pair) for pair in combinations(bank_vectors, 2)])
    sofa = cosine(VECTORS["couch"], VECTORS["settee"])
    np.testing.assert_allclose(arrays["lexical_ambiguity"], [bank, 0, sofa, 0, 0], atol=1e-6)


def test_changed_or_truncated_vector_file_is_detected(conceptnet, tmp_path):
    original_identity = conceptnet.identity()
    with (tmp_path / "glove.txt").open("a") as file:
        file.write("river 0 0 1\n")
    assert replace(conceptnet).identity() != original_identity
    with (tmp_path / "glove.txt").open("a") as file:
        file.write("money 0.1")
    with pytest.raises(InputError, match=r"Line 9 of .* is not a word and 3 numbers"):
        replace(conceptnet).identity()


@pytest.mark.model
@needs_tagger
def test_tagger_series_is_one_minus_the_probability_of_the_assigned_tag():
    texts, nlp = ["I saw her duck", "Time flies like an arrow 😀"], spacy.load(Tagger.model)
    tagger = nlp.get_pipe("tagger")
    for text, arrays in zip(texts, read_series(Tagger(), texts), strict=True):
        words = nlp(text)
        probabilities = softmax(tagger.model.predict([words])[0], axis=1)
        assigned = probabilities[range(len(words)), [tagger.labels.index(word.tag_) for word in words]]
        np.testing.assert_allclose(arrays["morphosyntactic_ambiguity"], 1 - assigned, atol=1e-4)
        assert arrays["morphosyntactic_ambiguity"].min() < 0.01


@pytest.mark.parametrize(
    ("tool", "message"),
    [
        (Tagger("numpy"), "No spaCy model numpy"),
        (ConceptNet(), "conceptnet-assertions-5.7.0.csv.gz from https.*glove.6B"),
    ],
)
def test_missing_resource_is_named(tool, message):
    with pytest.raises(InputError, match=message):
        read_series(tool, [JOKE])


def test_paper_config_has_a_known_pair_for_each_series():
    plan = compose_plan("+experiment=paper")
    tools, theories = plan.detector_config.tools, plan.detector_config.theories
    used_series = {proxy.series for proxies in theories.values() for proxy in proxies}
    assert used_series == {name for tool in tools.values() for name in tool.known}
    assert len(tools) == 10
    assert plan.baselines["benchmark"].model == "FacebookAI/roberta-large"
    assert plan.config.ensemble.method == "soft_vote"


def test_paper_config_rejects_a_placebo():
    with pytest.raises(InputError, match="uses none of them"):
        compose_plan("+experiment=paper", "+ablation=placebo")


@pytest.mark.model
@needs_tagger
def test_paper_tools_train_a_self_contained_detector(conceptnet, sample_arguments, tmp_path, capsys):
    removed_tools = ["emotion", "offense", "stance", "subjectivity", "hate", "adult_language"]
    overrides = [
        "tools=paper",
        *(f"~tools.{name}" for name in removed_tools),
        "drop.series=[anger,joy,optimism,sadness,neutrality,subjectivity,offense,attack,hate,adult_language]",
        "+ablation=only_surprise_disambiguation",
        "tools.sentiment.model=distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        "~tools.sentiment.outputs.neutrality",
        "~tools.sentiment.known.neutrality",
        "tools.language_model.model=distilbert/distilgpt2",
        "tools.lexical_ambiguity.known.lexical_ambiguity=[a bank,a sofa]",
        f"tools.lexical_ambiguity.assertions={conceptnet.assertions}",
        f"tools.lexical_ambiguity.vectors={conceptnet.vectors}",
    ]
    run = run_in_process(tmp_path / "run", *sample_arguments, "dataset.limit=20", *overrides)
    assert "The tools work. On one machine, the series will take about 0:0" in capsys.readouterr().out

    (tmp_path / "glove.txt").unlink()
    detector, test_rows = (
        Detector.load(run.directory, precision="fp32"),
        run.predictions.query("split == 'test'"),
    )
    np.testing.assert_allclose(
        detector.predict_proba(test_rows["text"])[:, 1], test_rows["ensemble"], atol=0.02
    )
    assert len(detector.tools["language_model"].revision) == 40
    explanation = detector.explain(JOKE + " 😀")
    assert "".join(explanation.tokens) == JOKE + " 😀"
    assert {len(values) for values in explanation.series.values()} == {len(explanation.tokens)}
