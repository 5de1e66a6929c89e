"""Training data, fitting and word tables of the heads."""

import functools
import json
from dataclasses import replace

import hydra
import numpy as np
import pandas as pd
import pytest
from hydra.core.config_store import ConfigStore
from runs import read_series
from tiny_models import save_tiny_llama

from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.datasets.files import DatasetFile
from thinc_humor.datasets.texts import compute_fingerprint
from thinc_humor.harness.composition import CONFIG_DIRECTORY, HYDRA_VERSION_BASE, register_configs
from thinc_humor.harness.config import validate_config
from thinc_humor.heads import dictionary
from thinc_humor.heads.concepts import (
    ConceptConfig,
    add_corrupted_copies,
    clean_corpus_text,
    splice_last_clause,
    swap_last_word,
)
from thinc_humor.heads.fitting import align_token_tags, fit_concept_head
from thinc_humor.heads.training import HeadsConfig, HeadTrainingConfig, train_heads
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.tools.heads import DEFAULT_HEADS_DIRECTORY, Heads, Pooling
from thinc_humor.tools.onepass import OnePass
from thinc_humor.tools.wordplay import Dictionary

FOODS = ["bread", "soup", "cheese", "rice", "pasta", "cake", "salad", "stew", "pie", "toast", "jam", "curry"]
TOOLS = [
    "hammer",
    "saw",
    "drill",
    "wrench",
    "chisel",
    "spade",
    "rake",
    "axe",
    "crowbar",
    "vice",
    "file",
    "pliers",
]


@functools.cache
def compose_training_config(name):
    register_configs()
    ConfigStore.instance().store("heads_schema", HeadsConfig)
    with hydra.initialize_config_dir(CONFIG_DIRECTORY, version_base=HYDRA_VERSION_BASE):
        return validate_config(HeadsConfig, hydra.compose(name)).recipe


def write_corpus(path, rows):
    pd.DataFrame(rows, columns=["text", "label"]).to_csv(path, index=False)
    return DatasetConfig(folder=str(path.parent), files=[DatasetFile(path.name)])


@pytest.fixture
def wordnet_directory(tmp_path):
    for part in dictionary.PARTS_OF_SPEECH.values():
        (tmp_path / f"data.{part}").write_text("  1 A licence line.\n")
        (tmp_path / f"index.{part}").write_text("  1 A licence line.\n")
        (tmp_path / f"{part}.exc").write_text("mice mouse\n")
    (tmp_path / "data.noun").write_text(
        "00000001 05 n 01 mouse 0 001 @ 00000002 n 0000 | a small animal\n"
        "00000002 05 n 02 rodent 0 Gnawer 0 000 | an animal that gnaws\n"
        "00000003 06 n 02 mouse 1 device 0 001 ~ 00000002 n 0000 | a pointer\n"
    )
    (tmp_path / "index.noun").write_text(
        "device n 1 1 ~ 1 0 00000003\ngnawer n 1 0 1 0 00000002\nmouse n 2 1 @ 2 0 00000001 00000003\n"
    )
    return tmp_path


@pytest.fixture
def toy_config(tmp_path, wordnet_directory):
    """A config whose concept `food` is planted in the last word. The test supplies the backbone."""
    # The synonyms of "post" are single tokens for every backbone, so it gets an ambiguity.
    with (wordnet_directory / "data.noun").open("a") as file:
        file.write("00000004 06 n 02 post 0 office 0 000 | a job\n")
        file.write("00000005 06 n 02 post 1 letter 0 000 | mail\n")
    with (wordnet_directory / "index.noun").open("a") as file:
        file.write("post n 2 0 2 0 00000004 00000005\n")
    treebank = "".join(
        f"# text = the {noun}\n1\tthe\tthe\tDET\n2\t{noun}\t{noun}\tNOUN\n\n" for noun in FOODS + TOOLS
    )
    (tmp_path / "bank.conllu").write_text(treebank)
    rows = [(f"Please pass the {noun}", int(noun in FOODS)) for noun in FOODS + TOOLS]
    (tmp_path / "sounds.dict").write_text("pie P AY\npi P AY\n")
    return HeadTrainingConfig(
        model=str(tmp_path / "model"),
        revision="main",
        layers=[1],
        pooling=Pooling(prior_tokens=1, decay=0.5),
        cmudict=str(tmp_path / "sounds.dict"),
        wordnet=str(wordnet_directory),
        corpora={"toy": write_corpus(tmp_path / "toy.csv", rows)},
        concepts={"food": ConceptConfig(["toy"])},
        products={"feast": ["food", "food"]},
        treebank=DatasetConfig(
            folder=str(tmp_path), files=[DatasetFile("bank.conllu")], format="conllu", label=None
        ),
        humor={},
    )


def test_related_words_are_the_synonyms_and_hypernyms_of_each_sense(wordnet_directory):
    related = dictionary.read_related_words(wordnet_directory)
    assert related["mouse"] == related["mice"] == [{"rodent", "Gnawer"}, {"device"}]
    assert related["devices"] == [{"mouse"}]
    assert "gnawer" not in related  # It is only a proper noun.


def test_dictionary_has_the_senses_and_sound_alikes_of_inflected_forms(wordnet_directory):
    lines = ["mouse M AW S", "mice M AY S", "moose M UW S", "device D IH V AY S", "devise D IH V AY S"]
    (wordnet_directory / "sounds.dict").write_text("\n".join(lines))
    vocabulary = ["mouse", "device", "rodent", "small", "animal", "pointer", "devise"]
    built = dictionary.build_dictionary(wordnet_directory, wordnet_directory / "sounds.dict", vocabulary)
    restored = Dictionary.from_bytes(built.to_bytes())
    assert restored.get_senses("mice") == [["rodent", "small", "animal"], ["device", "pointer"]]
    assert (restored.get_sound_alikes("devise"), restored.get_sound_alikes("mice")) == (
        {"device": True},
        {"mouse": False},
    )


def test_ambiguity_is_the_mean_distance_between_two_random_senses():
    vectors = {"east": np.array([1.0, 0]), "north": np.array([0, 1.0]), "west": np.array([-1.0, 0])}
    related = {"three": [{"east"}, {"north"}, {"west"}], "one": [{"east", "north"}, {"unknown"}]}
    assert dictionary.compute_ambiguities(related, vectors) == {"three": pytest.approx(2 * (1 + 1 + 2) / 9)}


def test_examples_exclude_humorous_texts(tmp_path):
    humor = ["That one was hilarious", "it is so true lol", "Nice one there 😂", "More of the #funny stuff"]
    humor += ["A horse walks into a bar", "Why is the sea wet? It forgot its coat."]
    expected = ["The punishment was harsh", "The pundit was wrong", "Why is the shop closed?"]
    corpora = {"toy": write_corpus(tmp_path / "toy.csv", [(text, 1) for text in humor + expected])}
    examples = ConceptConfig(["toy"]).build_examples(
        corpora, {compute_fingerprint("A horse walks into a bar!")}, seed=0
    )
    assert set(examples["text"]) == set(expected)


def test_clean_corpus_text_removes_markup():
    assert (
        clean_corpus_text(r"RT @user: it\u2019s #great &amp; cheap , too . http://t.example/x")
        == "it\u2019s great & cheap, too."
    )


def test_moral_story_is_a_pair_of_its_two_actions(tmp_path):
    lines = [{"ID": "a1", "moral_action": "Al waits."}, {"ID": "a0", "immoral_action": "Al shoves."}]
    (tmp_path / "stories.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    corpus = replace(
        compose_training_config("heads").corpora["moral_stories"], path=str(tmp_path / "stories.jsonl")
    )
    assert corpus.read_rows()[["text", "label"]].to_numpy().tolist() == [["Al waits.", 0], ["Al shoves.", 1]]


def test_token_gets_the_tag_of_the_word_in_which_it_ends():
    words = [("I", "PRON"), ("do", "AUX"), ("n't", "PART"), ("snore", "VERB")]
    spans = np.array([[0, 1], [1, 5], [5, 7], [7, 10], [10, 13]])
    assert align_token_tags("I don't snore", words, spans).tolist() == [
        "PRON",
        "PART",
        "PART",
        "VERB",
        "VERB",
    ]


@pytest.mark.model
@pytest.mark.parametrize(
    ("model", "predictions"), [(None, True), (None, False), (("distilbert/distilgpt2", "main"), True)]
)
def test_trained_heads_detect_a_planted_concept(tmp_path, toy_config, cache, model, predictions):
    default_heads = Heads.load(DEFAULT_HEADS_DIRECTORY)
    model, revision = model or (default_heads.model, default_heads.revision)
    config = replace(toy_config, model=model, revision=revision, layers=[3, 5], predictions=predictions)
    train_heads(config, tmp_path / "heads", Hardware(), cache)
    noodles, screwdriver = read_series(
        OnePass(str(tmp_path / "heads")), ["Please pass the noodles", "Please pass the screwdriver"]
    )
    assert ("surprisal" in noodles) == predictions
    assert noodles["food"][-1] > 0.5 > screwdriver["food"][-1]
    margins = noodles["controls"][-1] - screwdriver["controls"][-1]
    assert len(margins) == 40 and 0.2 < np.mean(margins > 0) < 0.8  # The control heads are at chance.
    np.testing.assert_allclose(noodles["feast"], noodles["food"] ** 2)
    assert json.loads((tmp_path / "heads/scores.json").read_text())["part_of_speech"]["macro_f1"] == 1


@pytest.mark.parametrize(
    ("directory_name", "name"), [("small", "heads"), ("large", "heads_large"), ("xl", "heads_xl")]
)
def test_bundled_heads_match_their_training_config(directory_name, name):
    config, heads = (
        compose_training_config(name),
        Heads.load(DEFAULT_HEADS_DIRECTORY.with_name(directory_name)),
    )
    for field in ("model", "revision", "layers", "pooling", "products"):
        assert getattr(heads, field) == getattr(config, field)
    assert list(heads.series) == list(config.concepts)
    assert heads.controls["weight"].shape == (len(config.concepts), len(heads.matrix))


def test_sound_alikes_differ_by_at_most_one_phone_and_exclude_inflections(tmp_path):
    lines = ["sail S EY L", "mail M EY L", "sale S AA L IY", "sale(2) S EY L", "sails S EY L Z", "dog D AO G"]
    (tmp_path / "words.dict").write_text("\n".join(lines))
    tokens = ["<s>", " sail", " mail", " sale", " sails", " dog", "sale"]
    rows = dictionary.build_sound_alike_table(dictionary.read_pronunciations(tmp_path / "words.dict"), tokens)
    sound_alikes = {tokens[row[0]]: [tokens[other] for other in row[1:] if other] for row in rows}
    assert (sound_alikes[" sail"], sound_alikes[" sails"]) == ([" sale", " mail"], [" sale"])
    assert " dog" not in sound_alikes


def test_corruption_changes_only_the_ending_and_balances_endings_between_classes():
    text, other = (
        "We walked to the shop, and bought some bread.",
        "The storm came at last. Nobody could sleep.",
    )
    assert swap_last_word(text, other) == "We walked to the shop, and bought some sleep."
    assert splice_last_clause(text, other) == "We walked to the shop, nobody could sleep."
    rows = add_corrupted_copies(pd.DataFrame({"text": [text, other, "Too shy."]}), "swap", seed=0)
    endings = rows["text"].str.split().str[-1].groupby(rows["label"]).agg(sorted)
    assert endings.tolist() == [["bread.", "sleep."]] * 2


def test_unknown_corpus_or_corruption_is_rejected():
    with pytest.raises(InputError, match="Unknown corruption 'swop'"):
        ConceptConfig(["toy"], corruption="swop")
    with pytest.raises(InputError, match="Unknown corpus 'toy'"):
        ConceptConfig(["toy"]).build_examples({}, set(), seed=0)


def test_concept_head_finds_the_planted_feature_and_ignores_test_labels():
    examples = pd.DataFrame({"label": np.arange(300) % 2, "split": np.repeat(["train", "dev", "test"], 100)})
    states = np.random.default_rng(0).normal(size=(300, 5))
    states[:, 2] += 10 * examples["label"]
    head = fit_concept_head(states, examples)
    assert np.abs(head.weight[1]).argmax() == 2
    assert (head.scores["auroc"], head.scores["trained_on"], head.scores["scored_on"]) == (1, 200, 100)
    examples.loc[200:, "label"] = 1 - examples["label"]
    flipped_head = fit_concept_head(states, examples)
    np.testing.assert_array_equal(flipped_head.weight, head.weight)
    assert flipped_head.scores["auroc"] == 0


def test_heads_trained_on_a_tiny_backbone_give_all_series(tmp_path, toy_config, cache, monkeypatch):
    monkeypatch.setattr("thinc_humor.heads.fitting.MIN_CONTROL_HEADS", 3)
    save_tiny_llama(tmp_path / "model")
    train_heads(toy_config, tmp_path / "heads", Hardware(), cache)
    [series] = read_series(OnePass(str(tmp_path / "heads")), ["Please pass the noodles"])
    assert "surprisal" in series
    assert series["controls"].shape == (len(series["food"]), 3)
    np.testing.assert_allclose(series["feast"], series["food"] ** 2)
