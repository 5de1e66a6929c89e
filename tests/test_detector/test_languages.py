"""Only English texts are scored or trained on. The sentences are model-written."""

from dataclasses import replace

import pandas as pd
import pytest
from runs import run_in_process

from thinc_humor import Detector
from thinc_humor.detector.features import select_usable_rows
from thinc_humor.harness.composition import compose_config, compose_plan
from thinc_humor.harness.experiments.experiment import build_experiment
from thinc_humor.runtime.errors import InputError
from thinc_humor.tools.language import get_language_error

FOREIGN = [
    "¿A qué hora abre la tienda? A las nueve.",
    "Wo ist der Bahnhof? Gleich um die Ecke.",
    "Mon chat a mange mes devoirs ce matin.",
    "IL MIO GATTO NON ASCOLTA MAI NESSUNO",
    "@ana o meu vizinho comprou um carro novo https://example.test/the-new-car",
    "Mijn buurman heeft een nieuwe fiets gekocht.",
    "Wie geht es dir?",
]
ENGLISH = [
    "I want mozzarella sticks",
    "My Spanish teacher said buenos días, and that was the whole lesson.",
    "lol dat guy ain't got no idea wat he doin",
    "My fiancée ate the crème brûlée",
    "Déjà vu at the café again",
]


@pytest.fixture(scope="module")
def sample():
    return compose_config().dataset.load().table


def test_other_languages_are_rejected_and_loanwords_are_accepted(bundled_detector):
    assert all("English only" in error for error in bundled_detector.problems(FOREIGN))
    assert bundled_detector.problems(ENGLISH) == [None] * len(ENGLISH)


def test_every_sample_text_is_accepted(sample):
    assert not any(map(get_language_error, sample["text"]))


def test_few_foreign_rows_are_dropped_and_logged_unless_dataset_is_published(sample, onepass, cache, caplog):
    table = pd.concat([sample[:99], sample[:1].assign(id="foreign", text=FOREIGN[0])], ignore_index=True)
    assert select_usable_rows(table, {"onepass": onepass}, cache, is_published=False).equals(sample[:99])
    assert caplog.messages[-1].endswith("The first ids: foreign")
    assert select_usable_rows(table, {"onepass": onepass}, cache, is_published=True).equals(table)


@pytest.mark.parametrize("text", ["Мой кот снова спит на столе", FOREIGN[1]])
def test_training_rejects_dataset_in_other_language(tmp_path, text):
    texts, labels = [f"{text} {number}" for number in range(60)], [0, 1] * 30
    pd.DataFrame({"text": texts, "label": labels}).to_csv(tmp_path / "a.csv")
    with pytest.raises(SystemExit, match=r"60 of 60 texts are not English.*a.csv:1 .*multilingual=true"):
        run_in_process(tmp_path / "out", "dataset=file", f"dataset.path={tmp_path}/a.csv")
    with pytest.raises(InputError, match="English only"):
        Detector().fit(texts, labels)


def test_transfer_excludes_foreign_test_rows(sample, tmp_path):
    foreign_row = sample[:1].assign(text=FOREIGN[0], split="test")
    pd.concat([sample, foreign_row])[["text", "label", "split"]].to_csv(tmp_path / "a.csv")
    plan = compose_plan("+dataset@transfer.mine=file", f"transfer.mine.path={tmp_path}/a.csv")
    scored = build_experiment(plan).read(plan).query("split == 'test'")["text"]
    assert scored.tolist() == sample.query("split == 'test'")["text"].tolist()


@pytest.mark.model
def test_multilingual_setting_allows_other_languages_and_is_saved(onepass, tmp_path):
    texts, labels = [f"{FOREIGN[number % 2]} {number}" for number in range(40)], [0, 1] * 20
    tools = {"onepass": replace(onepass, multilingual=True)}
    detector = Detector(["relief"], {"interactions": 0, "outer_bags": 1}, tools=tools).fit(texts, labels)
    detector.save(tmp_path)
    assert Detector.load(tmp_path, precision="fp32").predict(texts[:2]).tolist() == [0, 1]
