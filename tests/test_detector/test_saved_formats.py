"""Loading of bundled detectors, of every released format, and of untrusted directories."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from runs import JOKE

from thinc_humor import Detector
from thinc_humor.detector.serialization import FORMAT_VERSION, PRETRAINED_DIRECTORIES
from thinc_humor.runtime.errors import InputError

SAVED = Path(__file__).parents[1] / "saved"
CUSTOM_CODE_CONFIG = {
    "model_type": "mine",
    "auto_map": dict.fromkeys(["AutoConfig", "AutoModelForSequenceClassification"], "evil.X"),
}
CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


@pytest.mark.model
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_reproduces_saved_predictions(version, tmp_path):
    """The fixtures are never rewritten. A new format adds one."""
    directory = SAVED / f"format_{version}"
    expected_outputs = json.loads((directory / "answers.json").read_bytes())
    Detector.load(directory).save(tmp_path)
    for detector in (Detector.load(path, precision="fp32") for path in (directory, tmp_path)):
        for text, expected in expected_outputs.items():
            explanation = detector.explain(text)
            assert explanation.probability == pytest.approx(expected["probability"], abs=1e-6)
            assert explanation.series.keys() == expected["series"].keys()
            for name, values in expected["series"].items():
                np.testing.assert_allclose(explanation.series[name], values, atol=2e-3, err_msg=name)


def test_format_1_loads_with_defaults_for_later_keys():
    expected_threshold = json.loads((SAVED / "format_1/detector.json").read_bytes())["threshold"]
    model = Detector.load(SAVED / "format_1").model_
    assert model.thresholds == dict.fromkeys(["ensemble", *model.theories], expected_threshold)
    assert (model.target.key, list(model.submodels), model.extra_groups) == ("TwoClasses", ["voice"], {})
    assert not model.config.ebm.monotone


@pytest.mark.parametrize("target", ["two_classes", "several_classes", "rating", "winner"])
def test_saving_loaded_detector_preserves_stored_entries(target, tmp_path):
    directory = SAVED / "release_2/word_list" / target / "model"
    Detector.load(directory).save(tmp_path)
    expected, actual = (json.loads((path / "detector.json").read_bytes()) for path in (directory, tmp_path))
    assert list(actual) == [*expected, "checksums"]
    for key in expected.keys() - {"tools"}:
        assert actual[key] == expected[key]


@pytest.mark.parametrize("name", PRETRAINED_DIRECTORIES)
def test_pretrained_detector_has_three_submodels_and_is_at_most_5_mb(name):
    assert list(Detector.pretrained(name).model_.submodels) == ["voice", "twist", "fit"]
    assert sum(path.stat().st_size for path in PRETRAINED_DIRECTORIES[name].rglob("*.*")) <= 5_000_000


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('"OnePass"', '"os.system"', "custom tool 'os.system'"),
        ('"format_version": 3', '"format_version": 9', "Upgrade"),
        ('"threshold"', "threshold", "damaged"),
    ],
)
def test_load_rejects_invalid_description(tmp_path, old, new, expected):
    description = json.loads((PRETRAINED_DIRECTORIES["bundled"] / "detector.json").read_bytes())
    content = json.dumps(description | {"checksums": {}})
    (tmp_path / "detector.json").write_text(content.replace(old, new))
    with pytest.raises(InputError, match=expected):
        Detector.load(tmp_path)


class MarkerPickle:
    """Creates the file `ran` when it is unpickled."""

    def __reduce__(self):
        return Path.touch, (Path("ran").absolute(),)


@pytest.mark.model
@pytest.mark.parametrize(
    ("file", "old", "new", "config"),
    [
        ("detector.json", '"OnePass"', '"evil.Tool"', {}),
        ("detector.json", '"average"', '"evil.function"', {}),
        ("detector.json", '"uniform"', '"_target_": "evil.Tool", "uniform"', {}),
        ("detector.json", CLASSIFIER, ".", CUSTOM_CODE_CONFIG),
        ("detector.json", CLASSIFIER, ".", {}),
        ("tools/onepass/heads.json", "HuggingFaceTB/SmolLM2-135M", ".", CUSTOM_CODE_CONFIG),
    ],
    ids=["kind", "calculator", "target", "model code", "model pickle", "backbone"],
)
def test_load_executes_no_code_from_directory(tmp_path, monkeypatch, file, old, new, config):
    directory = shutil.copytree(SAVED / "format_1", tmp_path / "untrusted")
    Detector.load(directory).tools["sentiment"]._tokenizer.save_pretrained(directory)
    monkeypatch.chdir(directory)
    monkeypatch.syspath_prepend(directory)
    Path("evil.py").write_text(f"open({str(directory / 'ran')!r}, 'w')")
    Path("config.json").write_text(json.dumps({"model_type": "distilbert"} | config))
    torch.save({"weight": MarkerPickle()}, "pytorch_model.bin")
    assert old in Path(file).read_text()
    Path(file).write_text(Path(file).read_text().replace(old, new))
    with pytest.raises(InputError):
        Detector.load(directory, precision="fp32").predict([JOKE])
    assert not Path("ran").exists()
