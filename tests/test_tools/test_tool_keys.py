"""The identifiers of tools in caches, studies and saved detectors. A change here orphans users' data."""

from dataclasses import dataclass

import numpy as np
import pytest

from thinc_humor.runtime.hardware import Hardware
from thinc_humor.tools.causal import CausalModel
from thinc_humor.tools.conceptnet import ConceptNet
from thinc_humor.tools.discovered import Discovered
from thinc_humor.tools.executor import compute_series
from thinc_humor.tools.heads import Projections
from thinc_humor.tools.lexicon import Lexicon
from thinc_humor.tools.onepass import OnePass, replace_projections
from thinc_humor.tools.prefixes import Classifier, ZeroShot
from thinc_humor.tools.tagger import Tagger
from thinc_humor.tools.tool import Tool, compute_tool_digest

TEXT = "I like pizza."
FP32 = Hardware(precision="fp32")


def test_builtin_tools_are_registered_under_their_stored_keys():
    expected = {
        "CausalModel": CausalModel,
        "Classifier": Classifier,
        "ConceptNet": ConceptNet,
        "Discovered": Discovered,
        "Lexicon": Lexicon,
        "OnePass": OnePass,
        "Tagger": Tagger,
        "ZeroShot": ZeroShot,
    }
    assert {key: Tool.registry[key] for key in expected} == expected


def test_custom_tool_key_is_explicit_or_the_class_name(monkeypatch):
    monkeypatch.setattr(Tool, "registry", {})

    @dataclass
    class Original(Lexicon):
        pass

    @dataclass
    class Renamed(Lexicon):
        key = "Original"

    assert Tool.registry == {"Original": Renamed}
    digests = [compute_tool_digest(cls(words={"food": ["pizza"]})) for cls in (Original, Renamed, Lexicon)]
    assert digests[0] == digests[1] != digests[2]


def test_lexicon_digest_and_cache_key_are_stable(cache):
    tool = Lexicon(words={"food": ["pizza", "cake*"]})
    assert compute_tool_digest(tool) == "3b70312e3f47a2122e54d8d54fb4e0af02faf3277fe9b0bcc826f3abd97068eb"
    compute_series([tool], [TEXT], cache)
    [entry] = cache.get(["7967fbcf6204770aae0071fd07e1233336ae77ee1dcd5e6c7a9ae66e092a3cc7"]).values()
    assert entry["values"].tolist() == [[0, 0, 1]]


def test_onepass_digest_and_cache_key_are_stable(cache):
    tool = OnePass(hardware=FP32)
    assert compute_tool_digest(tool) == "0767338050fadcb5ab83808b3e3b5a96ca3d54827dd4c63cfe11d718be26656d"
    entry = {"values": np.full((len(tool.series), 1), 0.25), "spans": np.array([[0, len(TEXT)]])}
    cache.put({"a53e3c84525fe53bde27ae1c42dfa9a29b0183bfad90b99c2792a06832c05565": entry})
    assert compute_series([tool], [TEXT], cache).series["anger"].values == pytest.approx([0.25])


def test_onepass_digest_with_projections_is_stable():
    generator = np.random.default_rng(0)
    weight, bias = generator.normal(size=(1728, 2)), generator.normal(size=2)
    tool = OnePass(uniform=True, predictions=False, hardware=FP32)
    tool = replace_projections(tool, Projections(["a", "b"], weight, bias, np.arange(3)))
    assert compute_tool_digest(tool) == "e1ff2172a0395b5a8b41c497a633c89e70e2b99a62a02e616f597f0fd35b82fe"
