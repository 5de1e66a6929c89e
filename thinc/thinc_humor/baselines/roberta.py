"""The fine-tuned RoBERTa benchmark."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, override

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from thinc_humor.baselines.baseline import Benchmark
from thinc_humor.baselines.training import (
    Checkpoint,
    compute_weighted_loss,
    decode_outputs,
    encode_labels,
    get_loss_name,
)
from thinc_humor.runtime.arrays import Array, Arrays
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.runtime.hub import load_pretrained, load_tokenizer, resolve_revision
from thinc_humor.runtime.parallel import batch_by_length, track_progress
from thinc_humor.targets.base import Target, find_partners

MAX_TOKENS = 512
INFERENCE_TOKEN_BUDGET = 1024
BATCHES_PER_BUCKET = 50
"""Texts are sorted by length within this many batches, which limits padding yet varies batches by epoch."""


@dataclass
class Roberta(Benchmark):
    """A pretrained RoBERTa encoder with a classification head, fine-tuned on the texts.

    Attributes
    ----------
    model : str
        The encoder's name on the Hugging Face Hub, or a local directory.
    revision : str
        The model's commit or branch.
    epochs : int
        The number of passes over the training texts.
    learning_rate : float
        The peak learning rate of AdamW.
    batch_size : int
        The number of texts per step.
    weight_decay : float
        AdamW's weight decay. It does not apply to biases and normalization layers.
    warmup : float
        The fraction of steps over which the learning rate rises. It then falls linearly to zero.
    frozen_layers : int
        The number of lowest layers that are not trained. If it is above 0, the embeddings are frozen too.
    dropout : float
        The dropout probability before the output layer.
    dropout_samples : int
        The number of dropout masks over which each step's loss is averaged.
    """

    model: str
    revision: str
    epochs: int
    learning_rate: float
    batch_size: int
    weight_decay: float
    warmup: float
    frozen_layers: int
    dropout: float
    dropout_samples: int

    key = "Roberta"
    targets = (Target,)
    learns_ranks = True

    def __post_init__(self) -> None:
        for name in ("epochs", "learning_rate", "batch_size", "dropout_samples"):
            if getattr(self, name) <= 0:
                raise InputError(f"benchmark.{name} must be above 0, not {getattr(self, name)}.")

    @override
    def identity(self) -> dict[str, Any]:
        return super().identity() | {"revision": resolve_revision(self.model, self.revision)}

    @override
    def fit_predict(self, train_rows: pd.DataFrame, rows: pd.DataFrame, seed: int, cache: Cache) -> Array:
        target, labels, texts = self.target, train_rows["label"].to_numpy(), list(rows["text"])
        encoded_labels = encode_labels(target, labels)
        weights = (train_rows["weight"] / train_rows["weight"].mean()).to_numpy()
        training_set = list(train_rows["text"]), encoded_labels, weights, find_partners(target, train_rows)
        model_key = compute_digest("roberta", self.identity(), get_loss_name(target), training_set, seed)

        def compute_outputs(missing_texts: list[str]) -> Iterator[dict[int, Arrays]]:
            classifier = RobertaClassifier(self, seed, output_count=encoded_labels.shape[1])
            checkpoint = Checkpoint(cache, model_key)

            def train_parameters(missing_names: list[str]) -> Iterator[dict[int, Arrays]]:
                classifier.fit(*training_set, checkpoint)
                parameters = classifier.get_trainable_parameters()
                yield {index: {name: parameters[name]} for index, name in enumerate(missing_names)}
                checkpoint.remove()

            # Each tensor has a separate cache entry, since roberta-large exceeds the size limit of one.
            names = list(classifier.get_trainable_parameters())
            keys = [compute_digest(model_key, "weights", name) for name in names]
            for entry in cache.fetch_many(keys, names, train_parameters):
                classifier.load_parameters(entry)
            for batch in classifier.predict(missing_texts):
                yield {index: {"outputs": outputs} for index, outputs in batch.items()}

        entries = cache.fetch_many(
            [compute_digest(model_key, text) for text in texts], texts, compute_outputs
        )
        return decode_outputs(target, np.array([entry["outputs"] for entry in entries]), labels)


class RobertaClassifier(nn.Module):
    """The network that `config` describes, with `output_count` outputs and a head initialized from `seed`."""

    def __init__(self, config: Roberta, seed: int, output_count: int = 1) -> None:
        super().__init__()
        self.config = config
        self.hardware = config.hardware.resolve()
        # Truncating from the left keeps the punchline.
        self.tokenizer = load_tokenizer(config.model, config.revision, truncation_side="left")
        self.encoder = load_pretrained(
            "AutoModel", config.model, config.revision, dtype=torch.float32, add_pooling_layer=False
        )
        if config.frozen_layers:
            self.encoder.embeddings.requires_grad_(False)
            self.encoder.encoder.layer[: config.frozen_layers].requires_grad_(False)
        torch.manual_seed(seed)
        self.rng = np.random.default_rng(seed)
        hidden_size = self.encoder.config.hidden_size
        self.dense = nn.Sequential(nn.Linear(hidden_size, hidden_size), nn.Tanh())
        self.output = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(hidden_size, output_count))
        self.to(self.hardware.device)

    def forward(self, token_ids: list[Tensor]) -> Tensor:
        """Return logits of shape (dropout_samples, text_count, output_count), from one encoder pass."""
        padding_id = self.tokenizer.pad_token_id
        padded = pad_sequence(token_ids, batch_first=True, padding_value=padding_id).to(self.hardware.device)
        with self.hardware.autocast():
            states = self.encoder(padded, attention_mask=padded != padding_id).last_hidden_state[:, 0]
        logits: Tensor = self.output(self.dense(states.float()).expand(self.config.dropout_samples, -1, -1))
        return logits

    def fit(
        self,
        texts: Sequence[str],
        encoded_labels: Array,
        weights: Array,
        partners: Array | None,
        checkpoint: Checkpoint,
    ) -> None:
        """Fine-tune on `texts`, resuming from `checkpoint`. With `partners`, fit differences of logits."""
        from transformers import get_linear_schedule_with_warmup

        config = self.config
        token_ids = self._tokenize(texts)
        lengths = np.array([len(ids) for ids in token_ids])
        batches = [batch for _ in range(config.epochs) for batch in self._draw_epoch(lengths, partners)]
        parameters = [parameter for parameter in self.parameters() if parameter.requires_grad]
        parameter_groups = [
            {"params": [p for p in parameters if p.ndim > 1], "weight_decay": config.weight_decay},
            {"params": [p for p in parameters if p.ndim == 1], "weight_decay": 0.0},
        ]
        optimizer = torch.optim.AdamW(parameter_groups, config.learning_rate, fused=True)
        scheduler = get_linear_schedule_with_warmup(
            optimizer, int(config.warmup * len(batches)), len(batches)
        )
        self.train()
        steps = checkpoint.iterate_steps(len(batches), self, optimizer, scheduler)
        for step in track_progress(steps, "Benchmark", len(batches), smoothing=0.02):
            batch = batches[step]
            logits = self([token_ids[index] for index in batch])
            if partners is not None:
                logits = logits - logits.roll(len(batch) // 2, dims=1)
            compute_weighted_loss(config.target, logits, encoded_labels[batch], weights[batch]).backward()
            nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()

    def predict(self, texts: Sequence[str]) -> Iterator[dict[int, Array]]:
        """Yield batches of logits, keyed by the index in `texts`."""
        token_ids = self._tokenize(texts)
        batches = list(batch_by_length([len(ids) for ids in token_ids], INFERENCE_TOKEN_BUDGET))
        self.eval()
        for batch in track_progress(batches, "Scoring"):
            with torch.inference_mode():
                logits = self([token_ids[index] for index in batch])[0]
            yield dict(zip(batch, logits.cpu().double().numpy(), strict=True))

    def get_trainable_parameters(self) -> Arrays:
        """Return the parameters that are not frozen, by name."""
        return {name: p.detach().cpu().numpy() for name, p in self.named_parameters() if p.requires_grad}

    def load_parameters(self, parameters: Arrays) -> None:
        """Overwrite the named `parameters`, and keep all others."""
        self.load_state_dict({name: torch.tensor(array) for name, array in parameters.items()}, strict=False)

    def _tokenize(self, texts: Sequence[str]) -> list[Tensor]:
        encoded = self.tokenizer(
            list(texts), truncation=True, max_length=MAX_TOKENS, split_special_tokens=True
        )
        return [torch.tensor(ids) for ids in encoded["input_ids"]]

    def _draw_epoch(self, lengths: Array, partners: Array | None) -> list[Array]:
        """Return one epoch's batches. With `partners`, each batch's second half is paired with its first."""
        if partners is None:
            return self._draw_batches(lengths, self.config.batch_size)
        first_rows = np.flatnonzero(partners > np.arange(len(partners)))
        halves = self._draw_batches(lengths[first_rows], max(self.config.batch_size // 2, 1))
        return [np.concatenate([first_rows[half], partners[first_rows[half]]]) for half in halves]

    def _draw_batches(self, lengths: Array, batch_size: int) -> list[Array]:
        shuffled = self.rng.permutation(len(lengths))
        buckets = np.arange(len(lengths)) // (batch_size * BATCHES_PER_BUCKET)
        order = shuffled[np.lexsort((lengths[shuffled], buckets))]
        starts = self.rng.permutation(range(0, len(order), batch_size))
        return [order[start : start + batch_size] for start in starts]
