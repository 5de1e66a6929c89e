"""Datasets that declare their files: downloads, checksums, layouts, and the bundled data."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pandas as pd
import pytest
from dataset_configs import compose_dataset

from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.datasets.files import SPLITS, DatasetFile
from thinc_humor.datasets.splits import append_extra_rows
from thinc_humor.datasets.texts import compute_fingerprint
from thinc_humor.detector.features import normalize_rows
from thinc_humor.harness.composition import compose_config
from thinc_humor.runtime.errors import InputError
from thinc_humor.targets.classification import BinaryTarget

CONTENT = b"text,label\nNA,1\n007,0\n"


def declare_dataset(**settings):
    files = [DatasetFile("a.csv", hashlib.sha256(CONTENT).hexdigest())]
    return DatasetConfig(
        **{"name": "toy", "licence": "", "credit": "", "folder": "toy", "files": files} | settings
    )


@pytest.fixture
def dataset_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("THINC_HUMOR_DATA", str(tmp_path / "data"))
    (tmp_path / "data/toy").mkdir(parents=True)
    return tmp_path / "data/toy"


@pytest.fixture
def server(tmp_path):
    (tmp_path / "a.csv").write_bytes(CONTENT)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        server.url = f"http://127.0.0.1:{server.server_port}"
        yield server
        server.shutdown()


def test_absent_file_is_downloaded_and_texts_stay_strings(dataset_directory, server):
    table = declare_dataset(url=server.url).read_rows()
    assert table[["text", "label"]].values.tolist() == [["NA", 1], ["007", 0]]
    assert (dataset_directory / "a.csv").read_bytes() == CONTENT


def test_download_with_wrong_checksum_is_discarded(dataset_directory, server, tmp_path):
    (tmp_path / "a.csv").write_bytes(b"something else")
    with pytest.raises(InputError, match="checksum is wrong"):
        declare_dataset(url=server.url).read_rows()
    assert not list(dataset_directory.iterdir())


def test_failed_download_lists_the_files_and_their_directory(dataset_directory, server):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError) as error:
        declare_dataset(url=server.url, files=[DatasetFile("a.csv"), DatasetFile("b.csv")]).read_rows()
    for fragment in (
        str(dataset_directory),
        "THINC_HUMOR_DATA",
        f"{server.url}/a.csv",
        f"{server.url}/b.csv",
    ):
        assert fragment in str(error.value)


def test_modified_file_is_rejected_and_not_overwritten(dataset_directory, server):
    (dataset_directory / "a.csv").write_bytes(CONTENT + b"mine,1\n")
    with pytest.raises(InputError, match="not the published file"):
        declare_dataset(url=server.url).read_rows()
    assert (dataset_directory / "a.csv").read_bytes().endswith(b"mine,1\n")


def test_lines_format_joins_column_files_by_split(dataset_directory):
    (dataset_directory / "text.txt").write_text("one\u2028still one\ntwo\n", encoding="utf-8")
    (dataset_directory / "labels.txt").write_text("1\n0\n")
    files = [DatasetFile("text.txt", split="dev"), DatasetFile("labels.txt", split="dev", column="label")]
    table = declare_dataset(files=files, format="lines").read_rows()
    assert table[["text", "label", "split"]].values.tolist() == [
        ["one\u2028still one", 1, "dev"],
        ["two", 0, "dev"],
    ]


def test_ranges_and_tags_become_classes(dataset_directory):
    (dataset_directory / "a.csv").write_text('text,rating,tags\nlow,1.5,"1,3"\nmiddle,3,13\nhigh,4,3\n')
    files = [DatasetFile("a.csv")]
    rated = declare_dataset(files=files, label="rating", ranges=[[1, 2], [4, 5]]).read_rows()
    assert rated[["text", "label"]].values.tolist() == [["low", 0], ["high", 1]]
    assert declare_dataset(files=files, label="tags", any_of=["3"]).read_rows()["label"].tolist() == [1, 0, 1]
    assert declare_dataset(files=files, label=None, where={"rating": "[34]"}).read_rows()[
        "text"
    ].tolist() == [
        "middle",
        "high",
    ]


def test_pairs_stay_complete_and_in_one_split_under_a_limit(dataset_directory):
    (dataset_directory / "a.csv").write_text(
        "start,dull,odd\n" + "".join(f"Room {n} has,a bed,a moat\n" for n in range(100))
    )
    table = (
        declare_dataset(files=[DatasetFile("a.csv")], setup="start", pair=["dull", "odd"], limit=20)
        .load()
        .table
    )
    assert len(table) == 60
    assert table.groupby(["pair", "split"])["label"].agg(tuple).tolist() == [(0, 1)] * 30
    assert (
        table["text"].str.fullmatch(r"Room \d+ has a moat").tolist() == table["label"].astype(bool).tolist()
    )


def test_extra_rows_exclude_test_rows_and_texts_of_the_test_split(dataset_directory):
    table = compose_dataset("dataset.limit=20").load().table
    test_text = table.query("split == 'test'")["text"].iloc[0].upper()
    pd.DataFrame({"text": [test_text, "A new one"], "label": 1}).to_csv(
        dataset_directory / "a.csv", index=False
    )
    (dataset_directory / "b.csv").write_text("text,label\nFor dev,0\n")
    (dataset_directory / "c.csv").write_text("text,label\nFor test,0\n")
    files = [DatasetFile("a.csv"), DatasetFile("b.csv", split="dev"), DatasetFile("c.csv", split="test")]
    added = append_extra_rows(
        table, {"more": declare_dataset(files=files, weight=2, dev_weight=3).load().table}
    )[60:]
    assert added[["id", "text", "split", "weight"]].values.tolist() == [
        ["more:a.csv:2", "A new one", "train", 2],
        ["more:b.csv:1", "For dev", "dev", 6],
    ]


def test_fresh_pairs_share_no_setup_with_the_bundled_training_data():
    extra = compose_config("+experiment=bundled").extra
    assert "fresh_pairs" not in {dataset.name for dataset in extra.values()}
    training_texts = [
        compute_fingerprint(text)
        for name in ("written_pairs", "everyday", "sample")
        for text in extra[name].read_rows()["text"]
    ]
    setups = pd.read_csv(Path(extra["everyday"].folder) / "fresh_pairs.csv")["setup"].map(compute_fingerprint)
    assert len(setups) == 200
    assert not [text for text in training_texts if text.startswith(tuple(setups))]


def test_sample_has_1000_distinct_texts_and_balanced_splits():
    table = compose_dataset().load().table
    assert table["text"].map(compute_fingerprint).nunique() == table["id"].nunique() == 1000
    assert table.groupby("split")["label"].mean().tolist() == [0.5, 0.5, 0.5]


def test_limit_keeps_rows_in_their_splits():
    full_table, sample = (
        compose_dataset().load().table,
        compose_dataset("dataset.limit=40").load().table,
    )
    assert sample.groupby(["split", "label"]).size().tolist() == [20] * 6
    assert len(sample.merge(full_table)) == 120


def test_single_class_and_empty_text_are_rejected():
    table = compose_dataset().load().table
    with pytest.raises(InputError, match="All 1,000 texts are jokes"):
        BinaryTarget().validate_labels(table.assign(label=1), SPLITS)
    score_target = compose_dataset("dataset=rjokes").target
    with pytest.raises(
        InputError, match=r"None of the 1,000 texts are posts with a score of 100 or more.*funny_from"
    ):
        score_target.validate_labels(table.assign(label=0), SPLITS)
    table.loc[3, "text"] = " "
    with pytest.raises(InputError, match=r"questions\.csv:4 is empty"):
        normalize_rows(table)
