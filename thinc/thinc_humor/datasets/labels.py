"""Parsers of label cells: numbers, classes, winners of pairs, and split names.

Ambiguous cells raise an error that names the setting to change. The index of a Series of cells holds their
locations, such as `Line 3 of jokes.csv`, for those errors.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from decimal import Decimal
from itertools import filterfalse, permutations
from typing import Any

import numpy as np
import pandas as pd

from thinc_humor.datasets.files import SPLIT_NAMES
from thinc_humor.datasets.table_reader.source import flatten_cell, format_cell
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.formats import parse_json
from thinc_humor.targets.base import MIN_SPLIT_SIZES

# Normalization and missing values

TRUTH_VALUES = dict.fromkeys(["true", "t", "yes", "y"], "1") | dict.fromkeys(["false", "f", "no", "n"], "0")
MISSING_VALUE_PATTERN = (
    r"|-+|\?+|[\u2013\u2014.]|#?n/?a|n\.a\.?|<na>|\\n|nan|null|none|missing|unlabell?ed|#(?:null|div/0)!"
)
"""Markers of a missing value. `#DIV/0!` is a spreadsheet's mean of no ratings."""
AMBIGUOUS_MISSING_MARKERS = ["none", "-"]
"""Markers of a missing value that are also common class names."""


def normalize_label(label: str) -> str:
    """Return a key for `label` that ignores case, spacing and a final period, and equates `+1` and `1.0`."""
    label = " ".join(unicodedata.normalize("NFKC", label).casefold().replace("\u2212", "-").split())
    label = re.sub(r"(?<=\w)\.$", "", label)
    integer = re.fullmatch(r"\+?(-?\d+)(?:\.0+|,00?)?(?:e\+?0+)?", label)
    return integer[1] if integer else label


def canonicalize_label(label: str) -> str:
    """Return `normalize_label(label)`, with truth values such as `Yes` and `FALSE` as `1` and `0`."""
    label = normalize_label(label)
    return TRUTH_VALUES.get(label, label)


def unify_spellings(values: pd.Series[str]) -> pd.Series[str]:
    """Replace the `values` that `normalize_label` makes equal by their most frequent spelling."""
    keys = values.map({value: normalize_label(value) for value in values.unique()})
    return keys.map({key: spellings.mode()[0] for key, spellings in values.str.strip().groupby(keys)})


def is_missing(cells: pd.Series[str]) -> pd.Series[bool]:
    """Return which `cells` are empty or a marker of a missing value, such as `NA`."""
    return cells.str.strip().str.fullmatch(MISSING_VALUE_PATTERN, case=False)


def parse_split_names(cells: pd.Series[str]) -> pd.Series[str]:
    """Convert `cells` such as `Training` and `val` to `train`, `dev` or `test`."""
    splits = cells.map(canonicalize_label).map(SPLIT_NAMES)
    for location, cell in cells[splits.isna()].head(1).items():
        raise InputError(
            f"{location} has the split '{cell:.60}', which is not train, dev or test. "
            """Fix the row, or set "dataset.split=''" to draw the splits."""
        )
    return splits


# Numbers

DECIMAL_MARKS = {"point": ".", "comma": ","}
NUMBER_PATTERNS = {
    name: re.compile(
        rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{thousands} '\u2019]\d{{3}})+|\d+|(?=[{decimal}]\d))"
        rf"(?:[{decimal}]\d*)?(?:e[+-]?\d+)?",
        re.ASCII,
    )
    for name, (decimal, thousands) in {"point": (".", ","), "comma": (",", ".")}.items()
}
"""For each decimal mark, a number in which any other mark can separate thousands."""
STATISTIC_PATTERN = (
    r"(sub-?)?totals?|sums?|means?|averages?|avg\.?|medians?|overall|sd|std?\.? ?dev\.?|std\.?"
)
STATISTIC_PATTERN += r"|standard (deviation|error)"
QUALIFIER_PATTERN = r"grand|column|weighted|of|all|(rating|score|vote|value|point|joke|text|item|row|rater)s?"
AMBIGUOUS_STATISTIC_PATTERN = (
    r"min(imum)?\.?|max(imum)?\.?|count|n|n ?= ?\d+|variance|mode|range|sem?|summary"
)
"""Names that are plausible texts too, such as "Max". They count only in a file's last row."""
MIN_SUMMED_ROWS = 10
"""With fewer rows, one value can equal the sum of the others by chance."""


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number with either decimal mark."""
    return any(pattern.fullmatch(_normalize_number(cell)) for pattern in NUMBER_PATTERNS.values())


def parse_numbers(
    cells: pd.Series[Any], decimal: str | None = None, setting_prefix: str = "dataset."
) -> pd.Series[float]:
    """Convert `cells` to floats.

    Parameters
    ----------
    cells : pandas.Series
        Strings or stored numbers. A stored number keeps its value, and does not determine the decimal mark.
    decimal : str or None
        `point` or `comma`. By default, the one mark that is consistent with all strings.
    setting_prefix : str
        Prefix of setting names in error messages.
    """
    is_stored = np.array(
        [type(cell) in (int, float, Decimal) and abs(cell) < 1e308 for cell in cells.tolist()], bool
    )
    numbers = np.empty(len(cells))
    numbers[is_stored] = cells[is_stored].astype(float)
    numbers[~is_stored] = _parse_number_strings(cells[~is_stored].map(format_cell), decimal, setting_prefix)
    return pd.Series(numbers, cells.index)


def compute_cell_means(
    cells: pd.Series[Any], decimal: str | None, ignored_labels: Sequence[str]
) -> pd.Series[float]:
    """Return the mean of the numbers in each of `cells`, or NaN if all are missing or in `ignored_labels`."""
    items = pd.Series(list(map(_flatten_numbers, cells.tolist())), dtype=object).explode()
    strings = items.map(format_cell).astype(str)
    ignored_keys = set(map(canonicalize_label, ignored_labels))
    ignored_strings = [string for string in strings.unique() if canonicalize_label(string) in ignored_keys]
    items = items[~is_missing(strings) & ~strings.isin(ignored_strings)]
    numbers = parse_numbers(items.set_axis(cells.index[items.index]), decimal).set_axis(items.index)
    return numbers.groupby(level=0).mean().reindex(range(len(cells))).set_axis(cells.index)


def bin_values(values: pd.Series[float], ranges: Sequence[Sequence[float]]) -> pd.Series[int]:
    """Return the index of the first of the closed `ranges` that contains each of `values`, or -1."""
    indices = pd.Series(-1, values.index)
    for index, (low, high) in reversed(list(enumerate(ranges))):
        indices = indices.mask(values.between(low, high), index)
    return indices


def reject_summary_rows(texts: pd.Series[str], values: pd.Series[float]) -> None:
    """Raise `InputError` if one of a file's `texts` and `values` is a total or another summary statistic."""
    is_summary = _match_statistic(texts, STATISTIC_PATTERN)
    is_summary.iloc[-1:] |= _match_statistic(texts.iloc[-1:], AMBIGUOUS_STATISTIC_PATTERN)
    for location, text in texts[is_summary].head(1).items():
        raise InputError(f"{location} has the text '{text}', which marks a summary row. Remove the row.")
    if len(values) <= MIN_SUMMED_ROWS:
        return
    largest, second_largest = values.nlargest(2)
    # A total is recognized by its value under any name. It can be rounded to an integer.
    if largest > max(2 * second_largest, MIN_SUMMED_ROWS) and abs(values.sum() - 2 * largest) <= 0.5:
        raise InputError(
            f"{values.idxmax()} has the value {largest:g}, which is the sum of the other rows. "
            "Remove the summary row."
        )


def _match_statistic(texts: pd.Series[str], statistic: str) -> pd.Series[bool]:
    """Match texts such as `Totals`, `Mean rating:` and `Average (n = 200)`."""
    word = rf"({statistic}|{QUALIFIER_PATTERN})"
    pattern = rf"[*=\s]*({word}\s+){{0,2}}({statistic})([\s_]+{word}){{0,3}}(\s*\(.{{1,20}}\))?[*=:\s]*"
    return texts.map(re.compile(pattern, re.IGNORECASE).fullmatch).notna()


def _flatten_numbers(cell: object) -> object:
    """Return `cell` with any nested lists flattened. In CSV, a list is a string such as `[1, 1, 4]`."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        with suppress(ValueError):  # It is then reported as not a number.
            cell = parse_json(cell)
    return flatten_cell(list(map(_flatten_numbers, cell))) if isinstance(cell, list) else cell


def _parse_number_strings(cells: pd.Series[str], decimal: str | None, prefix: str) -> pd.Series[float]:
    """Parse `cells`. One cell that is valid with only one decimal mark determines the mark of all."""
    normalized = {cell: _normalize_number(cell) for cell in cells.unique()}

    def describe_cell(cell: str) -> str:
        return f"{cells.index[cells == cell][0]} has '{cell:.60}'"

    patterns = {decimal: NUMBER_PATTERNS[decimal]} if decimal else NUMBER_PATTERNS
    first_mismatches = {
        name: next((cell for cell, text in normalized.items() if not pattern.fullmatch(text)), None)
        for name, pattern in patterns.items()
    }
    valid_marks = [DECIMAL_MARKS[name] for name, mismatch in first_mismatches.items() if mismatch is None]
    if not valid_marks:
        for cell in first_mismatches.values() if decimal else filterfalse(is_number, normalized):
            raise InputError(
                f"{describe_cell(str(cell))}, which is not a number such as "
                f"1234{DECIMAL_MARKS[decimal or 'point']}5. Fix it, or exclude its rows with {prefix}ignore."
            )
        comma_cell, point_cell = map(str, first_mismatches.values())
        raise InputError(
            f"{describe_cell(comma_cell)}, and {describe_cell(point_cell)}. Use one decimal mark."
        )
    if len(valid_marks) > 1 and (cells_with_comma := [cell for cell in normalized if "," in cell]):
        raise InputError(
            f"{describe_cell(cells_with_comma[0])}, whose comma could mark decimals or thousands. "
            f"Set {prefix}decimal=comma or {prefix}decimal=point."
        )
    mark = valid_marks[0]
    values = {
        cell: float(re.sub(rf"[^\de+{mark}-]", "", text).replace(mark, "."))
        for cell, text in normalized.items()
    }
    for cell, value in values.items():
        if np.isinf(value):
            raise InputError(f"{describe_cell(cell)}, which is too large a number.")
    return cells.map(values).astype(float)


def _normalize_number(cell: str) -> str:
    """Convert digits, spaces and minus to ASCII, and remove the ' that marks a spreadsheet cell as text."""
    return unicodedata.normalize("NFKC", cell).strip().removeprefix("'").replace("\u2212", "-").lower()


# Classes

MAX_CLASSES = 30
MAX_NUMERIC_CLASSES = 7
"""A column with more distinct numbers contains ratings, unless `dataset.classes` lists them."""
HUMOR_PATTERN = r"jokes?|puns?|funny|humou?r|humou?rous"
NEGATION_PATTERN = r"(?:not?|non|un)[ _-]?(?:a[ _-])?"


def find_missing_labels(labels: pd.Series[str], declared_labels: Sequence[str]) -> pd.Series[bool]:
    """Return which `labels` mark a missing value. A marker in `declared_labels` is a label instead."""
    is_marker = is_missing(labels)
    if not is_marker.any():
        return is_marker
    keys = labels.map(canonicalize_label)
    if declared_labels:
        return is_marker & ~keys.isin([canonicalize_label(str(label)) for label in declared_labels])
    other_keys = set(keys[~is_marker])
    if not (all(map(is_number, other_keys)) or _find_humor_classes(other_keys)):
        for location, label in labels[keys.isin(AMBIGUOUS_MISSING_MARKERS)].head(1).items():
            raise InputError(
                f"{location} has the label '{label}', which could be a class or a missing value. List all "
                f"""classes in dataset.classes, or set "dataset.ignore=['{label.strip()}']"."""
            )
    return is_marker


def infer_classes(labels: pd.Series[str]) -> list[str]:
    """Return the classes of `labels` in their most frequent spellings, or [] if there are at most two."""
    single_labels = labels[~labels.str.contains(", ")].str.strip()
    keys = single_labels.map(canonicalize_label)
    counts = keys.value_counts()
    other_counts = counts.drop(["-1", "0", "1"], errors="ignore")
    has_truth_values = len(counts) - len(other_counts) >= 2
    # A few other values beside truth values are typos, and not classes.
    are_others_rare = other_counts.sum() < min(MIN_SPLIT_SIZES["train"], len(keys) / 2)
    if len(counts) <= 2 or (has_truth_values and are_others_rare):
        return []
    is_numeric = single_labels.map(is_number).all()
    if is_numeric and (len(counts) > MAX_NUMERIC_CLASSES or keys.str.contains(r"\d[.,]\d").any()):
        examples = ", ".join(single_labels.unique()[:3])
        raise InputError(
            f"The labels are numbers with {len(counts):,} values, such as {examples}. To predict them as "
            "ratings, set dataset.rating=COLUMN instead of dataset.label. If they are classes, list them in "
            "dataset.classes."
        )
    if len(counts) > MAX_CLASSES:
        raise InputError(
            f"The labels have {len(counts):,} values, and the limit is {MAX_CLASSES} classes. "
            "Check dataset.label, or exclude the rare ones with dataset.ignore."
        )
    return [str(spellings.mode()[0]) for _, spellings in single_labels.groupby(keys)]


def parse_class_indices(labels: pd.Series[str], classes: Sequence[str]) -> pd.Series[int]:
    """Return the index in `classes` of all `labels`. Without `classes`, 1 is a joke, and 0 or -1 is not."""
    keys = labels.map(canonicalize_label)
    classes = classes or _find_humor_classes(set(keys))
    if not classes and {"0", "-1"} <= set(keys):
        raise InputError(
            f"{keys.index[keys == '-1'][0]} has the label -1, and {keys.index[keys == '0'][0]} has 0. "
            "Either could mean no label. Set dataset.ignore=[-1] or dataset.ignore=[0] to exclude its rows, "
            "or dataset.classes=[-1,0,1] for three classes."
        )
    indices_by_key = {canonicalize_label(name): index for index, name in enumerate(classes)}
    indices = keys.map(indices_by_key or {"-1": 0, "0": 0, "1": 1})
    for location, label in labels[indices.isna()].head(1).items():
        if ", " in label and label.strip() not in classes:
            raise InputError(
                f"{location} has several labels: {label:.60}. Keep one, or list those that mark a joke "
                "with dataset.any_of=[JOKE,PUN]."
            )
        expected = f"one of {list(classes)}" if classes else "1 or 0, 1 or -1, true or false, yes or no"
        frequent_labels = ", ".join(f"{name:.30}" for name in labels.value_counts().index[:6])
        raise InputError(
            f"{location} has the label '{label:.60}', which is not {expected}. The most frequent labels are: "
            f"{frequent_labels}. Fix the row, or set dataset.classes=[NOT_A_JOKE,JOKE] or dataset.ignore."
        )
    return indices.astype(int)


def _find_humor_classes(keys: Set[str]) -> list[str]:
    """Return the negative and the positive class, if `keys` are a pair such as `not joke` and `joke`."""
    for negative, positive in permutations(keys) if len(keys) == 2 else ():
        if re.fullmatch(HUMOR_PATTERN, positive) and re.fullmatch(NEGATION_PATTERN + positive, negative):
            return [negative, positive]
    return []


# Winners of pairs

FIRST, SECOND, TIE = 0, 1, -1
TIE_NAMES = dict.fromkeys(["0", "=", "tie", "tied", "draw", "equal", "same", "both", "neither"], TIE)
SIDES_BY_POSITION = {
    **dict.fromkeys(["a", "1", "first", "left"], FIRST),
    **dict.fromkeys(["b", "2", "second", "right"], SECOND),
}
SIDE_NOUNS = {
    "answer", "candidate", "caption", "choice", "edit", "headline", "item", "joke", "model", "option",
    "output", "reply", "response", "sentence", "side", "system", "text", "version",
}  # fmt: skip
"""Words that can precede a side, as in `Joke A`. Another word can reverse its meaning, as in `not A`."""
WINNER_HINT = "Set dataset.classes=[FIRST_WINS,SECOND_WINS] to the two values that name a side."


def parse_winners(
    cells: pd.Series[str], text_sides: pd.Series[float], columns: Sequence[str], classes: Sequence[str]
) -> pd.Series[int]:
    """Return FIRST, SECOND or TIE for the `cells` that say which text of a pair won.

    One notation must fit the whole column: `classes` if given, or else the texts, the names of `columns`,
    their suffixes, or positions. `text_sides` has the side whose text a cell repeats, and otherwise NaN.
    """
    column_words = [re.findall(r"[^\W\d_]+|\d+", column.casefold()) or [column] for column in columns]
    nouns = SIDE_NOUNS.union(*(words[:-1] for words in column_words))
    names = cells.map(_normalize_side_name)
    codes = names.str.replace(rf"^(?:{'|'.join(sorted(nouns))}) ?(?=(?:[a-z]|\d+)$)", "", regex=True)
    ties = names.map(TIE_NAMES).mask(is_missing(cells), TIE).astype(float)

    def map_sides(values: pd.Series[str], sides: Mapping[str, int]) -> pd.Series[float]:
        return values.map(sides).astype(float).fillna(ties)

    if classes:
        class_sides = _index_sides([canonicalize_label(name) for name in classes])
        keys = cells.map(canonicalize_label)
        sides = map_sides(keys.where(keys.isin(class_sides), codes), class_sides)
        return _require_sides(cells, sides, " or ".join(map(str, classes)))
    column_names = [name for name in map(_normalize_side_name, columns) if not name.isdecimal()]
    for sides in (text_sides.fillna(ties), map_sides(names, _index_sides(column_names))):
        if sides.notna().all():
            return sides.astype(int)

    suffixes = [words[-1] for words in column_words]
    by_suffix = map_sides(codes, _index_sides(suffixes)).fillna(text_sides)
    by_position = map_sides(codes, SIDES_BY_POSITION).fillna(text_sides)
    # `A` is the column `joke_a` in any position, but a suffix never redefines a number.
    has_side_suffixes = all(suffix in SIDES_BY_POSITION and suffix.isalpha() for suffix in suffixes)
    if by_suffix.notna().all() and not by_suffix.equals(by_position):
        if has_side_suffixes or by_position.isna().any():
            return by_suffix.astype(int)
        raise InputError(
            f"The winner '{cells[by_suffix != by_position].iloc[0]:.60}' could be a position in dataset.pair "
            f"or the end of a column name ({', '.join(columns)}). {WINNER_HINT}"
        )
    # The error names a cell that is invalid in the notation that fits more cells.
    sides = min(by_position, by_suffix, key=lambda sides: sides.isna().sum())
    winners = _require_sides(cells, sides, "A or B, 1 or 2, a column's name, one of the texts")
    if (names == "0").any() and not (winners == SECOND).any():
        raise InputError(f"The winners are 0 and 1, and either could name the first text. {WINNER_HINT}")
    return winners


def _normalize_side_name(name: str) -> str:
    return normalize_label(name.replace("_", " "))


def _index_sides(names: Sequence[str]) -> dict[str, int]:
    """Map two distinct names to FIRST and SECOND. Any other `names` identify no side."""
    return dict(zip(names, (FIRST, SECOND), strict=True)) if len(set(names)) == 2 else {}


def _require_sides(cells: pd.Series[str], sides: pd.Series[float], expected: str) -> pd.Series[int]:
    for location, cell in cells[sides.isna()].head(1).items():
        raise InputError(
            f"{location} has the winner '{cell:.60}', which is not {expected}, or a tie. {WINNER_HINT}"
        )
    return sides.astype(int)
