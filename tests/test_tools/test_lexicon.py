"""Series from word lists, norms and dictionaries."""

import io

import pandas as pd
import pytest
from runs import read_series

from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.tools.lexicon import Lexicon
from thinc_humor.tools.tool import compute_tool_digest

TEXT = "Dad\u2019s CAF\u00c9 sells ice cream, cakes and ice."
ENTRIES = ["dad", "caf\u00e9", "ice cream", "cake*"]
DICTIONARY = (
    "%\n1\tfood\n2\tfamily (Family)\n%\ndad\t2\nca*\t1\ncaf\u00e9\t2\nice cream\t1\t2\nand\t<of>1/2\n:)\t1\n"
)


def to_workbook(table, **options):
    table.to_excel(file := io.BytesIO(), index=False, **options)
    return file.getvalue()


@pytest.fixture
def make_lexicon(tmp_path):
    def make_lexicon(name, content, **settings):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return Lexicon(str(tmp_path / name), **settings)

    return make_lexicon


def read_values(tool, text=TEXT):
    [arrays] = read_series(tool, [text])
    return {name: arrays[name].tolist() for name in tool.series}


LIST_FILES = {
    "plain.txt": "\n".join(ENTRIES),
    "windows.txt": "\ufeff# Mine\r\nDad \r\n\r\ncafe\u0301\r\nice  cream\r\ncake*  # Any cake\r\n",
    "header.csv": '"Word"\n' + "".join(f'"{word}"\n' for word in ENTRIES),
    "commas.csv": "".join(f"{word},,\n" for word in ENTRIES),
    "book.xlsx": to_workbook(pd.DataFrame(ENTRIES), header=False),
}


@pytest.mark.parametrize("name", LIST_FILES)
def test_list_matches_words_phrases_and_stems_in_every_file_format(make_lexicon, name):
    assert read_values(make_lexicon(name, LIST_FILES[name])) == {
        name.partition(".")[0]: [1, 1, 0, 1, 1, 1, 0, 0]
    }


@pytest.mark.parametrize("file_format", ["tab", "german", "workbook"])
def test_norms_give_listed_words_their_value_and_others_the_mean(make_lexicon, file_format):
    table = pd.DataFrame({"Word": ["dad", "ice", "null", "cream"], "Conc.M": [4.5, 5, 1, None]})
    content = {
        "tab": table.to_csv(index=False, sep="\t"),
        "german": table.to_csv(index=False, sep=";", decimal=","),
        "workbook": to_workbook(table),
    }[file_format]
    tool = make_lexicon(
        "norms.xlsx" if file_format == "workbook" else "norms.txt", content, outputs={"concrete": "Conc.M"}
    )
    assert read_values(tool, "Dad has null ice cream") == {"concrete": [4.5, 3.5, 1, 5, 3.5]}


def test_best_matching_dictionary_entry_determines_all_categories(make_lexicon):
    assert read_values(make_lexicon("mine.dic", DICTIONARY)) == {
        "food": [0, 0, 0, 1, 1, 1, 0, 0],
        "family": [1, 1, 0, 1, 1, 0, 1, 0],
    }
    assert make_lexicon("mine.dic", DICTIONARY, outputs={"kin": "Family"}).series == ["kin"]


def test_inflections_are_matched_only_if_enabled():
    words = {"listed": ["dog", "baby", "bake", "box", "stop", "mis"]}
    text = "dogs babies baked boxes stopped miss"
    assert read_values(Lexicon(words=words), text) == {"listed": [0] * 6}
    assert read_values(Lexicon(words=words, inflections=True), text) == {"listed": [1, 1, 1, 1, 1, 0]}


def test_digest_depends_on_file_content_and_saved_tool_needs_no_file(make_lexicon, tmp_path):
    tool = make_lexicon("kin.txt", "dad")
    digest, expected = compute_tool_digest(tool), read_values(tool)
    settings = tool.save(tmp_path / "saved")
    assert compute_tool_digest(make_lexicon("kin.txt", "mum")) != digest
    (tmp_path / "kin.txt").unlink()
    loaded = Lexicon.load(tmp_path / "saved", settings, Hardware())
    assert (compute_tool_digest(loaded), read_values(loaded)) == (digest, expected)
    assert read_values(loaded, "?!") == {"kin": [0]}


@pytest.mark.parametrize(
    ("name", "content", "settings", "message"),
    [
        ("a.csv", "word,mean\ndad,4", {}, "Line 1 .* several cells.* outputs"),
        ("a.csv", "word,mean\ndad,4", {"outputs": {"a": "maen"}}, "Did you mean 'mean'"),
        ("a.csv", "word,mean\ndad,high", {"outputs": {"a": "mean"}}, "Line 2 .* not a number"),
        ("a.csv", "word,funniness\ndad,4", {"outputs": {"a": "funniness"}}, "names humor"),
        ("a.txt", "*\n\n", {}, "no entry that is a word"),
        ("a.txt", b"caf\xe9", {}, "encoding"),
        ("a.dic", "dad\t1", {}, "two lines of %"),
        ("a.dic", "%\n1\tkin\n%\ndad\t7", {}, "Line 4 .* category 7"),
    ],
)
def test_invalid_file_error_names_the_cause(make_lexicon, name, content, settings, message):
    with pytest.raises(InputError, match=message):
        _ = make_lexicon(name, content, **settings).series


def test_unlisted_word_is_0_if_most_entries_are_0():
    tool = Lexicon(words={"anger": {"fury": 0.9, "calm": 0, "table": 0}})
    assert read_values(tool, "fury unlisted")["anger"] == pytest.approx([0.9, 0])
