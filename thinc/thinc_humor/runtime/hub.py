"""Loading and verification of Hugging Face models. A local copy is used without a network request."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from pickle import UnpicklingError
from textwrap import shorten
from typing import Any

from safetensors import SafetensorError

from thinc_humor.runtime.arrays import pack_text, unpack_text
from thinc_humor.runtime.cache import fetch_from_default_cache
from thinc_humor.runtime.errors import InputError, iterate_causes
from thinc_humor.runtime.hashing import compute_digest, compute_file_digest

TOKENIZER_FILES = ["config.json", "tokenizer*", "*tokens*.json", "vocab*", "merges.txt", "*.model"]
SHA256 = re.compile("[0-9a-f]{64}")
MIN_CACHED_SIZE = 10_000_000
"""Files of at least this many bytes have their digest cached."""


def load_pretrained(auto_class: str, model: str, revision: str, **options: Any) -> Any:
    """Load `model` at `revision` with the transformers class named `auto_class`, and verify its files."""
    import transformers

    # transformers would list the checkpoint's deliberately unused layers on every load.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    loader = getattr(transformers, auto_class)
    load = partial(loader.from_pretrained, model, revision=revision, trust_remote_code=False, **options)
    with _translate_load_errors(model):
        loaded = _load_local_first(load)
        if not Path(model).is_dir():
            verify_snapshot(_get_snapshot(model, revision, ["config.json"], local_files_only=True))
    return loaded


def load_tokenizer(model: str, revision: str, **options: Any) -> Any:
    """Load the tokenizer of `model` from all its files. From a subset, transformers builds a wrong one."""

    def load_snapshot(local_files_only: bool) -> Any:
        directory = _get_snapshot(model, revision, TOKENIZER_FILES, local_files_only)
        tokenizer = load_pretrained("AutoTokenizer", str(directory), revision, **options)
        if len(tokenizer) <= len(tokenizer.added_tokens_decoder):
            raise FileNotFoundError("it has no local tokenizer. If the Hub has one, check the network.")
        return tokenizer

    with _translate_load_errors(model):
        return _load_local_first(load_snapshot)


def load_fast_tokenizer(model: str, revision: str, **options: Any) -> Any:
    """Load the tokenizer of `model`, and raise `InputError` unless it returns character offsets."""
    tokenizer = load_tokenizer(model, revision, **options)
    if not tokenizer.is_fast:
        raise InputError(f"The tokenizer of {model} does not return character offsets. Use a fast tokenizer.")
    return tokenizer


def get_start_token(tokenizer: Any, model: str) -> int:
    """Return the id of the BOS token of `tokenizer`, or else its EOS token, to prepend to each text."""
    for token in (tokenizer.bos_token_id, tokenizer.eos_token_id):
        if token is not None:
            return int(token)
    raise InputError(f"{model} has no BOS or EOS token, so it cannot be used as a causal language model.")


def load_causal_model(model: str, revision: str, dtype: object) -> Any:
    """Load `model` as a causal language model, and raise `InputError` if weights are missing or unused."""
    from torch.nn import Linear

    loaded, info = load_pretrained(
        "AutoModelForCausalLM", model, revision, dtype=dtype, output_loading_info=True
    )
    if info["missing_keys"] or any("MaskedLM" in name for name in loaded.config.architectures or ()):
        raise InputError(f"{model} is not a causal language model.")
    # transformers drops these silently, as it does the scales of a quantization method that it does not know.
    linear_layers = {name for name, module in loaded.named_modules() if isinstance(module, Linear)}
    if unused := sorted(key for key in info["unexpected_keys"] if key.rpartition(".")[0] in linear_layers):
        raise InputError(
            f"transformers cannot apply the tensor {unused[0]} of {model}, so its states would be wrong. "
            "If the checkpoint is quantized, use the unquantized model."
        )
    return loaded


@contextmanager
def open_model_directory(model: str, revision: str, files: list[str]) -> Iterator[Path]:
    """Yield the local directory of `model`, with the files that match the glob patterns `files`."""

    def find_directory(local_files_only: bool) -> Path:
        directory = _get_snapshot(model, revision, files, local_files_only)
        if missing := [pattern for pattern in files if not any(directory.glob(pattern))]:
            raise FileNotFoundError(f"it has no local {missing[0]}. If the Hub has one, check the network.")
        return directory

    with _translate_load_errors(model):
        directory = _load_local_first(find_directory)
        verify_snapshot(directory)
        yield directory


def resolve_revision(model: str, revision: str) -> str:
    """Resolve `revision` to a commit, or a directory to its digest, so that cache keys follow the weights.

    A `revision` that is a digest comes from `pin_model`, and is verified against the directory.
    """
    verify_local_model(model, revision)
    if Path(model).is_dir():
        return compute_directory_digest(Path(model))
    if re.fullmatch("[0-9a-f]{40}", revision):
        return revision
    with open_model_directory(model, revision, ["config.json"]) as directory:
        return directory.name


def pin_model(model: str, revision: str) -> dict[str, Any]:
    """Return the commit of `model`, or its absolute path and digest, for a saved detector to verify."""
    resolved_revision = resolve_revision(model, revision)
    if (directory := Path(model).resolve()).is_dir():
        return {"model": str(directory), "revision": compute_directory_digest(directory, skip_metadata=True)}
    return {"model": model, "revision": resolved_revision}


def verify_local_model(model: str, revision: str) -> None:
    """If `revision` is the digest of a directory, raise an InputError unless `model` still has it."""
    if SHA256.fullmatch(revision):
        verify_directory(Path(model), revision)


def _get_snapshot(model: str, revision: str, files: list[str], local_files_only: bool) -> Path:
    from huggingface_hub import snapshot_download

    if Path(model).is_dir():
        return Path(model)
    return Path(
        snapshot_download(model, revision=revision, allow_patterns=files, local_files_only=local_files_only)
    )


def _load_local_first(load: Callable[..., Any]) -> Any:
    with suppress(OSError, ValueError):
        return load(local_files_only=True)
    return load(local_files_only=False)


@contextmanager
def _translate_load_errors(model: str) -> Iterator[None]:
    logging.getLogger("huggingface_hub.utils._http").setLevel(logging.ERROR)  # It reports each retry.
    try:
        yield
    except InputError:
        raise
    except (ImportError, OSError, ValueError, SafetensorError, UnpicklingError) as error:
        raise InputError(f"Cannot load the model {model}: {_describe_load_error(error)}") from error


def _describe_load_error(error: BaseException) -> str:
    from huggingface_hub import errors

    reasons = {
        errors.GatedRepoError: "it is gated. Accept its terms on the Hub, and run `hf auth login`.",
        errors.RepositoryNotFoundError: "it does not exist, or is private and needs `hf auth login`.",
        errors.RevisionNotFoundError: "it has no such revision.",
        errors.LocalEntryNotFoundError: "it is not on this machine, and the Hub cannot be reached.",
    }
    for error_type, reason in reasons.items():
        if any(isinstance(cause, error_type) for cause in iterate_causes(error)):
            return reason
    return shorten(str(error), 200)


def compute_directory_digest(directory: Path, skip_metadata: bool = False) -> str:
    """Hash the top-level files of `directory`. `skip_metadata` excludes hidden and Markdown files."""
    paths = [path for path in directory.iterdir() if path.is_file()]
    if skip_metadata:
        paths = [path for path in paths if not path.name.startswith(".") and path.suffix != ".md"]
    return compute_digest({path.name: _get_file_digest(path) for path in paths})


def verify_directory(directory: Path, expected_digest: str) -> None:
    """Raise an InputError unless `directory` holds the model whose digest a detector has saved."""
    if not directory.is_dir():
        raise InputError(f"The model directory {directory} is missing. Restore it at that path.")
    # Earlier releases saved the digest of all files.
    if all(compute_directory_digest(directory, skip) != expected_digest for skip in (True, False)):
        raise InputError(
            f"The model in {directory} has changed: its files do not match the saved revision "
            f"{expected_digest[:12]}. Restore the original files, or train the detector again."
        )


def verify_snapshot(directory: Path) -> None:
    """Verify the weights of a Hub snapshot, which are links to files named by their SHA-256."""
    for path in filter(Path.is_symlink, directory.iterdir()):
        expected_digest = path.readlink().name
        if SHA256.fullmatch(expected_digest) and path.exists() and _get_file_digest(path) != expected_digest:
            raise InputError(
                f"The downloaded model file {path.resolve()} is damaged: its SHA-256 differs from its name. "
                "Delete it to download it again."
            )


def _get_file_digest(path: Path) -> str:
    """Hash a large file once per modification, since gigabytes of weights take seconds."""
    status = path.stat()
    if status.st_size < MIN_CACHED_SIZE:
        return compute_file_digest(path)
    return _get_cached_digest(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _get_cached_digest(path: Path, *signature: int) -> str:
    key = compute_digest("file digest", str(path), signature)
    entry = fetch_from_default_cache(key, lambda: {"sha256": pack_text(compute_file_digest(path))})
    return unpack_text(entry["sha256"])
