"""Errors that the user can fix, argument validation, and error output without secrets."""

import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from thinc_humor.runtime.formats import map_strings

MAX_SEED = 2**31 - 1
SECRET_PATTERN = re.compile(
    r"(?P<user>://[^\s:/]*:)(?!\d+(?:\s|$)|\$\{)(?P<password>.+)(?=@)"
    r"""|(?P<key>(?:[?&;]|%3B)\w*(?:password|pwd|token|secret)(?:=|%3D))(?!\$\{)(?P<value>[^&'"\s]+)""",
    re.IGNORECASE,
)
"""Matches a password or token in a URL. It must reach no file, log or terminal."""


class InputError(ValueError):
    """A setting, file or text is invalid. The message names the cause and the fix."""


class ResourceUnavailableError(InputError):
    """A disk or server has failed. The settings are valid, and a retry may succeed."""


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    """Exit with a one-line message, and no traceback, if the block raises `InputError` or `OSError`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (InputError, OSError) as error:
        message = str(error)
        if isinstance(error, shutil.Error) and isinstance(error.args[0], list):  # One entry per file.
            _, destination, cause = error.args[0][0]
            message = f"Cannot write {destination}: {cause.partition(':')[0]}"
        sys.exit(f"Error: {redact_secrets(message)}")


def redact_secrets(value: Any) -> Any:
    """Replace passwords and tokens by `***` in `value`, a string or nested dicts and lists of strings."""
    return map_strings(lambda text: SECRET_PATTERN.sub(r"\g<user>\g<key>***", text), value)


def iterate_causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield `error` and then its chained exceptions, from the outermost to the root cause."""
    while error:
        yield error
        error = error.__cause__ or error.__context__


def raise_text_error(text: str, problem: str | None) -> None:
    """Raise an `InputError` that quotes `text`, unless `problem`, a phrase such as "is empty", is None."""
    if problem:
        raise InputError(f"The text that starts {text[:40]!r} {problem}. Fix or remove the text.")


def check_exists(path: Path) -> None:
    """Raise `InputError` if `path` does not exist."""
    if not path.exists():
        raise InputError(f"No file {path.absolute()}.")


def check_seed(seed: int) -> None:
    """Raise `InputError` unless `seed` is a non-negative 32-bit integer."""
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"seed must lie between 0 and {MAX_SEED}, not {seed}.")


def check_minimum(name: str, value: float, minimum: float) -> None:
    """Raise `InputError` if `value`, of the setting `name`, is below `minimum`."""
    if value < minimum:
        raise InputError(f"{name} must be at least {minimum}, not {value}.")


def check_choice(kind: str, name: str, choices: Iterable[str]) -> None:
    """Raise an `InputError` that lists the `choices` of `kind`, unless `name` is one of them."""
    choices = sorted(choices)
    if name not in choices:
        hint = "".join(f" Did you mean '{match}'?" for match in get_close_matches(name, choices, n=1))
        raise InputError(f"Unknown {kind} '{name}'.{hint} Choose from: {', '.join(choices) or 'nothing'}.")
