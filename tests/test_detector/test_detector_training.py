"""The training functions, the provider of an extra feature group, and the sub-models voice, twist and fit."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from runs import JOKE
from scipy.special import logit

from thinc_humor import Detector
from thinc_humor.datasets.texts import generate_hard_negatives
from thinc_humor.detector.config import DiscoveryConfig
from thinc_humor.detector.ebm import fit_ebms
from thinc_humor.detector.ensemble import EnsembleConfig
from thinc_humor.detector.features import FeatureDataset, compute_features, predict_table
from thinc_humor.detector.training import TrainingSets, train_detector, train_on_train_split, train_stepwise
from thinc_humor.harness.composition import compose_plan
from thinc_humor.harness.experiments.experiment import build_experiment
from thinc_humor.proxies.proxy import Hypothesis, ProxySet
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.errors import InputError
from thinc_humor.tools.executor import Executor
from thinc_humor.tools.lexicon import Lexicon

WORDS = {"animal": ["walrus", "llama"], "fruit": ["banana", "mango"]}
PROXY_SET = ProxySet({}, {name: Hypothesis(name, name, "More.", {"peak": "higher"}) for name in WORDS})
THEORIES = {name: PROXY_SET.build_proxies(name) for name in WORDS}
EBM_SETTINGS = {"interactions": 0, "outer_bags": 1}


def create_detector(**parameters):
    return Detector(THEORIES, EBM_SETTINGS, tools={"words": Lexicon(words=WORDS)}, **parameters)


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    return Cache(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module")
def table():
    """A joke has an animal in its setup and a fruit in its ending. Its minimal pair lacks the fruit."""
    rows = []
    for index, (animal, fruit, _) in enumerate(product(*WORDS.values(), range(18))):
        setup = f"The {animal} came to room {index}."
        split = ("train", "train", "dev", "test")[index % 4]
        rows += [
            (f"{setup} It had {index} {fruit} cakes.", 1, split, str(index)),
            (f"{setup} It had {index} plain cakes.", 0, split, str(index)),
            (f"The clerk came to room {index}. He had a chair.", 0, split, None),
        ]
    table = pd.DataFrame(rows, columns=["text", "label", "split", "pair"])
    return table.assign(id=table.index.astype(str), weight=1.0, source="toy")


@pytest.fixture(scope="module")
def config():
    return create_detector().build_config()


@pytest.fixture(scope="module")
def checks_config():
    return create_detector(checks=True).build_config()


@pytest.fixture(scope="module")
def dataset(config, table, shared_cache):
    return compute_features(config, table, shared_cache, Executor())


def test_stepwise_training_adds_one_theory_per_step_and_ends_at_train_only_model(
    config, dataset, shared_cache
):
    first, last = train_stepwise(config, dataset, shared_cache)
    assert list(first.model.primary_submodel.ebms) == ["animal"]
    assert list(first.predict_split("dev")) == ["ensemble", "animal"]
    result = train_detector(config, dataset, shared_cache)
    assert last.model.compute_digest() == result.train_only_model.compute_digest()
    assert last.model.compute_digest() != result.model.compute_digest()


def test_test_labels_do_not_affect_model(checks_config, dataset, shared_cache):
    labels = dataset.table["label"]
    flipped = dataset.table.assign(label=labels.where(dataset.table["split"] != "test", 1 - labels))
    digests = {
        train_detector(checks_config, replace(dataset, table=table), shared_cache).model.compute_digest()
        for table in (dataset.table, flipped)
    }
    assert len(digests) == 1


def test_predict_table_equals_predictions_of_split_and_of_raw_texts(config, dataset, shared_cache):
    result = train_detector(config, dataset, shared_cache)
    rows = dataset.table.query("split == 'test'")
    predictions = predict_table(result.model, rows, shared_cache, Executor()).predictions
    np.testing.assert_equal(predictions, result.predict_split("test"))
    np.testing.assert_equal(predictions, result.model.predict_all(list(rows["text"])))


@dataclass
class LabelProvider:
    """Provides one feature that equals the label."""

    sets: TrainingSets
    name = "oracle"
    proxies = THEORIES["animal"]

    @property
    def features(self):
        return self.sets.dataset.table[["label"]].to_numpy(float)

    def fit_ebm(self, submodel_name, splits):
        config = self.sets.config
        rows = self.sets.submodel_rows[submodel_name].query("split in @splits")
        labels, weights = rows["label"].to_numpy(), rows["weight"].to_numpy()
        matrices = [self.features[rows.index]]
        return fit_ebms(config.target, matrices, [1], labels, weights, config.ebm, 0, self.sets.cache)[0]

    def extend_tools(self, tools):
        return dict(tools)


def test_provider_adds_feature_group_with_separate_weight(config, dataset, shared_cache):
    noise = {name: np.random.default_rng(0).normal(size=(len(dataset.table), 1)) for name in WORDS}
    config = replace(config, ensemble=EnsembleConfig("joint"))
    result = train_detector(config, replace(dataset, features=noise), shared_cache, LabelProvider)
    weights = result.model.weights
    assert list(result.model.theories) == ["animal", "fruit"]
    assert weights["oracle"] > weights["animal"] == weights["fruit"]
    decisions = result.model.decide(result.predict_split("test")["ensemble"])
    assert decisions.tolist() == dataset.table.query("split == 'test'")["label"].tolist()


def test_discovery_settings_require_provider(config, dataset, shared_cache):
    with pytest.raises(TypeError, match="create_provider is required"):
        train_detector(replace(config, discover=DiscoveryConfig(2)), dataset, shared_cache)


def test_joint_refit_shifts_logit_once_by_change_in_log_odds(cache):
    random = np.random.default_rng(0)
    config = compose_plan(
        "ensemble=joint", "ebm.monotone=false", "ebm.interactions=0", "ebm.outer_bags=1"
    ).detector_config
    config = replace(config, theories={name: proxies[:1] for name, proxies in config.theories.items()})
    labels = (random.random(2000) < np.repeat([0.5, 0.8], 1000)).astype(int)
    splits = np.repeat(["train", "dev"], 1000)
    table = pd.DataFrame({"text": "A text", "label": labels, "split": splits, "weight": 1.0})
    features = {name: random.normal(size=(2000, 1)) + 0.5 * labels[:, None] for name in config.theories}
    result = train_detector(config, FeatureDataset(table, None, features), cache)
    before, after = (
        logit(model.predict_features(features)["ensemble"]).mean()
        for model in (result.train_only_model, result.model)
    )
    assert after - before == pytest.approx(logit(labels.mean()) - logit(labels[:1000].mean()), abs=0.3)


def test_hard_negatives_stay_in_split_and_source_of_their_joke():
    rows = [
        {"id": str(n), "text": f"Setup number {n} here. Ending {n}.", "label": int(n < 24), "weight": n}
        | {"split": ("train", "dev", "test")[n % 3], "source": "ab"[n % 2]}
        for n in range(30)
    ]
    negatives = generate_hard_negatives(pd.DataFrame(rows), 100, seed=0)
    cut, swapped = (negatives[negatives["kind"] == kind] for kind in ("cut", "swapped"))
    assert list(cut["text"]) == [f"Setup number {n} here." for n in range(24)]
    endings = swapped["text"].str.extract(r"Ending (\d+)")[0].astype(int)
    assert list(swapped["joke"]) == list(swapped["weight"]) == list(range(24))
    assert ((endings - swapped["joke"]) % 6 == 0).all() and (endings != swapped["joke"]).all()
    assert generate_hard_negatives(pd.DataFrame(rows), 5, seed=0)["joke"].nunique() == 5


def test_submodels_learn_from_their_contrast_sets_without_test_rows(checks_config, dataset, shared_cache):
    table = dataset.table
    sets = TrainingSets.from_dataset(checks_config, dataset, shared_cache)
    negative_weights = {}
    for name, rows in sets.submodel_rows.items():
        negatives = rows.reindex(columns=["label", "weight", "kind", "pair"]).query("label == 0")
        kinds = negatives["kind"].astype(object)
        kinds = kinds.fillna(negatives["pair"].notna().map({True: "paired", False: "unpaired"}))
        negative_weights[name] = set(zip(kinds, negatives["weight"], strict=True))
    assert negative_weights == {
        "voice": {("paired", 0.3), ("unpaired", 1)},
        "twist": {("paired", 1), ("cut", 1), ("unpaired", 0.3)},
        "fit": {("swapped", 1)},
    }
    jokes = set(table.query("label == 1 and split != 'test'").index)
    assert [set(rows.index[rows["label"] == 1]) for rows in sets.submodel_rows.values()] == [jokes] * 3
    assert set(table["split"][sets.table["joke"].dropna()]) == set(sets.table["split"]) == {"train", "dev"}


def test_checks_survive_save_and_load(table, tmp_path):
    rows = table.query("split != 'test'")
    detector = create_detector(checks=True).fit(rows["text"], rows["label"], rows["split"], rows["pair"])
    detector.save(tmp_path)
    joke = table["text"][0]
    explanation = Detector.load(tmp_path).explain(joke)
    assert explanation.to_dict() == detector.explain(joke).to_dict()
    assert list(explanation.checks) == ["voice", "twist", "fit"]
    setup = joke.partition(" It")[0]
    assert explanation.checks["twist"].prediction > detector.explain(setup).checks["twist"].prediction + 0.1


def test_checks_reject_too_few_jokes(checks_config, dataset, shared_cache):
    with pytest.raises(InputError, match="check needs more jokes"):
        TrainingSets.from_dataset(replace(checks_config, hard_negative_count=5), dataset, shared_cache)


def test_checks_reject_soft_vote():
    with pytest.raises(InputError, match="soft vote"):
        compose_plan("checks=true", "ensemble=soft_vote").detector_config  # noqa: B018


@pytest.fixture(scope="module")
def minimal_pairs():
    """The config and the rows of a run with checks on a few minimal pairs, with the real backbone."""
    plan = compose_plan(
        "dataset=parts/twins",
        "dataset.limit=60",
        "+dataset@extra.sample=sample",
        "++extra.sample.limit=30",
        "checks=true",
        "benchmark=none",
        "hardware.precision=fp32",
    )
    return plan.detector_config, build_experiment(plan).read(plan)


@pytest.mark.model
def test_twist_ranks_real_jokes_above_truncated_ones(minimal_pairs, tmp_path):
    config, table = minimal_pairs
    rows = table.query("split != 'test'")
    theories = ["surprise_disambiguation", "script_opposition"]
    detector = Detector(theories, {"interactions": 2, "outer_bags": 1}, tools=config.tools, checks=True)
    detector.fit(rows["text"], rows["label"], rows["split"], rows["pair"]).save(tmp_path)
    loaded = Detector.load(tmp_path, precision="fp32")
    assert loaded.explain(JOKE).to_dict() == detector.explain(JOKE).to_dict()
    jokes = table.query("split == 'test' and label == 1")["text"][:12]
    truncated = [text.rpartition(" ")[0] for text in jokes]
    joke_mean, truncated_mean = (
        np.mean([detector.explain(text).checks["twist"].prediction for text in texts])
        for texts in (jokes, truncated)
    )
    assert joke_mean > truncated_mean + 0.1


@pytest.mark.model
def test_hard_negatives_raise_ensemble_threshold(minimal_pairs):
    config, table = minimal_pairs
    config = replace(config, ebm=replace(config.ebm, interactions=0, outer_bags=1))
    cache = Cache.from_environment()
    result = train_on_train_split(config, compute_features(config, table, cache, Executor()), cache)
    dev_predictions = result.predict_split("dev")["ensemble"]
    assert result.model.threshold > config.choose_threshold(table.query("split == 'dev'"), dev_predictions)
