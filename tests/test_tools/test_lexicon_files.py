"""Word lists with comments, lexicons in long format, and the variants of LIWC's dictionaries."""

from pathlib import Path

import pandas as pd
import pytest

from thinc_humor.datasets.table_reader.source import TableSource
from thinc_humor.runtime.errors import InputError
from thinc_humor.tools.lexicon_files import read_entries


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_values(name, content=None, outputs=None):
    if content is not None:
        Path(name).write_bytes(content.encode())
    entries = read_entries(TableSource(name), outputs or {}, None)
    return {series: dict(pairs) for series, pairs in entries.items()}


@pytest.mark.parametrize(
    "content",
    [
        "; draft list\n; two animals, one on each line\n\nwalrus\nllama\n",
        "; draft list\nwalrus\nllama\n",
        ';;;;;;\n;\n;   See "Animals", 2004; page 3\n;;;;;;\r\nwalrus\r\nllama\r\n',
        "// draft list, by me\nwalrus // checked\nllama\n",
        "# word, category\n  ;draft\nword\nwalrus;\nllama # checked, twice\n",
    ],
)
def test_comments_are_not_entries(content):
    assert read_values("animals.txt", content) == {"animals": {"walrus": 1, "llama": 1}}


LONG_TABLE = pd.DataFrame(
    [("happy", "anger", 0), ("happy", "joy", 1), ("rage", "anger", 1), ("rage", "joy", 0)],
    columns=["word", "category", "flag"],
)
EXPECTED_FLAGS = {"anger": {"happy": 0, "rage": 1}, "joy": {"happy": 1, "rage": 0}}
LONG_FILES = {
    "header.tsv": LONG_TABLE.to_csv(sep="\t", index=False),
    "nrc.txt": "\r\n" + LONG_TABLE.to_csv(sep="\t", index=False, header=False, lineterminator="\r\n"),
    "commented.txt": "# Version 1\n" + LONG_TABLE.to_csv(sep="\t", index=False, header=False),
    "headerless.csv": LONG_TABLE.to_csv(sep=";", index=False, header=False),
    "title.csv": "Emotions\n\n" + LONG_TABLE.to_csv(index=False),
    "remarks.csv": LONG_TABLE.assign(remark=["checked", "", "", ""]).to_csv(index=False),
    "r.csv": LONG_TABLE.to_csv(quoting=2),
    "reordered.csv": "Association,Emotion,Term\n0,anger,happy\n1,joy,happy\n1,anger,rage\n0,Joy ,rage\n",
    "truths.csv": LONG_TABLE.astype({"flag": bool}).to_csv(index=False),
    "members.csv": "word,sentiment\nhappy,joy\nrage,anger\n",
    "records.jsonl": LONG_TABLE.to_json(orient="records", lines=True),
}


@pytest.mark.parametrize("name", LONG_FILES)
def test_long_table_has_one_series_for_each_category(name):
    assert read_values(name, LONG_FILES[name]) == EXPECTED_FLAGS
    assert read_values(name, outputs={"fury": "Anger"}) == {"fury": EXPECTED_FLAGS["anger"]}
    assert read_values(name, outputs={"joy": ""}) == {"joy": EXPECTED_FLAGS["joy"]}


def test_long_table_is_read_from_parquet_and_workbooks():
    LONG_TABLE.to_parquet("a.parquet")
    with pd.ExcelWriter("a.xlsx", engine="xlsxwriter") as workbook:
        pd.DataFrame({"notes": ["Draft"]}).to_excel(workbook, sheet_name="notes", index=False)
        LONG_TABLE.to_excel(workbook, sheet_name="words", index=False)
    assert read_values("a.parquet") == EXPECTED_FLAGS
    assert read_values("a.xlsx", outputs={"anger": "anger", "joy": "joy"}) == EXPECTED_FLAGS


def test_missing_row_is_zero_in_a_sparse_table_and_unknown_in_a_grid():
    assert read_values("sparse.txt", "rage\tanger\t0.9\nhappy\tjoy\t0.8\n") == {
        "anger": {"rage": 0.9, "happy": 0},
        "joy": {"rage": 0, "happy": 0.8},
    }
    assert read_values("grid.txt", "rage\tvalence\t2\nrage\tarousal\t8\nhappy\tvalence\t9\n") == {
        "valence": {"rage": 2, "happy": 9},
        "arousal": {"rage": 8},
    }


def test_column_of_norms_beside_a_text_column_is_still_one_series():
    content = "word,pos,valence\nrage,noun,2\nhappy,adjective,9\n"
    assert read_values("a.csv", content, {"v": "valence"}) == {"v": {"rage": 2, "happy": 9}}


@pytest.mark.parametrize(
    ("content", "outputs", "message"),
    [
        (LONG_FILES["header.tsv"], {"signal": "flag"}, "column 'category' .*outputs={SERIES:anger}"),
        (LONG_FILES["nrc.txt"], {"signal": "3"}, "column '2' .*outputs={SERIES:anger}"),
        ("word,category,flag\nrage,1,1\nrage,2,0\n", {"signal": "flag"}, "column 'category'"),
        (LONG_FILES["nrc.txt"], {"signal": "angry"}, "Did you mean 'anger'"),
        ("word,kind,mean,sd\nrage,anger,1,2\nrage,joy,0,1\n", {}, "at most one of values"),
        ("word,kind,flag\nrage,anger,1\nhappy,,1\n", {}, "Line 3 of a.txt has no category"),
        ("".join(f"anger\tword{index}\t1\n" for index in range(40)), {}, "40 categories for 1 words"),
    ],
    ids=["values", "headerless", "numbered", "unknown", "two values", "empty", "swapped"],
)
def test_long_table_is_never_averaged_over_its_categories(content, outputs, message):
    with pytest.raises(InputError, match=message):
        read_values("a.txt", content, outputs)


def read_members(name, content, outputs=None):
    values = read_values(name, content, outputs)
    return {
        series: {entry for entry, value in entries.items() if value} for series, entries in values.items()
    }


@pytest.mark.parametrize(
    ("categories", "expected_names"),
    [
        (["Care+", "Care-"], ["care_plus", "care_minus"]),
        (["care (virtue)", "care (vice)"], ["care_virtue", "care_vice"]),
        (["self-care", "self-care-"], ["self_care", "self_care_minus"]),
        (["Care+ (Kindness)", "harm // checked"], ["care", "harm"]),
    ],
)
def test_similar_category_names_are_distinct_series(categories, expected_names):
    content = "%\n1\t{}\n2\t{}\n%\nwalrus\t1\nclerk\t2\n".format(*categories)
    assert read_members("a.dic", content) == dict(zip(expected_names, [{"walrus"}, {"clerk"}], strict=True))


def test_categories_that_would_share_a_series_name_need_outputs():
    content = "%\n1\tCare!\n2\tCare?\n%\nwalrus\t1\nclerk\t2\n"
    with pytest.raises(InputError, match=r"2 categories .* 'care'.*outputs"):
        read_members("a.dic", content)
    assert read_members("a.dic", content, {"doubt": "Care?"}) == {"doubt": {"clerk"}}


DICTIONARIES = {
    "names.dic": "%\n1\tanimal\n2\tSea life\n%\nwalrus\tanimal\tsea life\nllama\t1 // new\nroute 66\t1\n",
    "spaces.dic": "%\n01 animal\n02 sea_life\n%\nwalrus  01 02\nllama animal\nroute 66\t\t01\t\n",
    "commas.dic": "%,,\n1,animal,\n2,sea life,\n%,,\nwalrus,1,2\nllama,1,\nroute 66\t1\n",
    "comments.dic": (
        "// Draft\n%\t\n; Kinds\n1\tanimal\n\t2\tsea life\n%\n# A 1\nwalrus\t1, 2 # see 3\nllama\t1\t; new\n"
        "route 66\t1\n"
    ),
    "conditions.dic": "%\n1\tanimal\n2\tsea life\n%\nwalrus\t1\t(01 02)1\t2\nllama\t<of>2/1\nroute 66\t1\n",
    "renamed.txt": "%\n1\tanimal\n2\tsea life\n%\nwalrus\t1\t2\nllama\t1\nroute 66\t1\n",
    "liwc22.dicx": "DicTerm,animal,sea life\nwalrus,X,X\nllama,X,\nroute 66,x,\n",
}


@pytest.mark.parametrize("name", DICTIONARIES)
def test_dictionary_variants_keep_all_entries(name):
    expected = {"animal": {"walrus", "llama", "route 66"}, "sea_life": {"walrus"}}
    assert read_members(name, DICTIONARIES[name]) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("%\n1\tanimal\n%\nwalrus\tanimel\n", "Line 4 .* category animel"),
        ("%\n1\tanimal\n%\nroute 66 1\n", "Line 4 .* category 66.* tab"),
        ("%\n1\tanimal\n1\tperson\n%\nwalrus\t1\n", "Line 3 .* repeats the category number 1"),
    ],
)
def test_ambiguous_dictionary_line_is_rejected(content, message):
    with pytest.raises(InputError, match=message):
        read_members("a.dic", content)
