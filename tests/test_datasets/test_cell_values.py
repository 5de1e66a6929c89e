"""Labels, ratings, winners, contexts and subgroups keep the meaning that their file gives them."""

import json
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.datasets.loading import read_dataset
from thinc_humor.datasets.table_reader.rows import open_rows
from thinc_humor.datasets.table_reader.source import TableSource
from thinc_humor.runtime.errors import InputError


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make_table(**columns):
    row_count = len(next(iter(columns.values())))
    return pd.DataFrame({"text": [f"Text {index}." for index in range(row_count)]} | columns)


def write_dataset(columns, path="a.csv", **settings):
    table = make_table(**columns)
    if path.endswith(".csv"):
        table.to_csv(path, index=False)
    elif path.endswith(".parquet"):
        table.to_parquet(path)
    else:
        table.to_json(path, orient="records", lines=path.endswith(".jsonl"))
    return DatasetConfig(path=path, **settings)


def read_labels(dataset):
    return dataset.read_rows()["label"].tolist()


def get_excluded_counts(dataset):
    return read_dataset(dataset.resolve_spec()).excluded_counts


def make_class_label(*names):
    return {"names": names, "_type": "ClassLabel"}


def write_parquet(cells, feature, **settings):
    table = pa.table({"text": [f"Text {index}." for index in range(len(cells))], "label": cells})
    metadata = {"huggingface": json.dumps({"info": {"features": {"label": feature}}})}
    pq.write_table(table.replace_schema_metadata(metadata), "a.parquet")
    return DatasetConfig(path="a.parquet", **settings)


JOKE_FIRST = make_class_label("joke", "not joke")


@pytest.mark.parametrize(
    ("cells", "feature", "settings"),
    [
        ([0, 1], JOKE_FIRST, {}),
        ([1, 0], make_class_label("non-humor", "Humor"), {}),
        ([0, 1], make_class_label("funny", "not_funny"), {}),
        ([0, 1], make_class_label("True", "False"), {}),
        ([0, 1], make_class_label("1", "0"), {}),
        ([0.0, 1.0], JOKE_FIRST, {}),
        ([0, 1], make_class_label("satire", "news"), {"classes": ["news", "satire"]}),
        ([[0], [1]], {"feature": JOKE_FIRST, "_type": "List"}, {}),
        ([[0], [1]], [JOKE_FIRST], {}),
        ([{"gold": 0}, {"gold": 1}], {"gold": JOKE_FIRST}, {"label": "label.gold"}),
        (
            [{"vote": [0, 0]}, {"vote": [1]}],
            {"feature": {"vote": JOKE_FIRST}, "_type": "Sequence"},
            {"label": "label.vote"},
        ),
        ([1, 0], {"dtype": "int64", "_type": "Value"}, {}),
    ],
)
def test_parquet_class_indices_are_read_as_their_stored_names(cells, feature, settings):
    assert read_labels(write_parquet(cells, feature, **settings)) == [1, 0]


def test_parquet_class_names_give_several_classes_and_minus_one_is_missing():
    dataset = write_parquet([0, 1, 2, -1], make_class_label("pun", "irony", "farce"))
    assert [dataset.inferred_classes[label] for label in read_labels(dataset)] == ["pun", "irony", "farce"]
    assert get_excluded_counts(dataset) == {"no_label": 1}


@pytest.mark.parametrize(
    ("cells", "names", "message"),
    [
        ([0, 1], ["satire", "news"], "dataset.classes"),
        ([0, 1], ["serious", "not serious"], "dataset.classes"),
        ([0, 2], ["joke", "not joke"], "class index 2 has no name"),
    ],
)
def test_ambiguous_parquet_class_names_are_rejected(cells, names, message):
    with pytest.raises(InputError, match=message):
        write_parquet(cells, make_class_label(*names)).read_rows()


@pytest.mark.parametrize(
    "marker", ["NA", "?", "N/A", "", "#N/A", "n.a.", "<NA>", "None", "nan", "NULL", "-", r"\N", "missing"]
)
def test_missing_labels_are_excluded_and_counted(marker):
    dataset = write_dataset({"label": ["1", marker, "0"] * 12})
    assert read_labels(dataset) == [1, 0] * 12
    assert (dataset.inferred_classes, get_excluded_counts(dataset)) == ([], {"no_label": 12})


@pytest.mark.parametrize(
    ("labels", "settings", "expected"),
    [
        (["pun", "NA", "news"], {"classes": ["news", "pun"]}, [1, 0]),
        (["pun", "?", "irony", "farce"], {}, [2, 1, 0]),
        (["5", "NA", "1"], {"ranges": [[1, 2], [4, 5]]}, [1, 0]),
        (["pun", "NA", "", "none"], {"any_of": ["pun"]}, [1, 0, 0]),
        (["500", "", "3"], {"score": "label"}, [1, 0]),
        (["EU", "NA", "?", "SA"], {"classes": ["EU", "NA", "SA"]}, [0, 1, 2]),
    ],
)
def test_missing_labels_are_excluded_for_every_kind_of_label(labels, settings, expected):
    dataset = write_dataset({"label": labels}, **settings)
    assert (read_labels(dataset), get_excluded_counts(dataset)) == (expected, {"no_label": 1})


def test_none_among_class_names_needs_a_setting():
    columns = {"label": ["pun", "none", "irony"]}
    with pytest.raises(InputError, match=r"Line 3 .* 'none'.*dataset.classes.*dataset.ignore"):
        write_dataset(columns).read_rows()
    assert read_labels(write_dataset(columns, classes=["none", "irony", "pun"])) == [2, 0, 1]


def test_split_without_any_label_is_rejected():
    with pytest.raises(InputError, match=r"No row has a label .* test split"):
        write_dataset({"label": ["1", "0", "?"], "split": ["train", "train", "test"]}).read_rows()


def read_winning_sides(columns, winners, **settings):
    """Return 1 or 2 for each pair: the position in `columns` of the text that won."""
    texts = {
        name: [f"{side} in {row}" for row in range(len(winners))] for side, name in enumerate(columns, 1)
    }
    rows = write_dataset(texts | {"won": winners}, pair=columns, winner="won", **settings).read_rows()
    return [int(text[0]) for text in rows.query("label == 1")["text"]]


@pytest.mark.parametrize(
    "columns",
    [
        ["model_2", "human"],
        ["text_x", "text_y"],
        ["human", "gpt_1"],
        ["joke_y", "joke_n"],
        ["llama2", "llama3"],
        ["text_0", "text_1"],
        ["is_true", "is_false"],
        ["plan_b", "plan_c"],
        ["second", "first"],
    ],
)
@pytest.mark.parametrize("winners", [["1", "2", "tie"], ["1.0", "2.0", "0"], ["Option 1", "model_2", ""]])
def test_column_names_do_not_change_what_1_and_2_mean(columns, winners):
    assert read_winning_sides(columns, winners) == [1, 2]


@pytest.mark.parametrize(
    ("columns", "winners"),
    [
        (["text_x", "text_y"], ["x", "Y"]),
        (["model_2", "human"], ["model_2", "Human"]),
        (["model_b", "human"], ["A", "B"]),
        (["plan_b", "plan_c"], ["plan B", "c"]),
        (["text_2", "text_1"], ["text_2", "text_1"]),
        (["witz_a", "witz_b"], ["Witz A", "b"]),
        (["img_right", "img_left"], ["right", "left"]),
        (["second", "first"], ["1 in 0", "2 in 1"]),
    ],
)
def test_one_notation_is_chosen_for_the_whole_winner_column(columns, winners):
    assert read_winning_sides(columns, winners) == [1, 2]


@pytest.mark.parametrize("cell", ["not A", "neither B", "no_1", "loser 2", "worse A", "non a"])
def test_unknown_word_before_a_side_is_rejected(cell):
    with pytest.raises(InputError, match=f"Line 4 .* '{cell}'.*dataset.classes"):
        read_winning_sides(["text_a", "text_b"], ["A", "B", cell])


@pytest.mark.parametrize(
    ("columns", "winners"), [(["text_2", "text_1"], ["2", "1"]), (["text_0", "text_1"], ["0", "1"])]
)
def test_number_that_is_both_a_position_and_a_suffix_needs_classes(columns, winners):
    with pytest.raises(InputError, match=r"could be a position.*dataset.classes"):
        read_winning_sides(columns, winners)
    assert read_winning_sides(columns, winners, classes=winners) == [1, 2]


def test_text_that_equals_a_winner_code_does_not_win_by_it():
    columns = {"text": ["2", "Three."], "other": ["Two.", "Four."], "won": ["2", "1"]}
    rows = write_dataset(columns, pair=["text", "other"], winner="won").read_rows()
    assert rows.query("label == 1")["text"].tolist() == ["Two.", "Three."]


def write_workbook(rows, merged_ranges=()):
    with xlsxwriter.Workbook("a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for cell_range in merged_ranges:
            sheet.merge_range(cell_range, "")
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)


@pytest.mark.parametrize(
    ("cells", "settings", "expected"),
    [
        ([2.125, "2,5", 3.125], {}, [2.125, 2.5, 3.125]),
        ([2.125, 3.125], {"decimal": "comma"}, [2.125, 3.125]),
        ([2.5, "1.250,5", 1e-7], {}, [2.5, 1250.5, 1e-7]),
        ([2.5, "2,125"], {"decimal": "comma"}, [2.5, 2.125]),
    ],
)
def test_cells_stored_as_numbers_keep_their_value(cells, settings, expected):
    write_workbook([["text", "stars"], *(["A text.", cell] for cell in cells)])
    assert read_labels(DatasetConfig(path="a.xlsx", rating="stars", **settings)) == expected
    assert read_labels(write_dataset({"stars": cells}, "a.json", rating="stars", **settings)) == expected


def test_stored_number_does_not_decide_the_decimal_mark_of_a_text_cell():
    write_workbook([["text", "stars"], ["One.", 2.5], ["Two.", "2,125"]])
    with pytest.raises(InputError, match=r"Row 3 .* '2,125'.*dataset.decimal"):
        DatasetConfig(path="a.xlsx", rating="stars").read_rows()


HEADER = ["text", "label", "author"]


@pytest.mark.parametrize(
    ("rows", "merged_ranges"),
    [
        ([HEADER, ["A.", 1, "ann"], ["B.", 1], ["C.", 0, "bob"]], ["C2:C3"]),
        ([HEADER, ["A.", 1, "ann"], ["B."], ["C.", 0, "bob"]], ["B2:B3", "C2:D3"]),
        ([["Jokes"], [], HEADER, ["A.", 1, "ann"], ["B.", 1], ["C.", 0, "bob"]], ["A1:C2", "C4:C5"]),
        (
            [HEADER, [], ["A.", 1, "ann"], ["B.", 1], ["C.", 0, "bob"]],
            ["A1:A2", "B1:B2", "C1:C2", "C3:C4", "C5:C9"],
        ),
    ],
    ids=["group", "label and block", "title", "tall header"],
)
def test_merged_range_has_its_value_in_each_row(rows, merged_ranges):
    write_workbook(rows, merged_ranges)
    table = DatasetConfig(path="a.xlsx", group="author").read_rows()
    assert table[["text", "label", "group"]].values.tolist() == [
        ["A.", 1, "ann"],
        ["B.", 1, "ann"],
        ["C.", 0, "bob"],
    ]


def test_merged_range_in_opendocument_has_its_value_in_each_row():
    def format_row(*cells):
        elements = (
            f'<table:table-cell office:value-type="string" {attribute}>'
            f"<text:p>{text}</text:p></table:table-cell>"
            if text
            else attribute
            for text, attribute in ((cell, "") if isinstance(cell, str) else cell for cell in cells)
        )
        return f"<table:table-row>{''.join(elements)}</table:table-row>"

    indent = ("", '<table:table-cell table:number-columns-repeated="2"/>')
    rows = [
        '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>',
        format_row(indent, *HEADER),
        format_row(indent, "A.", "1", ("ann", 'table:number-rows-spanned="2"')),
        format_row(indent, "B.", "1", ("", "<table:covered-table-cell/>")),
        format_row(indent, "C.", "0"),
    ]
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile("a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Jokes">{"".join(rows)}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert DatasetConfig(path="a.ods", group="author").read_rows()["group"].tolist() == ["ann", "ann", ""]


RATINGS = [1, 2, 3, 4.5] * 5
TEXTS = [f"Text {index}." for index in range(len(RATINGS))]


@pytest.mark.parametrize(
    "name",
    [
        *["Totals", "Avg", "Overall", "Mean rating", "SD", "TOTAL:", "Std. dev.", "Subtotal", "Max"],
        *["Average (n = 20)", "Sum of all ratings", "Standard deviation", "**Grand total**", "mean_score"],
    ],
)
def test_summary_row_is_rejected_with_its_line(name):
    with pytest.raises(InputError, match=r"Line 22 of a.csv .*summary row"):
        write_dataset({"text": [*TEXTS, name], "stars": [*RATINGS, 2.6]}, rating="stars").read_rows()


@pytest.mark.parametrize("settings", [{"rating": "stars"}, {"score": "stars"}])
@pytest.mark.parametrize("total", [52.5, 53])
def test_row_with_the_sum_of_the_others_is_rejected_under_any_name(settings, total):
    with pytest.raises(InputError, match=r"Line 2 of a.csv .* sum of the other rows"):
        write_dataset({"text": ["Gesamt", *TEXTS], "stars": [total, *RATINGS]}, **settings).read_rows()


def test_texts_that_resemble_a_summary_and_outliers_are_kept():
    texts = ["Max", "Total eclipse", "Mean girls", "All jokes", *TEXTS, "Overall, a fine day."]
    ratings = [1, 2, 3, 4, *RATINGS, 900]
    assert read_labels(write_dataset({"text": texts, "stars": ratings}, rating="stars")) == ratings


@pytest.mark.parametrize(
    ("path", "columns", "settings"),
    [
        ("a.csv", {"a": [1, 5, ""], "b": [1, "NA", ""], "c": [4, 4, ""]}, {"rating": ["a", "B", "c"]}),
        ("a.csv", {"a": ["1,5", 99, 99], "b": ["2,5", "4,5", ""]}, {"rating": ["a", "b"], "ignore": ["99"]}),
        ("a.json", {"votes": [[1, 1, 4], [5, None, 4], []]}, {"rating": "votes"}),
        ("a.jsonl", {"votes": [["1", "1", "4"], 4.5, ["?"]]}, {"rating": "votes"}),
        ("a.parquet", {"votes": [[1, 1, 4], [5, None, 4], None]}, {"rating": "votes"}),
        ("a.csv", {"votes": [[1, 1, 4], [5, 4], []]}, {"rating": "votes"}),
        ("a.json", {"votes": [[{"n": 1}, {"n": 1}, {"n": 4}], [{"n": 4.5}], []]}, {"rating": "votes.n"}),
        ("a.parquet", {"votes": [[{"n": 1}, {"n": 1}, {"n": 4}], [{"n": 4.5}], []]}, {"rating": "votes.n"}),
        ("a.json", {"by": [{"a": 1, "b": 3}, {"b": 4.5}, {}]}, {"rating": ["by.a", "by.b"]}),
    ],
)
def test_ratings_of_several_raters_are_averaged(path, columns, settings):
    dataset = write_dataset(columns, path, **settings)
    assert (read_labels(dataset), get_excluded_counts(dataset)) == ([2, 4.5], {"no_rating": 1})


def test_rating_column_can_have_another_name_in_another_file():
    make_table(stars=[1]).to_csv("train.csv")
    make_table(grade=[2]).to_csv("test.csv")
    assert read_labels(DatasetConfig(train="train.csv", test="test.csv", rating=["stars", "grade"])) == [1, 2]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rating": ["a", "bb"]}, "No file has the column 'bb'"),
        ({"label": ["a", "b"]}, "dataset.label reads one column .* 'b' would be ignored"),
        ({"text": ["text", "other"], "rating": ["a", "b"]}, "dataset.text .* 'other' would be ignored"),
        ({"rating": "votes"}, "Item 1 of a.json has 'high', which is not a number"),
    ],
)
def test_no_listed_column_or_rating_is_ignored(settings, message):
    columns = {"a": [1], "b": [0], "other": ["Other."], "votes": [[1, 1, "high"]]}
    with pytest.raises(InputError, match=message):
        write_dataset(columns, "a.json", **settings).read_rows()


TURNS = ["Ready?", "Ready?", "Well, go."]


@pytest.mark.parametrize(
    ("path", "cell", "column"),
    [
        ("a.json", TURNS, "turns"),
        ("a.jsonl", ["Ready? ", None, "Ready?", "", "Well, go."], "turns"),
        ("a.parquet", TURNS, "turns"),
        ("a.json", [{"role": "user", "content": turn} for turn in TURNS], "turns.content"),
        ("a.parquet", [{"role": "user", "content": turn} for turn in TURNS], "turns.content"),
    ],
)
def test_context_turns_are_separate_lines_in_training_and_prediction(path, cell, column):
    expected = ["Ready?\nReady?\nWell, go.", ""]
    dataset = write_dataset({"turns": [cell, []], "label": [1, 0]}, path, context=column)
    assert dataset.read_rows()["context"].tolist() == expected
    with open_rows(TableSource(path)) as table:
        assert list(map(table.make_column_getter(column), table.rows)) == expected


def test_turns_that_are_objects_need_a_field():
    with pytest.raises(InputError, match=r"Item 1 .* dataset.context=turns.FIELD"):
        write_dataset({"turns": [[{"content": "Hi."}]], "label": [1]}, "a.json", context="turns").read_rows()


def test_list_in_a_parquet_text_column_is_rejected():
    with pytest.raises(InputError, match=r"Row 1 of a.parquet: Its text is a list"):
        write_dataset({"text": [TURNS], "label": [1]}, "a.parquet").read_rows()


def test_spellings_of_a_subgroup_are_one_value_in_the_most_frequent_spelling():
    genres = ["Pun", "pun", "Pun ", "PUN.", "Knock knock", "knock  knock", "2", "2.0", "2", "No", "N", ""]
    dataset = write_dataset({"genre": genres, "label": [0, 1] * 6}, by="genre")
    assert dataset.read_rows()["by"].tolist() == [*["Pun"] * 4, *["Knock knock"] * 2, *"222", "No", "N", ""]
