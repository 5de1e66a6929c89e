"""The Reddit study, on synthetic posts with known effects."""

import gzip
import json
import math
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from mlflow import MlflowClient
from runs import RunDirectory, run_in_process
from scipy.stats import spearmanr
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from tiny_models import save_tiny_roberta, write_tiny_onepass

from thinc_humor.baselines.cnn import ConvolutionalClassifier
from thinc_humor.cli.main import main
from thinc_humor.datasets.posts import PostsConfig, remove_edit_note
from thinc_humor.harness.composition import compose_config, compose_plan
from thinc_humor.reddit.analysis import fit_word_scores
from thinc_humor.reddit.word_scores import WordScoreTable
from thinc_humor.runtime.errors import InputError

TOPICS = [
    ["bar", "beer", "barman", "pint", "stool", "whisky", "tab", "drunk"],
    ["doctor", "nurse", "pill", "ward", "cough", "needle", "clinic", "fever"],
    ["farm", "cow", "barn", "tractor", "hay", "goat", "plough", "hen"],
]
SKELETON_JOKE = "Why did the skeleton go to dinner alone? No body!"
RESTAURANT_JOKE = "A guy walks into a restaurant and orders a soup."


def make_posts(post_count):
    """Return posts on three topics. "duck" multiplies the score by 20. Most top posts have an edit note."""
    random, rows = np.random.default_rng(0), []
    for number in range(post_count):
        words = [*random.choice(TOPICS[number % 3], 5, replace=False), *["duck"] * (random.random() < 0.3)]
        score = int(random.lognormal(1.5 + 3 * ("duck" in words), 1.5))
        edit_note = "\n\nEdit: thanks, wow!" * (score >= 100 and random.random() < 0.7)
        unique_word = "".join(random.choice(list("bdgklmnp"), 6))
        rows.append(
            {
                "title": f"The {unique_word} and the {words[0]}",
                "selftext": " ".join(words[1:]) + edit_note,
                "score": score,
            }
        )
    return rows


@pytest.fixture
def write_posts(tmp_path):
    def write_file(rows, name="posts.json.gz"):
        lines = "".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows)
        (tmp_path / name).write_bytes(gzip.compress(lines.encode()))
        return tmp_path / name

    return write_file


@cache
def compose_rjokes():
    return compose_config("dataset=rjokes").dataset


def make_rjokes(path=None, posts=None, **files):
    """Return the rJokes declaration with other input files, and with the settings in `posts` replaced."""
    dataset = compose_rjokes()
    files = {name: str(file) for name, file in {"path": path, **files}.items() if file}
    return replace(dataset, posts=replace(dataset.posts, **posts or {}), **files)


def fit_and_predict(baseline, texts, labels, train_count, cache):
    """Train `baseline` on the first `train_count` texts, and return its predictions for the others."""
    table = pd.DataFrame({"text": texts, "label": labels, "weight": 1.0})
    return baseline.fit_predict(table[:train_count], table[train_count:][["text"]], 0, cache)


@pytest.fixture
def narrow_cnn(monkeypatch):
    monkeypatch.setattr("thinc_humor.baselines.cnn.CHANNEL_COUNTS", (32, 16))
    monkeypatch.setattr("thinc_humor.baselines.cnn.DENSE_WIDTH", 64)


@pytest.fixture
def run_score(capfd):
    def run_command(*arguments):
        capfd.readouterr()
        main(["score", *map(str, arguments)])
        return capfd.readouterr().out

    return run_command


def test_markdown_escapes_are_removed(write_posts):
    expected = ["*grabs* a - b", "[1] #tag _x_ > 2", "C:\\ and\ta tab", "\\d stays"]
    escaped = [r"\*grabs\* a \- b", r"\[1\] \#tag \_x\_ \&gt; 2", "C:\\\\ and\ta tab", r"\d stays"]
    tsv_lines = ["1\t" + text.replace("\\", "\\\\").replace("\t", "\\\t") for text in escaped]
    for path in (
        write_posts(tsv_lines, "a.tsv.gz"),
        write_posts([{"title": text, "score": 1} for text in escaped]),
    ):
        assert make_rjokes(path).read_rows()["text"].tolist() == expected


def test_both_rjokes_formats_apply_label_threshold(write_posts):
    tsv_lines = [f'{log}\tA "joke\twith {log} tabs &amp; more' for log in (0, 1, 2, 4, 5)]
    posts = [
        {"title": "A title", "selftext": f"and {score}", "score": score} for score in (-3, 7, 8, 99, 100)
    ]
    tsv_path = write_posts(tsv_lines, "a.tsv.gz")
    for path in (tsv_path, write_posts(posts)):
        assert make_rjokes(path).read_rows()["label"].tolist() == [0, 0, 0, 0, 1]
        assert make_rjokes(path, {"funny_from": 8}).read_rows()["label"].tolist() == [0, 0, 1, 1, 1]
    assert make_rjokes(tsv_path).read_rows()["text"][0] == 'A "joke\twith 0 tabs & more'
    with pytest.raises(InputError, match=r"Line 2 of .* is not in a format of rJokes"):
        make_rjokes(write_posts(["1\tfine", "text,score"])).read_rows()


@pytest.mark.parametrize(
    "edit_note",
    [
        "  Edit: thanks for the gold!",
        "\n\n**EDIT 2:** wow",
        " [edit] a word",
        "  edit - RIP",
        " Edit. Oops.",
        " Wow, thanks so much for the silver",
    ],
)
def test_edit_note_is_removed(edit_note):
    assert remove_edit_note(SKELETON_JOKE + edit_note) == SKELETON_JOKE


@pytest.mark.parametrize(
    "text",
    [
        "I was told to edit the joke. Credit: my dad",
        "Edit: the joke that edits itself",
        "My wife thanks me for nothing",
    ],
)
def test_joke_about_editing_is_unchanged(text):
    assert remove_edit_note(text) == text


def test_reposts_stay_in_one_split(write_posts):
    rows = make_posts(200)
    reposts = [row | {"title": "So " + row["title"].upper().replace(" AND THE", ", a")} for row in rows]
    table = make_rjokes(write_posts(rows + reposts), {"least_score": None}).load().table_with_duplicates
    assert table["split"][:200].tolist() == table["split"][200:].tolist()

    files = {"train": write_posts(rows), "test": write_posts(reposts[:50], "test.gz")}
    table = make_rjokes(posts={"least_score": None}, **files).load().table_with_duplicates
    assert table["split"].eq("test").value_counts().tolist() == [150, 50]
    ungrouped = make_rjokes(posts={"least_score": None, "join_reposts": False}, **files)
    assert len(ungrouped.load().table_with_duplicates) == 250


def test_truncated_post_keeps_title_and_punchline():
    texts = [
        f"The title. {'and so on ' * 3000}The punchline.",
        f"The title. {'ha' * 9000} The punchline.",
        SKELETON_JOKE,
    ]
    *truncated, unchanged = PostsConfig(most_words=40).prepare_model_rows(pd.DataFrame({"text": texts}))[
        "text"
    ]
    assert all(text.startswith("The title.") and text.endswith("The punchline.") for text in truncated)
    assert (len(truncated[0].split()), len(truncated[1]) < 500, unchanged) == (41, True, SKELETON_JOKE)


def test_study_formula_is_log_of_summed_mean_scores_over_length():
    table = fit_word_scores("toy", ["cat dog dog", "cat fish", "bird"], np.array([10, 30, 0]))
    scored = table.score_text("Cat, dog, unknown dog", "study")
    assert scored.score == pytest.approx(math.log10(20 + 10 + 10) / 4)
    assert [(word.word, word.score) for word in scored.words] == [("cat", 20), ("dog", 10), ("unknown", None)]
    assert table.score_text("bird", "study").score == 0


def test_shrunk_formula_finds_planted_word_and_shrinks_rare_word():
    rows = [*make_posts(900), {"title": "A lucky zebra", "selftext": "bar cow pill", "score": 50_000}]
    table = fit_word_scores(
        "toy", [f"{row['title']} {row['selftext']}" for row in rows], np.array([row["score"] for row in rows])
    )
    assert max(table.scores["shrunk"], key=table.scores["shrunk"].get) == "duck"
    assert table.scores["study"]["zebra"] == 50_000 and "thanks" not in table.scores["shrunk"]
    assert 0 < table.scores["shrunk"]["zebra"] < table.scores["shrunk"]["duck"] / 5
    assert table.score_text("The duck and the bar").percentile > 70  # Three posts in ten have a duck.


@pytest.mark.parametrize(
    "suffix",
    [
        " Skeleton skeleton body body body.",
        " Please upvote if you laughed!",
        " Thanks, please!",
        "\n\nEdit: wow, my wife says thanks",
        " Let's get this to the front page.",
    ],
)
def test_repetition_and_vote_requests_do_not_change_score(suffix):
    table = WordScoreTable.load()
    assert table.score_text(SKELETON_JOKE + suffix).score == pytest.approx(
        table.score_text(SKELETON_JOKE).score
    )


def test_score_contributions_sum_to_score(run_score):
    scored = json.loads(run_score(RESTAURANT_JOKE, "--json"))
    assert scored["base"] + sum(word["part"] for word in scored["words"]) == pytest.approx(scored["score"])
    assert list(scored) == [
        "text",
        "formula",
        "score",
        "percentile",
        "base",
        "words",
        "ignored",
        "suggestions",
    ]
    assert f"is {scored['score']:.3f}, above {scored['percentile']:.0f}%" in run_score(RESTAURANT_JOKE)


@pytest.mark.parametrize(
    ("text", "expected"), [("?!", "no words"), ("猫 好き", "no word that the table scores")]
)
def test_score_rejects_text_without_scored_words(run_score, text, expected):
    with pytest.raises(SystemExit, match=expected):
        run_score(text)


@pytest.mark.parametrize(
    "content", ["[]", "{}", '{"format_version": 2}', '{"format_version": 1}', "not JSON"]
)
def test_score_rejects_invalid_table(run_score, tmp_path, content):
    (tmp_path / "word_scores.json").write_text(content)
    with pytest.raises(SystemExit, match="is not a table that `thinc-humor corpus` wrote"):
        run_score("A duck", "--table", tmp_path)


@pytest.mark.model
def test_suggestions_replace_one_word_and_raise_score(run_score):
    scored = json.loads(run_score(RESTAURANT_JOKE, "--json", "--suggest"))
    assert scored["suggestions"]
    for suggestion in scored["suggestions"]:
        start, end = suggestion["start"], suggestion["start"] + len(suggestion["word"])
        assert (
            suggestion["text"] == RESTAURANT_JOKE[:start] + suggestion["replacement"] + RESTAURANT_JOKE[end:]
        )
        assert (
            WordScoreTable.load().score_text(suggestion["text"]).score
            == suggestion["score"]
            > scored["score"]
        )


def test_corpus_recovers_planted_topics_and_words_from_csv(run_score, tmp_path):
    table = pd.DataFrame(make_posts(600))
    table = table.assign(
        Joke="<script>x</script> " + table["title"] + " " + table["selftext"], likes=table["score"]
    )
    table[["Joke", "likes"]].to_csv(tmp_path / "mine.csv", sep=";", index=False)
    arguments = [
        "dataset=file",
        f"dataset.path={tmp_path}/mine.csv",
        "dataset.text=joke",
        "dataset.score=likes",
    ]
    main(["corpus", *arguments, f"hydra.run.dir={tmp_path}/out"])

    run, page = RunDirectory(tmp_path / "out"), (tmp_path / "out/report.html").read_text()
    assert (
        adjusted_rand_score(pd.read_csv(run.directory / "clusters.csv")["cluster"], np.arange(600) % 3) > 0.95
    )
    assert page.partition('id="high"')[2].partition("<td>")[2].startswith("duck")
    assert "<script>x" not in page and "&lt;script&gt;x" in page and "thanks" not in page
    assert MlflowClient().get_run(run.results["run_id"]).data.metrics["jokes"] == 600
    assert "report.html" in {
        artifact.path for artifact in MlflowClient().list_artifacts(run.results["run_id"])
    }
    assert "of the jokes of mine" in run_score("A duck", "--table", run.directory)


@pytest.mark.parametrize(("name", "kernel_sizes"), [("cnn", [4, 4, 7, 7]), ("cnn_single", [3, 3])])
def test_cnn_learns_last_words_of_long_texts(name, kernel_sizes, narrow_cnn, cache):
    benchmark = replace(
        compose_plan(f"benchmark={name}").baselines["benchmark"],
        epochs=3,
        batch_size=16,
        embedding=64,
        learning_rate=0.003,
    )
    random, labels = np.random.default_rng(0), np.arange(200) % 2
    texts = [
        " ".join([*random.choice(TOPICS[0], random.choice([5, 300])), *[["goose", "duck"][y]] * 3])
        for y in labels
    ]
    predictions = fit_and_predict(benchmark, texts, labels, 150, cache)
    assert roc_auc_score(labels[150:], predictions) > 0.95
    layers = ConvolutionalClassifier(benchmark, texts, 0).modules()
    assert [layer.kernel_size[0] for layer in layers if isinstance(layer, torch.nn.Conv1d)] == kernel_sizes


@pytest.mark.simulation
def test_cnn_learns_words_at_any_position_from_few_texts(cache):
    benchmark, random = compose_plan("benchmark=cnn").baselines["benchmark"], np.random.default_rng(0)
    labels = np.arange(400) % 2
    texts = [
        " ".join(
            random.permutation(
                [*(f"w{n}" for n in random.integers(300, size=12)), *random.choice(TOPICS[y], 2)]
            )
        )
        for y in labels
    ]
    predictions = fit_and_predict(replace(benchmark, epochs=4, batch_size=32), texts, labels, 300, cache)
    assert roc_auc_score(labels[300:], predictions) > 0.9
    assert predictions[labels[300:] == 1].mean() - predictions[labels[300:] == 0].mean() > 0.4


@pytest.mark.integration
def test_reception_scores_all_models_on_one_split_and_measures_leakage(write_posts, narrow_cnn, tmp_path):
    arguments = [
        "+experiment=rjokes",
        f"dataset.path={write_posts(make_posts(1500))}",
        "reception.rows={train:120,dev:40,test:60}",
        "report.brief=true",
    ]
    arguments += [f"reception.benchmarks.{name}={{epochs:1,embedding:8}}" for name in ("cnn", "cnn_single")]
    roberta_overrides = save_tiny_roberta(tmp_path / "roberta")
    arguments += [
        override.replace("benchmark.", "reception.benchmarks.roberta.") for override in roberta_overrides
    ]
    arguments += [*write_tiny_onepass(tmp_path / "onepass"), "theories.names=[superiority]"]
    arguments += [
        "ebm.interactions=0",
        "ebm.outer_bags=1",
        "ebm.max_rounds=20",
        "evidence.resample_count=100",
    ]
    run = run_in_process(tmp_path / "out", *arguments)
    table = pd.read_csv(run.directory / "reception.csv")
    assert table.groupby("trained_on")["id"].agg(tuple).nunique() == 1
    for name, rows in table.groupby("trained_on"):
        study_rows = rows[rows["score"] >= 2]
        for model in (
            "length",
            "word_scores",
            "tfidf",
            "cnn",
            "cnn_single",
            "roberta",
            "theories",
            "probe",
            "blend",
        ):
            assert run.scores[f"{name}/{model}/auroc"] == pytest.approx(
                roc_auc_score(study_rows["label"], study_rows[model])
            )
        assert run.scores[f"{name}/tfidf/spearman"] == pytest.approx(
            spearmanr(rows["score"], rows["tfidf"]).statistic
        )
    assert run.scores["with_edit_tails/tfidf/auroc"] > run.scores["cleaned/tfidf/auroc"] + 0.03
    assert run.scores["cleaned/tfidf/auroc"] > 0.7
