"""Training support for the neural benchmarks: label encoding, the loss, and checkpoints."""

import logging
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from thinc_humor.runtime.arrays import Array
from thinc_humor.runtime.cache import Cache
from thinc_humor.targets.base import Target

CHECKPOINT_INTERVAL_SECONDS = 45
CHECKPOINT_VERSION = 2

log = logging.getLogger(__name__)


def get_loss_name(target: Target) -> str:
    """Return the name of the function in `torch.nn.functional` that a network minimizes for `target`."""
    if target.is_regression:
        return "mse_loss"
    return "cross_entropy" if target.is_multiclass else "binary_cross_entropy_with_logits"


def encode_labels(target: Target, labels: Array) -> Array:
    """Convert `labels` to one column per network output: standardized ratings, one-hot classes, or as is."""
    if target.is_regression:
        return np.asarray((labels[:, None] - labels.mean()) / labels.std())
    if target.is_multiclass:
        return np.asarray(np.eye(len(target.class_names))[labels])
    return labels[:, None].astype(float)


def decode_outputs(target: Target, outputs: Array, train_labels: Array) -> Array:
    """Convert the `outputs` of a network that was fitted to `train_labels` to predictions for `target`."""
    if target.is_regression:
        return np.asarray(train_labels.mean() + train_labels.std() * outputs[:, 0])
    if target.is_multiclass:
        return torch.tensor(outputs).softmax(dim=1).numpy()
    return target.apply_link(outputs[:, 0])


def compute_weighted_loss(target: Target, outputs: Tensor, encoded_labels: Array, weights: Array) -> Tensor:
    """Return the weighted mean loss of `outputs`, whose shape is (..., text_count, output_count).

    `weights` must have a mean of 1 over the training set, not over the batch.
    """
    loss_function = getattr(nn.functional, get_loss_name(target))
    expected = outputs.new_tensor(encoded_labels).expand_as(outputs)
    losses: Tensor = loss_function(
        outputs.flatten(end_dim=-2), expected.flatten(end_dim=-2), reduction="none"
    )
    return (losses.view(-1, len(weights)) * outputs.new_tensor(weights)).mean()


class Checkpoint:
    """The saved state of a training loop, from which an interrupted run resumes.

    It is a file outside the cache's entries, since it is large, short-lived and often rewritten.

    Parameters
    ----------
    cache : Cache
        The cache in whose checkpoint directory the file lies.
    key : str
        A digest of the model's settings and training data.
    """

    def __init__(self, cache: Cache, key: str) -> None:
        self.cache = cache
        self.path = cache.checkpoint_directory / f"{key}.pt"

    def iterate_steps(
        self, step_count: int, model: nn.Module, *components: Any, loop_state: dict[str, Any] | None = None
    ) -> Iterator[int]:
        """Restore any saved state, then yield the remaining steps and periodically save between them.

        Parameters
        ----------
        step_count : int
            The total number of steps.
        model : torch.nn.Module
            The network. Its frozen parameters are not saved.
        *components
            Further objects with `state_dict` and `load_state_dict`, such as the optimizer and its scheduler.
        loop_state : dict, optional
            Other values of the training loop. It is updated in place.
        """
        loop_state = {} if loop_state is None else loop_state
        frozen_names = {name for name, parameter in model.named_parameters() if not parameter.requires_grad}
        device = next(model.parameters()).device
        device_module = torch if device.type == "cpu" else torch.get_device_module(device)
        first_step = 0
        if (saved := self._load()).get("version") == CHECKPOINT_VERSION:
            model.load_state_dict(saved["model"], strict=False)
            for component, component_state in zip(components, saved["components"], strict=True):
                component.load_state_dict(component_state)
            loop_state |= saved["loop_state"]
            if saved["device"] == device.type:
                device_module.set_rng_state(saved["rng_state"])
            first_step = saved["step"]
            log.info("The training resumes at step %d of %d.", first_step, step_count)
        last_save_time = time.monotonic()
        for step in range(first_step, step_count):
            yield step
            if time.monotonic() - last_save_time >= CHECKPOINT_INTERVAL_SECONDS:
                last_save_time = time.monotonic()
                state = {
                    "version": CHECKPOINT_VERSION,
                    "step": step + 1,
                    "model": {
                        name: value for name, value in model.state_dict().items() if name not in frozen_names
                    },
                    "components": [component.state_dict() for component in components],
                    "loop_state": loop_state,
                    "device": device.type,
                    "rng_state": device_module.get_rng_state(),
                }
                self._save(state)

    def remove(self) -> None:
        """Delete the checkpoint, and any partial file that a killed process left."""
        self.path.unlink(missing_ok=True)
        self.path.with_suffix(".part").unlink(missing_ok=True)

    def _save(self, state: dict[str, Any]) -> None:
        partial_path = self.path.with_suffix(".part")
        with self.cache.guard_write():
            partial_path.parent.mkdir(exist_ok=True)
            try:
                _write_state(state, partial_path)
                partial_path.replace(self.path)
            finally:
                partial_path.unlink(missing_ok=True)

    def _load(self) -> Any:
        """Return the saved state, or {} if the file is missing or corrupt. torch does not verify its CRCs."""
        with suppress(Exception), zipfile.ZipFile(self.path) as archive:
            if archive.testzip() is None:
                return torch.load(self.path, "cpu", weights_only=True)
        return {}


def _write_state(state: dict[str, Any], path: Path) -> None:
    with path.open("wb") as file:
        try:
            torch.save(state, file)
        except (
            RuntimeError
        ) as error:  # torch's error about the truncated file hides the OSError of a full disk.
            raise error.__context__ or error from None
