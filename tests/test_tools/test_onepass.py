"""The one-pass tool. Properties that hold for any weights are also tested with a tiny random backbone."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from runs import JOKE, read_series, run_in_process
from sklearn.metrics.pairwise import cosine_similarity
from tiny_models import write_tiny_onepass
from transformers import AutoModelForCausalLM, AutoTokenizer

from thinc_humor.cli.main import main
from thinc_humor.harness.composition import compose_plan
from thinc_humor.proxies.proxy import compute_proxy_features
from thinc_humor.runtime.arrays import pack_text
from thinc_humor.runtime.cache import NullCache
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.tools.backends.readout import AmbiguityTable
from thinc_humor.tools.executor import compute_series
from thinc_humor.tools.heads import DEFAULT_HEADS_DIRECTORY, Heads, Pooling
from thinc_humor.tools.onepass import PREDICTION_SERIES, PUNCHLINE_SERIES, OnePass

FP32 = Hardware(precision="fp32")
TEXTS = ["The meeting starts at nine in the main hall.", "She put the plates back in the cupboard."]


@pytest.fixture(scope="module")
def tiny_tool(tmp_path_factory):
    directory = tmp_path_factory.mktemp("onepass")
    write_tiny_onepass(directory)
    return OnePass(str(directory / "heads"), hardware=FP32)


@pytest.fixture(scope="module", params=["tiny_tool", pytest.param("onepass", marks=pytest.mark.model)])
def tool(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def predict_tokens(tool):
    """Maps text parts to their token ids, and to transformers' log-probabilities at every position."""
    source = {"pretrained_model_name_or_path": tool._heads.model, "revision": tool._heads.revision}
    tokenizer = AutoTokenizer.from_pretrained(**source)
    model = AutoModelForCausalLM.from_pretrained(**source, dtype=torch.float32)

    @torch.no_grad()
    def predict_tokens(*parts):
        token_ids = [token for part in parts for token in tokenizer(part)["input_ids"]]
        logits = model(torch.tensor([[tokenizer.bos_token_id, *token_ids]])).logits[0]
        return token_ids, logits.log_softmax(dim=-1).numpy()

    return predict_tokens


def compute_final_values(tool, name, texts):
    return [arrays[name][-1] for arrays in read_series(tool, texts)]


@pytest.mark.parametrize(
    "text", ["Hi", "I don\u2019t know 🤷\n\n  ok ", "猫が好きです", "a <|endoftext|> b", "x" * 300]
)
def test_series_are_finite_and_spans_cover_the_text(tool, text):
    [arrays] = read_series(tool, [text])
    covered = {offset for start, end in arrays["spans"] for offset in range(start, end)}
    assert covered == set(range(len(text)))
    for name in tool.series:
        assert arrays[name].shape == (len(arrays["spans"]),)
        assert np.isfinite(arrays[name]).all()


def test_special_token_in_a_text_is_ordinary_characters(tool):
    assert all(len(arrays["spans"]) > 1 for arrays in read_series(tool, ["<|endoftext|>", "</s>"]))


@pytest.mark.parametrize(
    ("prefix", "suffixes"),
    [
        (
            "My uncle walked into the bank",
            [" and shot the damn clerk.", " with flowers, smiling all the way 🌷"],
        ),
        ("He said that the bat", ["s were asleep.", "-and-ball game was off, and that he was sorry."]),
        ("We can", ["'t go.", " go."]),
    ],
)
def test_token_series_do_not_depend_on_later_text(tool, prefix, suffixes):
    extended = read_series(tool, [prefix + suffix for suffix in suffixes])
    [expected] = read_series(tool, [prefix])
    for arrays in extended:
        shared = np.flatnonzero(arrays["spans"][:, 1] <= len(prefix))
        assert len(shared) >= len(expected["spans"]) - 1  # The suffix can merge with the last token.
        for name in {"spans", *tool.series} - {*PUNCHLINE_SERIES}:  # Per-word series are not causal.
            np.testing.assert_allclose(arrays[name][shared], expected[name][shared], atol=1e-3, err_msg=name)
    assert extended[0]["anger"][-1] != pytest.approx(extended[1]["anger"][-1], abs=1e-4)


@pytest.mark.model
def test_polysemous_words_have_higher_lexical_ambiguity(onepass):
    texts = [f"We saw {word}" for word in ("bank", "bats", "spring", "sofa", "physician", "the")]
    values = compute_final_values(onepass, "lexical_ambiguity", texts)
    assert min(values[:3]) > max(values[3:])
    assert values[-1] == 0


@pytest.mark.model
def test_words_with_several_possible_tags_have_higher_morphosyntactic_ambiguity(onepass):
    texts = ["I saw her duck", "I know that", "We fed the duck", "I know the"]
    values = compute_final_values(onepass, "morphosyntactic_ambiguity", texts)
    assert sum(values[:2]) > 2 * sum(values[2:])


def test_probability_surprisal_and_entropy_match_transformers(tool, predict_tokens):
    text = "Salt and pepper are on the table. " * 20
    token_ids, log_probabilities = predict_tokens(text)
    distribution = torch.distributions.Categorical(logits=torch.tensor(log_probabilities[:-1]))
    [arrays], expected = read_series(tool, [text]), distribution.log_prob(torch.tensor(token_ids))
    np.testing.assert_allclose(arrays["token_probability"], expected.exp(), atol=1e-4)
    np.testing.assert_allclose(arrays["surprisal"], -expected, atol=1e-3)
    np.testing.assert_allclose(arrays["entropy"], distribution.entropy(), atol=1e-3)


def test_punchline_series_match_transformers(tool, predict_tokens):
    setup, punchline = "The baker heated his oven.", " Then he made pumpernickel"
    [arrays] = read_series(tool, [setup + punchline])
    token_ids, log_probabilities = predict_tokens(setup, punchline)
    isolated_ids, isolated_log_probabilities = predict_tokens("...", punchline)
    word_length, setup_length, placeholder_length = (
        len(predict_tokens(text)[0]) for text in (" pumpernickel", setup, "...")
    )
    assert word_length > 1
    start = len(token_ids) - word_length
    in_context = log_probabilities[range(len(token_ids)), token_ids][start:]
    isolated = isolated_log_probabilities[range(len(isolated_ids)), isolated_ids][-word_length:]
    end_ids = list({predict_tokens(end)[0][-1] for end in (".", "!", '."', "\n")})
    expected = {
        "word_surprisal": -in_context.sum(),
        "context_gain": in_context.sum() - isolated.sum(),
        "misfit": isolated_log_probabilities[placeholder_length, token_ids[start]] - in_context[0],
        "rival_word": np.exp(log_probabilities[start].max()) - np.exp(in_context[0]),
        "closure": np.exp(log_probabilities[-1, end_ids]).sum(),
    }
    for name, value in expected.items():
        np.testing.assert_allclose(arrays[name][start:], value, atol=2e-3, err_msg=name)
    assert not arrays["context_gain"][:setup_length].any()
    setup_closure = np.exp(log_probabilities[setup_length - 1, end_ids]).sum()
    assert arrays["closure"][setup_length - 2] == pytest.approx(setup_closure, abs=1e-3)


def test_pooling_is_the_mean_of_a_cumulative_and_a_moving_average():
    pooled = Pooling(prior_tokens=2, decay=0.5)(np.array([[6.0], [2.0]]))
    assert pooled[:, 0].tolist() == [(6 / 3 + 3) / 2, (8 / 4 + 2.5) / 2]


def test_placebo_keeps_the_logit_distribution_and_randomizes_the_direction():
    original = Heads.load(DEFAULT_HEADS_DIRECTORY)
    placebo, states = original.make_placebo(0), original.arrays["reference.pooled"].astype(float)
    for head in original.series:
        expected, actual = (
            states @ heads.arrays[f"{head}.weight"][-1] + heads.arrays[f"{head}.bias"][-1]
            for heads in (original, placebo)
        )
        assert (actual.mean(), actual.std()) == pytest.approx((expected.mean(), expected.std()), abs=1e-3)
    is_nonzero = original.matrix.any(axis=0)
    standardized = [heads.matrix[:, is_nonzero].T * states.std(axis=0) for heads in (original, placebo)]
    assert cosine_similarity(*standardized).max() < 0.15
    assert np.array_equal(placebo.matrix, original.make_placebo(0).matrix)
    assert not np.array_equal(placebo.matrix, original.make_placebo(1).matrix)


def test_heads_file_without_an_entry_is_rejected(tmp_path):
    (tmp_path / "heads.json").write_text(json.dumps({"model": "backbone"}))
    with pytest.raises(InputError, match="has no entry 'revision'"):
        Heads.load(tmp_path)


@pytest.mark.parametrize("value_count", [0, 1], ids=["trained", "stripped"])
def test_empty_ambiguity_table_gives_0(value_count):
    table = AmbiguityTable({"ambiguity.words": pack_text(""), "ambiguity.values": np.zeros(value_count)})
    assert table.compute_series("bank", np.array([[0, 4]])).tolist() == [0]


def test_bf16_is_close_to_fp32_and_cached_separately(tool):
    bf16_tool = replace(tool, hardware=Hardware(precision="bf16"))
    [expected], [actual] = read_series(tool, TEXTS[:1]), read_series(bf16_tool, TEXTS[:1])
    assert 0 < max(np.abs(actual[name] - expected[name]).max() for name in ("anger", "taboo")) < 0.05
    assert bf16_tool.identity() != tool.identity()


def test_text_beyond_the_context_length_is_rejected(tool):
    text, message = "The" + " the" * 8999, r"starts 'The the .* has 9,000 tokens; the limit for .* is 8,191"
    with pytest.raises(InputError, match=message):
        read_series(tool, [text])
    with pytest.raises(InputError, match=message):
        compute_series([tool], [text], NullCache())


def test_cache_misses_a_changed_head_and_hits_a_changed_token_budget(tiny_tool, cache, tmp_path, monkeypatch):
    original = compute_series([tiny_tool], TEXTS, cache).series
    heads = Heads.load(Path(tiny_tool.heads))
    heads.arrays["hate.bias"] = heads.arrays["hate.bias"] + np.float32([0, 2])
    heads.save(tmp_path / "heads")
    changed = compute_series([replace(tiny_tool, heads=str(tmp_path / "heads"))], TEXTS, cache).series
    assert (changed["hate"][0] > original["hate"][0]).all()

    monkeypatch.setattr(OnePass, "read", None)
    cached = compute_series([replace(tiny_tool, token_budget=7)], TEXTS[::-1], cache).series
    np.testing.assert_array_equal(cached["hate"][1], original["hate"][0])


def test_ablation_skips_predictions_and_reuses_the_series_of_a_full_run(tool, cache, monkeypatch):
    assert compose_plan("+ablation=no_relief").detector_config.tools["onepass"].predictions
    overrides = [
        "+ablation=only_relief",
        "hardware.precision=fp32",
        f"tools.onepass.heads={tool.heads or 'null'}",
    ]
    restricted = compose_plan(*overrides).detector_config.tools["onepass"]
    assert set(tool.series) - set(restricted.series) == {*PREDICTION_SERIES, *PUNCHLINE_SERIES}
    expected = compute_series([restricted], TEXTS, NullCache())
    backend = restricted._readout.backbone.model
    assert backend.depth == max(tool._heads.layers) < backend.layer_count

    compute_series([tool], TEXTS, cache)
    monkeypatch.setattr(OnePass, "read", None)
    actual = compute_series([restricted], TEXTS, cache)
    assert compute_digest(actual.series, actual.digest) == compute_digest(expected.series, expected.digest)


def test_xl_tools_give_every_series_once():
    tools = compose_plan("tools=onepass_xl").detector_config.tools
    assert set(tools["predictions"].series) == {*PREDICTION_SERIES, *PUNCHLINE_SERIES}
    assert sorted(tools["onepass"].series + tools["predictions"].series) == sorted(OnePass().series)


def test_default_proxies_ignore_trailing_punctuation(tool):
    suffixes = ["", ".", "!!", ' ..."', "?\u201d)", " 😢"]
    texts = ["My aunt sold the farm and moved to the coast" + suffix for suffix in suffixes]
    series = compute_series([tool], texts, NullCache()).series
    theories = compose_plan().detector_config.theories
    features = np.hstack([*compute_proxy_features(theories, series, NullCache()).values()])
    np.testing.assert_allclose(features[1:5], features[[0] * 4], atol=1e-3)
    assert np.abs(features[5] - features[0]).max() > 0.1


def test_uniform_tool_ignores_case_and_final_stop(tiny_tool):
    texts = ["İstanbul Is FAR Away.", "istanbul is far away", "İstanbul Is FAR Away ..."]
    results = read_series(replace(tiny_tool, uniform=True), texts)
    for text, arrays in zip(texts, results, strict=True):
        np.testing.assert_allclose(arrays["anger"], results[0]["anger"], atol=1e-4)
        assert arrays["spans"].max() <= len(text)


@pytest.mark.model
def test_bundled_detector_ignores_case_quote_style_and_final_stop(bundled_detector):
    case_variants = [JOKE, JOKE.lower(), JOKE[:-1], JOKE.upper()]
    quote_variants = [
        "He said \u201cit\u2019s fine\u201d \u2013 it was not",
        'He said "it\'s fine" - it was not',
    ]
    for texts in (case_variants, quote_variants):
        assert np.ptp(bundled_detector.predict_proba(texts)[:, 1]) < 0.01
    assert "".join(bundled_detector.explain(JOKE[:-1]).tokens) == JOKE[:-1]


@pytest.mark.model
def test_custom_head_adds_a_series_and_rejects_its_training_texts(onepass, tmp_path, capfd):
    subjects = ["We", "They", "My parents", "The neighbours", "Our guests", "The children"]
    predicates = {
        "yes": ["ate soup", "baked bread", "fried eggs", "had pasta", "cooked rice"],
        "no": ["fixed bikes", "read maps", "paid bills", "took a bus", "sang songs"],
    }
    rows = [
        f"{subject} {predicate} on Monday.;{label}\n"
        for subject in subjects
        for label in predicates
        for predicate in predicates[label]
    ]
    data_path, heads_directory = str(tmp_path / "food.csv"), str(tmp_path / "heads")
    Path(data_path).write_text("Text;Label\n" + "".join(rows) + "That joke was about cake.;yes\n")
    main(["head", "food", data_path, "-o", heads_directory, "--precision", "fp32"])
    assert "1 of 61 rows" in capfd.readouterr().out

    texts = ["She roasted a chicken for dinner.", "He parked the car."]
    dinner, car = read_series(OnePass(heads_directory, hardware=FP32), texts)
    assert dinner["food"][-1] > car["food"][-1]
    np.testing.assert_allclose(dinner["anger"], read_series(onepass, texts)[0]["anger"], atol=1e-4)

    overrides = ["dataset=file", f"dataset.path={data_path}", f"tools.onepass.heads={heads_directory}"]
    with pytest.raises(SystemExit, match="trained on 61 of the dataset's texts"):
        run_in_process(tmp_path / "run", *overrides)
    errors = {"anger": "not as another series", "funniness": "names humor", "meals": "is not empty"}
    for name, message in errors.items():
        with pytest.raises(SystemExit, match=message):
            main(["head", name, data_path, "-o", heads_directory])
