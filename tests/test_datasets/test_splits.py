"""Clusters, split selection, drawn splits, and duplicates that span splits."""

import pandas as pd
import pytest

from thinc_humor.datasets import loading
from thinc_humor.datasets.clusters import RowCounts, compute_cluster_ids, count_rows
from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.datasets.splits import (
    Splits,
    complete_splits,
    find_split_duplicates,
    remove_split_duplicates,
)
from thinc_humor.datasets.texts import generate_hard_negatives
from thinc_humor.runtime.errors import InputError


def test_splits_select_rows_and_keep_their_index_and_order():
    splits = Splits(pd.DataFrame({"split": ["dev", "test", "train", "dev"]}, index=[9, 7, 5, 3]))
    assert splits.train.index.tolist() == [5]
    assert splits.dev.index.tolist() == splits["dev"].index.tolist() == [9, 3]
    assert splits.train_dev.index.tolist() == [9, 5, 3]
    assert splits.test.index.tolist() == [7]
    assert splits.is_train_dev.tolist() == [True, False, True, True]


def test_load_returns_duplicates_and_excluded_counts_from_one_read(tmp_path, monkeypatch):
    path = tmp_path / "a.csv"
    path.write_text("text,label,split\nOne.,1,train\nTwo.,0,train\nThree.,?,train\nFour.,1,dev\nONE,1,test\n")
    dataset = DatasetConfig(path=str(path))
    assert dataset.load().table["text"].tolist() == ["Two.", "Four.", "ONE"]
    monkeypatch.delattr(loading, "read_dataset")
    monkeypatch.delattr(loading, "split_dataset")
    assert dataset.load().duplicates[["text", "removed"]].values.tolist() == [["One.", True], ["ONE", False]]
    assert dataset.load().excluded_counts == {"no_label": 1, "duplicate": 1}
    assert len(dataset.load().table_with_duplicates) == 4


def test_modifying_a_loaded_table_does_not_affect_the_next_load(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("text,label,split\nOne.,1,train\nTwo.,1,dev\nThree.,1,test\n")
    dataset = DatasetConfig(path=str(path))
    for table in (dataset.load().table, dataset.load().table_with_duplicates, dataset.read_rows()):
        table["label"] = 0
    assert dataset.load().table["label"].tolist() == [1, 1, 1]


def test_table_without_long_jokes_has_no_hard_negatives():
    table = pd.DataFrame(
        {"id": ["a", "b"], "text": ["Too short.", "A plain text of six words."], "label": [1, 0]}
    )
    assert generate_hard_negatives(table.assign(split="train"), max_jokes=5, seed=0).empty


def test_chain_of_texts_pairs_and_groups_is_one_cluster():
    rows = pd.DataFrame(
        {
            "text": ["One.", "one", "two", "three", "four", "five"],
            "pair": [None, "p", "p", None, None, None],
            "group": ["", "", "ann", "ann", "", ""],
        }
    )
    assert compute_cluster_ids(rows).tolist() == [0, 0, 0, 0, 1, 2]


def test_count_rows_separates_distinct_texts_from_repeats():
    rows = pd.DataFrame({"text": list("ababac"), "label": [1, 0] * 3, "pair": [0, 0, 1, 1, 2, 2]})
    assert count_rows(rows) == RowCounts(3, 6, is_paired=False, is_rated=False)
    assert count_rows(rows, is_paired=True) == RowCounts(2, 3, is_paired=True, is_rated=False)


def test_duplicate_stays_in_its_last_split_and_its_pair_partner_is_removed():
    rows = [
        ("A joke.", "train", "p"),
        ("Its plain version.", "train", "p"),
        ("a JOKE", "dev", None),
        ("A joke!", "test", None),
        ("Repeated.", "train", None),
        ("Repeated.", "train", None),
        ("In dev only.", "dev", None),
    ]
    table = pd.DataFrame(rows, columns=["text", "split", "pair"]).assign(id=range(7), label=1)
    assert remove_split_duplicates(table)["id"].tolist() == [3, 4, 5, 6]
    assert find_split_duplicates(table)["removed"].to_dict() == {0: True, 1: True, 2: True, 3: False}


def test_split_that_copies_a_later_one_is_rejected():
    table = pd.DataFrame(
        {"id": range(4), "text": list("abab"), "split": ["dev", "dev", "test", "test"], "label": 1}
    )
    with pytest.raises(InputError, match="no dev row is left"):
        remove_split_duplicates(table)


def test_drawn_splits_are_stratified_seeded_and_keep_duplicates_together():
    texts = [f"Text {number}." for number in range(200)]
    labels = [int(number < 40) for number in range(200)]
    table = pd.DataFrame(
        {"text": texts + [text.upper()[:-1] for text in texts], "label": labels * 2, "split": "train"}
    )
    split = complete_splits(table, seed=0)
    assert list(split["split"][:200]) == list(split["split"][200:])
    assert split.groupby("split")["label"].agg(["size", "sum"]).to_dict("index") == {
        "train": {"size": 280, "sum": 56},
        "dev": {"size": 60, "sum": 12},
        "test": {"size": 60, "sum": 12},
    }
    assert split.equals(complete_splits(table, seed=0))
    assert not split.equals(complete_splits(table, seed=1))
