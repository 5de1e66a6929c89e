"""Command-line overrides: escaping into Hydra's grammar, formatting, merging and validation."""

import json
import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import (
    ChoiceSweep,
    IntervalSweep,
    Override,
    Quote,
    QuotedString,
    RangeSweep,
)
from hydra.errors import HydraException

from thinc_humor.harness.config import escape_interpolations
from thinc_humor.runtime.errors import SECRET_PATTERN, InputError
from thinc_humor.runtime.hashing import compute_digest

PATH_SUFFIXES = (".path", ".train", ".dev", ".test", ".folder", ".dir", ".heads", ".model")
"""The endings of the keys whose values can be paths."""
RANGE_FIELDS = {"low", "high", "log", "step"}
"""The keys of a range in `sweep.space`."""
UNQUOTED_STRING = re.compile(r"(?!(true|false|null|nan|inf)\Z)[a-z_][\w/.-]*", re.IGNORECASE | re.ASCII)
"""The strings that `format_value` leaves unquoted. It must not change: stored studies hold the output."""


def get_override_key(override: str) -> str:
    """Return the key of `override`, with any `@package` and without the prefix `+` or `~`."""
    return override.partition("=")[0].lstrip("+~")


def is_within(key: str, parent_key: str) -> bool:
    """Return whether the dotted `key` equals `parent_key` or is nested in it."""
    return f"{key}.".startswith(f"{parent_key}.")


def format_value(value: Any) -> str:
    """Format `value`, a JSON-compatible object, in Hydra's override grammar."""
    if isinstance(value, list):
        return f"[{','.join(map(format_value, value))}]"
    if isinstance(value, Mapping):
        return f"{{{','.join(f'{key}:{format_value(item)}' for key, item in value.items())}}}"
    if isinstance(value, str):
        return value if UNQUOTED_STRING.fullmatch(value) else _quote_string(value)
    return json.dumps(value)


def format_overrides(values: Mapping[str, Any]) -> list[str]:
    """Return one override per key of `values`, whose values are numbers or the output of `format_value`."""
    return [escape_override(f"{key}={value}", is_multirun=False) for key, value in values.items()]


def merge_overrides(overrides: Sequence[str], additional_overrides: Sequence[str]) -> list[str]:
    """Append `additional_overrides` to `overrides`, and remove earlier assignments to the same keys."""
    replaced_keys = set(map(get_override_key, additional_overrides))
    remaining_overrides = [
        override
        for override in overrides
        if override.startswith("~") or get_override_key(override) not in replaced_keys
    ]
    return [*remaining_overrides, *additional_overrides]


def reject_unused_overrides(
    overrides: Iterable[str], condition: str, keys: Collection[str], allowed: Collection[str] = ()
) -> None:
    """Raise `InputError` if one of `overrides` sets a key that has no effect.

    Only the command line is checked: a YAML file serves many commands, so it may set such keys.

    Parameters
    ----------
    overrides : iterable of str
        The command's overrides. Deletions are ignored.
    condition : str
        Completes the message "KEY has no effect", such as "without checks=true".
    keys : collection of str
        The dotted keys that have no effect, including the keys nested in them.
    allowed : collection of str
        Exceptions, as keys or as whole overrides such as `benchmark=none`.
    """
    for override in overrides:
        key = get_override_key(override)
        if override.startswith("~") or key in allowed or override.lstrip("+") in allowed:
            continue
        if any(is_within(key, unused_key) for unused_key in keys):
            raise InputError(f"{key} has no effect {condition}. Remove it.")


def translate_arguments(arguments: Iterable[str], is_multirun: bool) -> list[str]:
    """Convert `arguments`, the `KEY=VALUE` pairs that a user has typed, to valid Hydra overrides."""
    return [
        escape_override(override, is_multirun)
        for argument in arguments
        for override in _expand_space_override(argument, is_multirun)
    ]


def escape_override(override: str, is_multirun: bool) -> str:
    """Quote the parts of `override` that Hydra's grammar would reject or misread, and extract any secret.

    Raises `InputError` if the value is a sweep, such as `0,1`, and `is_multirun` is false.
    """
    key, separator, value = override.partition("=")
    if not separator or key.startswith("~"):
        return override
    parsed = _parse_override("key", value)
    parsed_value = parsed.value() if parsed else None
    text = parsed_value if isinstance(parsed_value, str) else value

    dataset_key, _, column = key.lstrip("+").partition(".where.")
    if column and not (column.isascii() and column.isidentifier()):
        return f"++{dataset_key}.where={{{_encode_column_name(column)}:{_quote_string(text)}}}"
    if SECRET_PATTERN.search(value):
        if isinstance(parsed_value, list | dict):
            return _move_secrets_to_environment(override, key)
        return f"{key}={_quote_string(_move_secrets_to_environment(text, key))}"
    is_misread = parsed_value != value or "${" in value
    if key.endswith(PATH_SUFFIXES) and value and is_misread and Path(value).expanduser().exists():
        return f"{key}={_quote_string(escape_interpolations(value))}"
    is_unexpected_sweep = parsed is not None and parsed.is_sweep_override() and not is_multirun
    if parsed is None or (is_unexpected_sweep and ", " in value):
        return f"{key}={_quote_string(value)}"
    if is_unexpected_sweep:
        quoted_override = shlex.quote(f'{key}="{value}"')
        raise InputError(
            f"{override} has several values. Add -m to run each, or write {quoted_override} for one value."
        )
    return override


def _parse_override(key: str, value: str) -> Override | None:
    """Parse `KEY=VALUE` with Hydra's parser. Return None for a syntax error."""
    try:
        return OverridesParser.create().parse_override(f"{key}={value}")
    except HydraException:
        return None


def _quote_string(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _encode_column_name(column: str) -> str:
    """Percent-encode `column` so that it is a valid dictionary key. The dataset loader decodes it."""
    return re.sub(r"^\d|[^\w%]", lambda match: f"%{ord(match[0]):02X}", quote(column))


def _move_secrets_to_environment(text: str, key: str) -> str:
    """Replace each secret in `text` by a reference to an environment variable, which jobs inherit."""

    def export_secret(match: re.Match[str]) -> str:
        # The name depends only on the position, so that it reveals nothing about the secret.
        variable = f"THINC_HUMOR_SECRET_{compute_digest(key, match.start())[:8].upper()}"
        os.environ[variable] = match["password"] or match["value"]
        return f"{match['user'] or match['key']}${{oc.env:{variable}}}"

    return SECRET_PATTERN.sub(export_secret, text)


def _expand_space_override(argument: str, is_multirun: bool) -> list[str]:
    """Return the overrides that let `argument` add or replace a dimension of `sweep.space`.

    Hydra merges an override into the existing value, which fails between a list and a range, and for a
    new key. An argument outside `sweep.space` is returned unchanged.
    """
    key, separator, value = argument.lstrip("+").partition("=")
    if not (separator and is_within(key, "sweep.space") and _is_valid_key(key)):
        return [argument]
    parent_key, _, field_name = key.rpartition(".")
    if field_name in RANGE_FIELDS:
        # If the parent is a list, the empty merge fails with its key, where OmegaConf would fail without it.
        # In a multirun, it would displace an earlier override of the parent.
        return [*([] if is_multirun else [f"+{parent_key}={{}}"]), f"++{key}={value}"]
    override = _parse_dimension(key, value)
    if override.is_sweep_override() and not (is_multirun and _has_one_space_per_job(override)):
        value = _format_dimension(override)
        override = _parse_dimension(key, value)
    spaces = override.sweep_iterator() if override.is_sweep_override() else [override.value()]
    replaced_keys = dict.fromkeys(name for space in spaces for name in _find_replaced_keys(key, space))
    # The prefixes must differ: a multirun keeps only the last override for each prefix and key.
    return [*(f"++{name}=null" for name in replaced_keys), f"+{key}={value}"]


def _is_valid_key(key: str) -> bool:
    override = _parse_override(key, "null")
    return override is not None and override.key_or_group == key


def _parse_dimension(key: str, value: str) -> Override:
    override = _parse_override(key, value)
    if override is None:
        raise _make_dimension_error(f"{key}={value}")
    return override


def _make_dimension_error(argument: str) -> InputError:
    return InputError(
        f"Cannot parse {argument}. Write a list such as [0,2] or a range such as {{low:8,high:64}}, "
        "and quote the argument for the shell."
    )


def _has_one_space_per_job(override: Override) -> bool:
    """Return whether `override` lists whole dimensions or spaces, as `[0,2],[4,8]` does."""
    sweep = override.value()
    return isinstance(sweep, ChoiceSweep) and all(isinstance(choice, list | dict) for choice in sweep.list)


def _format_dimension(override: Override) -> str:
    """Convert Hydra's sweep syntax (`0,2`, `choice`, `range` or `interval`) to a list or a range."""
    sweep = override.value()
    if isinstance(sweep, IntervalSweep):
        scale = {"log": True} if "log" in sweep.tags else {}
        return format_value({"low": sweep.start, "high": sweep.end, **scale})
    if not isinstance(sweep, ChoiceSweep | RangeSweep) or "log" in sweep.tags:
        raise _make_dimension_error(str(override.input_line))
    if isinstance(sweep, RangeSweep) and isinstance(values := sweep.range(), range) and values:
        low, high = sorted([values[0], values[-1]])
        return format_value({"low": low, "high": high, "step": abs(values.step)})
    return f"[{','.join(override.sweep_string_iterator())}]"


def _find_replaced_keys(key: str, value: Any) -> Iterator[str]:
    """Yield the keys that `value` defines completely. A partial range, such as `{high:3}`, is merged."""
    if not isinstance(value, dict) or not value or {"low", "high"} <= value.keys():
        yield key
    elif RANGE_FIELDS.isdisjoint(value):
        for name, child in value.items():
            if _is_valid_key(f"{key}.{name}"):
                yield from _find_replaced_keys(f"{key}.{name}", child)
