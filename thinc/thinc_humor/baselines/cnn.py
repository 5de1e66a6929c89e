"""The Reddit study's word-level convolutional network."""

import re
from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, override

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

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
from thinc_humor.runtime.parallel import track_progress
from thinc_humor.targets.base import Target

PADDING_ID, UNKNOWN_ID = 0, 1
CHANNEL_COUNTS = (512, 128)
DENSE_WIDTH = 1024
VALIDATION_STRIDE = 10
"""One in this many training texts is held out for early stopping."""
EARLY_STOPPING_EPOCHS = 2
"""Training stops after this many epochs without a lower validation loss."""
EMBEDDING_INIT_SCALE = 0.01
"""At torch's scale of 1, the random initialization would still dominate after a few hundred steps."""
EMBEDDING_LEARNING_RATE_FACTOR = 10
"""Embeddings get a higher learning rate, since each word occurs in few batches."""
BATCH_NORM_SAMPLE_SIZE = 512
INFERENCE_BATCH_SIZE = 256


@dataclass
class CNN(Benchmark):
    """A network with parallel convolutional branches over word embeddings, trained from scratch.

    Attributes
    ----------
    kernels : list of int
        The kernel size of each branch.
    strides : list of int
        The stride of each branch.
    tokens : int
        The input length. A longer text is truncated from the left.
    vocabulary : int
        The maximum number of distinct words.
    embedding : int
        The dimension of the word embeddings.
    dropout : float
        The dropout probability after each convolution.
    epochs : int
        The maximum number of epochs. Training can stop earlier.
    learning_rate : float
        The learning rate of AdamW.
    batch_size : int
        The number of texts per step, at least 2.
    """

    kernels: list[int]
    strides: list[int]
    tokens: int
    vocabulary: int
    embedding: int
    dropout: float
    epochs: int
    learning_rate: float
    batch_size: int

    key = "CNN"
    targets = (Target,)

    def __post_init__(self) -> None:
        sizes = [self.vocabulary, self.embedding, self.epochs, self.learning_rate, self.batch_size - 1]
        if len(self.kernels) != len(self.strides) or min(*sizes, *self.kernels or [0], *self.strides) <= 0:
            raise InputError("A CNN takes a stride for each kernel, sizes above 0, and batches of 2 or more.")
        if min(self.output_lengths) < 1:
            raise InputError(f"benchmark.tokens={self.tokens} is too few for these kernels and strides.")

    @property
    def output_lengths(self) -> list[int]:
        """The length of each branch's output, after its two convolutions."""
        branches = zip(self.kernels, self.strides, strict=True)
        return [((self.tokens - size) // stride + 1 - size) // stride + 1 for size, stride in branches]

    @override
    def fit_predict(self, train_rows: pd.DataFrame, rows: pd.DataFrame, seed: int, cache: Cache) -> Array:
        train_texts, texts = list(train_rows["text"]), list(rows["text"])
        labels = train_rows["label"].to_numpy()
        encoded_labels, loss_name = encode_labels(self.target, labels), get_loss_name(self.target)
        weights = (train_rows["weight"] / train_rows["weight"].mean()).to_numpy()
        key = compute_digest(
            "cnn", self.identity(), train_texts, loss_name, encoded_labels, weights, texts, seed
        )

        def compute_outputs() -> Arrays:
            classifier = ConvolutionalClassifier(self, train_texts, seed, encoded_labels.shape[1])
            checkpoint = Checkpoint(cache, key)
            classifier.fit(train_texts, encoded_labels, weights, checkpoint)
            outputs = classifier.predict(texts).double().numpy()
            checkpoint.remove()
            return {"outputs": outputs}

        return decode_outputs(self.target, cache.fetch(key, compute_outputs)["outputs"], labels)


class ConvolutionalClassifier(nn.Module):
    """The network that `config` describes, with the vocabulary of `texts` and `output_count` outputs."""

    def __init__(self, config: CNN, texts: Sequence[str], seed: int, output_count: int = 1) -> None:
        super().__init__()
        self.config = config
        self.hardware = config.hardware.resolve()
        self.rng = np.random.default_rng(seed)
        word_counts = Counter(token for text in texts for token in _tokenize_text(text))
        # Words that occur once map to UNKNOWN_ID, so that the embedding of unseen words is trained.
        words = [word for word, count in word_counts.most_common(config.vocabulary) if count > 1]
        self.word_ids = {word: word_id for word_id, word in enumerate(words, start=UNKNOWN_ID + 1)}
        torch.manual_seed(seed)
        self.embedding = nn.Embedding(len(words) + 2, config.embedding, PADDING_ID)
        self.embedding.weight.data *= EMBEDDING_INIT_SCALE
        self.branches = nn.ModuleList(map(self._build_branch, config.kernels, config.strides, strict=True))
        self.dense = nn.Sequential(
            nn.Linear(CHANNEL_COUNTS[-1] * sum(config.output_lengths), DENSE_WIDTH),
            nn.ReLU(),
            nn.Linear(DENSE_WIDTH, DENSE_WIDTH),
            nn.ReLU(),
            nn.Linear(DENSE_WIDTH, output_count),
        )
        self.to(self.hardware.device)

    def forward(self, token_ids: Tensor) -> Tensor:
        """Return logits of shape (text_count, output_count) for `token_ids` of shape (text_count, tokens)."""
        with self.hardware.autocast():
            embeddings = self.embedding(token_ids.to(self.hardware.device)).transpose(1, 2)
            logits: Tensor = self.dense(torch.cat([branch(embeddings) for branch in self.branches], dim=1))
        return logits.float()

    def fit(
        self, texts: Sequence[str], encoded_labels: Array, weights: Array, checkpoint: Checkpoint
    ) -> None:
        """Train on `texts`, resuming from `checkpoint`, and keep the epoch of least validation loss."""
        config = self.config
        token_ids = self._encode_texts(texts)
        order = self.rng.permutation(len(texts))
        validation_rows = order[::VALIDATION_STRIDE]
        train_rows = np.delete(order, np.s_[::VALIDATION_STRIDE])
        parameter_groups: list[dict[str, Any]] = [
            {
                "params": self.embedding.parameters(),
                "lr": EMBEDDING_LEARNING_RATE_FACTOR * config.learning_rate,
            },
            {"params": [*self.branches.parameters(), *self.dense.parameters()]},
        ]
        optimizer = torch.optim.AdamW(parameter_groups, config.learning_rate, fused=True)
        # Batches have nearly equal sizes, since batch normalization fails on a last batch of one text.
        steps_per_epoch = max(1, len(train_rows) // config.batch_size)
        epochs = [self.rng.permutation(train_rows) for _ in range(config.epochs)]
        batches = [batch for epoch in epochs for batch in np.array_split(epoch, steps_per_epoch)]

        def compute_loss(logits: Tensor, rows: Array) -> Tensor:
            return compute_weighted_loss(config.target, logits, encoded_labels[rows], weights[rows])

        loop_state: dict[str, Any] = {"validation_losses": [], "best_state": {}}
        steps = checkpoint.iterate_steps(len(batches), self, optimizer, loop_state=loop_state)
        for step in track_progress(steps, "Benchmark", len(batches)):
            compute_loss(self.train()(token_ids[batches[step]]), batches[step]).backward()
            optimizer.step()
            optimizer.zero_grad()
            if (step + 1) % steps_per_epoch:
                continue
            self._update_batch_norm(token_ids[train_rows[:BATCH_NORM_SAMPLE_SIZE]])
            validation_logits = self.predict([texts[index] for index in validation_rows])
            losses = loop_state["validation_losses"]
            losses.append(float(compute_loss(validation_logits, validation_rows)))
            if losses[-1] == min(losses):
                loop_state["best_state"] = deepcopy(self.state_dict())
            elif len(losses) - np.argmin(losses) > EARLY_STOPPING_EPOCHS:
                break
        self.load_state_dict(loop_state["best_state"])

    @torch.no_grad()
    def predict(self, texts: Sequence[str]) -> Tensor:
        """Return the logits of `texts`, of shape (text_count, output_count)."""
        batches = self._encode_texts(texts).split(INFERENCE_BATCH_SIZE)
        return torch.cat([self.eval()(token_ids) for token_ids in batches]).cpu()

    @torch.no_grad()
    def _update_batch_norm(self, token_ids: Tensor) -> None:
        """Recompute the statistics on `token_ids`. Running averages lag, and include dropout's variance."""
        self.eval()
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm1d):
                layer.train()
        self(token_ids)

    def _build_branch(self, kernel_size: int, stride: int) -> nn.Module:
        layers: list[nn.Module] = []
        for in_channels, out_channels in pairwise((self.config.embedding, *CHANNEL_COUNTS)):
            convolution = nn.Conv1d(in_channels, out_channels, kernel_size, stride)
            norm = nn.BatchNorm1d(out_channels, momentum=1)  # Keeps only the last batch's statistics.
            layers += [convolution, norm, nn.ReLU(), nn.Dropout(self.config.dropout)]
        return nn.Sequential(*layers, nn.Flatten())

    def _encode_texts(self, texts: Sequence[str]) -> Tensor:
        """Return word ids in reverse order, so that no truncation, padding or stride drops the punchline."""
        length = self.config.tokens
        reversed_tokens = (_tokenize_text(text)[::-1][:length] for text in texts)
        rows = [[self.word_ids.get(token, UNKNOWN_ID) for token in tokens] for tokens in reversed_tokens]
        return torch.tensor([row + [PADDING_ID] * (length - len(row)) for row in rows])


def _tokenize_text(text: str) -> list[str]:
    return re.findall(r"\w+(?:'\w+)*|[^\w\s]", text.lower().replace("\u2019", "'"))
