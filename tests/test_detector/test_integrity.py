"""A saved detector fails to load if one of its files or models is missing or modified."""

import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from tiny_models import save_tiny_classifier
from word_list_runs import fit_detector, make_labelled_texts

from thinc_humor import Detector
from thinc_humor.detector.serialization import PRETRAINED_DIRECTORIES
from thinc_humor.proxies.proxy import Hypothesis, ProxySet
from thinc_humor.runtime import hub
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.files import list_files
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.runtime.hub import load_pretrained, open_model_directory
from thinc_humor.tools.heads import DEFAULT_HEADS_DIRECTORY, Heads
from thinc_humor.tools.onepass import OnePass
from thinc_humor.tools.prefixes import Classifier

SAVED = Path(__file__).parents[1] / "saved"
TEXTS = ["The walrus counted all the chairs.", "The clerk painted all the cups."]


def zero_second_half(path):
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))


def flip_last_bit(path):
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def assert_each_file_is_required(directory, damage, names_file=True):
    paths = [path for path in list_files(directory) if path.name != "answers.json"]
    assert len(paths) >= 3
    for path in paths:
        content = path.read_bytes()
        damage(path)
        with pytest.raises(InputError) as raised:
            Detector.load(directory)
        message = str(raised.value)
        assert "\n" not in message and "KeyError" not in message
        if names_file and path.name != "detector.json":
            assert path.relative_to(directory).as_posix() in message
        path.write_bytes(content)
    Detector.load(directory)


@pytest.mark.parametrize("damage", [zero_second_half, flip_last_bit, Path.unlink])
def test_damage_to_any_file_of_a_new_detector_is_reported(tmp_path, damage):
    fit_detector().save(tmp_path)
    assert_each_file_is_required(tmp_path, damage)


@pytest.mark.parametrize("name", PRETRAINED_DIRECTORIES)
def test_damage_to_any_file_of_a_bundled_detector_is_reported(tmp_path, name):
    assert_each_file_is_required(
        shutil.copytree(PRETRAINED_DIRECTORIES[name], tmp_path / name), flip_last_bit
    )


def test_missing_file_of_a_detector_without_checksums_is_reported(tmp_path):
    directory = shutil.copytree(SAVED / "format_3", tmp_path / "detector")
    assert_each_file_is_required(directory, Path.unlink, names_file=False)


def test_changed_threshold_is_rejected_until_its_checksum_is_deleted(tmp_path):
    fit_detector().save(tmp_path)
    path = tmp_path / "detector.json"
    description = json.loads(path.read_bytes()) | {"threshold": 0.25}
    path.write_text(json.dumps(description))
    with pytest.raises(InputError, match=r"detector\.json does not match its checksum"):
        Detector.load(tmp_path)
    del description["checksums"]["detector.json"]
    path.write_text(json.dumps(description))
    assert Detector.load(tmp_path).model_.threshold == 0.25


def test_windows_line_endings_and_unrelated_files_are_accepted(tmp_path):
    directory = shutil.copytree(PRETRAINED_DIRECTORIES["bundled"], tmp_path / "detector")
    for path in directory.rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    (directory / "tools/.DS_Store").touch()
    assert Detector.load(directory).model_.threshold == Detector.pretrained().model_.threshold


@pytest.fixture(scope="module")
def classifier_detector(tmp_path_factory):
    model = save_tiny_classifier(tmp_path_factory.mktemp("classifier"))
    hypothesis = Hypothesis("custom", "signal", "More.", {"peak": "higher"})
    theories = {"custom": ProxySet({}, {"more": hypothesis}).build_proxies("custom")}
    table = make_labelled_texts()
    detector = Detector(theories, {"outer_bags": 1}, tools={"source": Classifier(model, {"signal": 1})})
    return detector.fit(table["text"], table["label"])


@pytest.fixture
def model_directory(classifier_detector, tmp_path):
    """The local model of the detector in `tmp_path / "detector"`. It is restored after the test."""
    directory = Path(classifier_detector.tools["source"].model)
    backup = shutil.copytree(directory, tmp_path / "backup")
    classifier_detector.save(tmp_path / "detector")
    yield directory
    shutil.rmtree(directory, ignore_errors=True)
    shutil.copytree(backup, directory)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda directory: save_tiny_classifier(directory, seed=1), "has changed"),
        (lambda directory: zero_second_half(directory / "model.safetensors"), "has changed"),
        (lambda directory: (directory / "tokenizer.json").unlink(), "has changed"),
        (shutil.rmtree, "is missing"),
    ],
    ids=["retrained", "zeroed", "no tokenizer", "deleted"],
)
def test_changed_local_classifier_is_rejected_at_load(model_directory, tmp_path, change, expected):
    change(model_directory)
    with pytest.raises(InputError, match=expected):
        Detector.load(tmp_path / "detector")


def test_metadata_files_do_not_change_a_local_model(classifier_detector, model_directory, tmp_path):
    for name in (".DS_Store", "README.md"):
        (model_directory / name).write_text("notes")
    loaded = Detector.load(tmp_path / "detector")
    assert loaded.predict_proba(TEXTS).tolist() == classifier_detector.predict_proba(TEXTS).tolist()


def test_digest_of_an_earlier_release_is_verified(tmp_path):
    """That digest covers every file, including a model card."""
    (tmp_path / "README.md").write_text("card")
    file_digests = json.dumps([{"README.md": hashlib.sha256(b"card").hexdigest()}])
    revision = hashlib.sha256(file_digests.encode()).hexdigest()
    settings = {"model": str(tmp_path), "outputs": {"signal": 1}, "revision": revision}
    assert Classifier.load(tmp_path, settings, Hardware()).revision == revision
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(InputError, match="has changed"):
        Classifier.load(tmp_path, settings, Hardware())


def test_changed_local_backbone_is_rejected_at_load(tmp_path):
    weights = tmp_path / "backbone/model.safetensors"
    weights.parent.mkdir()
    weights.write_bytes(b"weights")
    replace(Heads.load(DEFAULT_HEADS_DIRECTORY), model=str(weights.parent), revision="main").save(
        tmp_path / "heads"
    )
    settings = OnePass(str(tmp_path / "heads")).save(tmp_path / "saved")
    OnePass.load(tmp_path / "saved", settings, Hardware())
    zero_second_half(weights)
    with pytest.raises(InputError, match="has changed"):
        OnePass.load(tmp_path / "saved", settings, Hardware())


def test_downloaded_weights_are_hashed_once_and_rejected_if_damaged(tmp_path, monkeypatch):
    commit = "a" * 40
    repository = tmp_path / "models--toy--bert"
    weights = Path(save_tiny_classifier(repository / "snapshots" / commit)) / "model.safetensors"
    (repository / "blobs").mkdir()
    blob = weights.rename(repository / "blobs" / hashlib.sha256(weights.read_bytes()).hexdigest())
    weights.symlink_to(blob)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(hub, "MIN_CACHED_SIZE", 0)
    load_pretrained("AutoModel", "toy/bert", commit)
    with monkeypatch.context() as patch:
        patch.setattr(hub, "compute_file_digest", None)
        hub._get_cached_digest.cache_clear()
        load_pretrained("AutoModel", "toy/bert", commit)
    zero_second_half(blob)
    with pytest.raises(InputError, match="is damaged"):
        load_pretrained("AutoModel", "toy/bert", commit)
    with (
        pytest.raises(InputError, match="is damaged"),
        open_model_directory("toy/bert", commit, ["config.json"]),
    ):
        pass
