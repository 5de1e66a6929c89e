"""A frozen causal language model: tokenization, batching, hidden states and next-token predictions."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import batched, groupby
from typing import Any, Protocol, override

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from tokenizers import Regex, Tokenizer, normalizers, processors
from torch import Tensor
from torch.nn.functional import rms_norm

from thinc_humor.runtime.arrays import Array
from thinc_humor.runtime.errors import InputError, raise_text_error
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.runtime.hub import (
    get_start_token,
    load_causal_model,
    load_fast_tokenizer,
    open_model_directory,
    resolve_revision,
)
from thinc_humor.runtime.parallel import run_in_threads, track_progress
from thinc_humor.tools.backends import llama
from thinc_humor.tools.backends.layers import BITS_PER_NAT, IdentityOutputLayer, OutputLayer, PrefixTree
from thinc_humor.tools.tool import get_length_error

TOKEN_BUDGETS = {"cpu": 512, "cuda": 4096, "mps": 2048}
"""The default maximum of tokens in a batch. On a CPU, a larger batch does not fit in a core's cache."""
WIDTH_MULTIPLE = 4
"""A text is padded to a multiple of this, and batched only with texts of the same width.

Attention then sums in the same order in any batch. In int8, a rounding difference would grow with each layer.
"""
MAX_LOGIT_DIFFERENCE = 100
"""The largest difference of two logits, in bits. A sum of larger odds could overflow."""


class Backend(Protocol):
    """An implementation of a causal language model's forward pass.

    Attributes
    ----------
    tokenizer : Tokenizer
        The model's tokenizer, without padding or truncation.
    start_token : int
        The id of the token that precedes every text.
    max_positions : int
        The maximum sequence length, including the start token.
    layer_count : int
    embeddings : Tensor of shape (vocabulary_size, embedding_size)
    output_layer : OutputLayer
        Maps the contexts of `compute_states_and_contexts` to logits.
    """

    tokenizer: Tokenizer
    start_token: int
    max_positions: int
    layer_count: int
    embeddings: Tensor
    output_layer: OutputLayer

    def compute_states(self, tree: PrefixTree, layers: Sequence[int]) -> list[Tensor]:
        """Return the states of the nodes of `tree` after each of `layers`. Layer 0 is the embeddings."""

    def compute_states_and_contexts(
        self, tree: PrefixTree, layers: Sequence[int]
    ) -> tuple[list[Tensor], Tensor]:
        """Return `compute_states(tree, layers)`, and the context from which each node predicts a token."""


class TransformersBackend(Backend):
    """Runs any causal language `model` at `revision` through transformers, on the resolved `hardware`.

    Its contexts are the model's logits, since a model can scale, cap or shift them. It does not quantize,
    so at the precision int8 it runs in fp32.
    """

    def __init__(self, model: str, revision: str, hardware: Hardware) -> None:
        tokenizer = load_fast_tokenizer(model, revision)
        self.tokenizer = tokenizer.backend_tokenizer
        llama.disable_padding_and_truncation(self.tokenizer)
        self.start_token = get_start_token(tokenizer, model)
        self.model = load_causal_model(model, revision, hardware.dtype).to(hardware.device)
        self.layer_count = self.model.config.get_text_config().num_hidden_layers
        self.max_positions = getattr(self.model.config, "max_position_embeddings", sys.maxsize)
        self.embeddings = self.model.get_input_embeddings().weight.detach()
        self.output_layer = IdentityOutputLayer()

    @override
    def compute_states(self, tree: PrefixTree, layers: Sequence[int]) -> list[Tensor]:
        return self._run_module(self.model.base_model, tree, layers)[0]

    @override
    def compute_states_and_contexts(
        self, tree: PrefixTree, layers: Sequence[int]
    ) -> tuple[list[Tensor], Tensor]:
        states, output = self._run_module(self.model, tree, layers)
        return states, tree.gather_nodes(output.logits)

    @staticmethod
    def _run_module(module: Any, tree: PrefixTree, layers: Sequence[int]) -> tuple[list[Tensor], Any]:
        output = module(tree.tokens[tree.paths], output_hidden_states=True, use_cache=False)
        return [tree.gather_nodes(output.hidden_states[layer]).float() for layer in layers], output


@dataclass
class Batch:
    """The result of one forward pass. A prefix that several texts share has one row.

    Attributes
    ----------
    states : Tensor of shape (text_count, padded_length, state_size)
        At each token, the concatenated, RMS-normalized states of the backbone's `layers`.
    rows : Tensor of shape (text_count, padded_length)
        At each token, its index in `token_ids` and `contexts`.
    token_ids : Tensor of shape (prefix_count,)
        The last token of each distinct prefix.
    contexts : Tensor of shape (prefix_count, context_size), or None
        The vector from which that token is predicted, if the backbone predicts.
    auxiliary_rows : Tensor of shape (text_count, padded_length)
        Like `rows`, for each text's auxiliary sequence. It has no rows if there are none.
    final_contexts : Tensor of shape (text_count, context_size), or None
        The vector from which a token after each text would be predicted.
    text_indices : list of int
        The index of each text in the input of `Backbone.process_texts`.
    spans : list of ndarray of shape (token_count, 2)
        The character offsets of each text's tokens.
    """

    states: Tensor
    rows: Tensor
    token_ids: Tensor
    contexts: Tensor | None
    auxiliary_rows: Tensor
    final_contexts: Tensor | None
    text_indices: list[int] = field(default_factory=list)
    spans: list[Array] = field(default_factory=list)


@dataclass
class Prediction:
    """Next-token distributions, with one row for each predicted token. Logarithms are in nats.

    Attributes
    ----------
    output_layer : OutputLayer
    contexts : Tensor of shape (row_count, context_size)
    surprisal, entropy : Tensor of shape (row_count,)
    rival_margin : Tensor of shape (row_count,)
        The probability of the most likely token minus that of the actual token.
    log_normalizer : Tensor of shape (row_count,)
        The log-sum-exp of all logits.
    """

    output_layer: OutputLayer
    contexts: Tensor
    surprisal: Tensor
    entropy: Tensor
    rival_margin: Tensor
    log_normalizer: Tensor

    def compute_log_probabilities(self, token_ids: Tensor, rows: Tensor | slice = slice(None)) -> Tensor:
        """Return, for each of `rows`, the log-probabilities of the few tokens in its row of `token_ids`."""
        logits = self.output_layer.select_logits(self.contexts[rows], token_ids)
        return logits / BITS_PER_NAT - self.log_normalizer[rows, None]


class Backbone:
    """A causal language model, whose state at a token depends only on the text up to that token.

    Parameters
    ----------
    model, revision : str
        A name on the Hub or a directory, and its revision.
    layers : sequence of int
        The layers whose states are returned. Layer 0 is the embeddings.
    hardware : Hardware
        Device and precision.
    predicts : bool
        Whether `predict` is needed. If not, the output layer and the layers above `layers` are skipped.
    """

    def __init__(
        self, model: str, revision: str, layers: Sequence[int], hardware: Hardware, predicts: bool = True
    ) -> None:
        self.name = model
        self.layers = layers
        self.predicts = predicts
        self.hardware = hardware.resolve(can_quantize=True)
        self.model = _load_backend(model, revision, self.hardware, None if predicts else max(layers))
        if not 0 <= min(layers) <= max(layers) <= (last := self.model.layer_count):
            raise InputError(f"{model} has the layers 0 to {last}, but the heads require {list(layers)}.")
        self.tokenizer = self.model.tokenizer
        # Editors differ in Unicode normalization and spaces. Spans still refer to the original text.
        steps = [normalizers.NFC(), normalizers.Replace(Regex(r"\p{Zs}"), " "), self.tokenizer.normalizer]
        self.tokenizer.normalizer = normalizers.Sequence([step for step in steps if step is not None])
        self.tokenizer.post_processor = processors.Sequence([])  # It could trim the spaces from spans.
        self.tokenizer.encode_special_tokens = True  # A special token in a text is ordinary characters.

    def process_texts[Result](
        self,
        texts: Sequence[str],
        token_budget: int | None,
        process_batch: Callable[[Batch], Result],
        build_auxiliary: Callable[[str, list[int], Array], list[int]] | None = None,
    ) -> Iterator[Result]:
        """Run the model on `texts` in batches, and yield the result of `process_batch` for each.

        Parameters
        ----------
        texts : sequence of str
            An `InputError` is raised for a text that `get_text_error` rejects.
        token_budget : int or None
            Maximum number of tokens in a batch. The default depends on the device.
        process_batch : callable
            It is called in inference mode, possibly from several threads.
        build_auxiliary : callable, optional
            Maps a text, its token ids and its spans to a second sequence of at most as many tokens. It is
            run in the same pass, since the time for short texts is dominated by loading the weights.
        """
        token_ids, spans = self._tokenize_texts(texts)
        widths = [
            min((len(ids) // WIDTH_MULTIPLE + 1) * WIDTH_MULTIPLE, self.model.max_positions)
            for ids in token_ids
        ]
        token_budget = token_budget or TOKEN_BUDGETS[self.hardware.device]
        # The longest come first, so that memory runs out early if at all. Common prefixes become adjacent.
        order = sorted(range(len(texts)), key=lambda index: (-widths[index], token_ids[index]))
        batches = [
            list(indices)
            for width, group in groupby(order, widths.__getitem__)
            for indices in batched(group, max(token_budget // width, 1), strict=False)
        ]

        @torch.inference_mode()
        def run_batch(indices: list[int]) -> Result:
            sequences, batch_spans = (
                [token_ids[index] for index in indices],
                [spans[index] for index in indices],
            )
            batch_texts = (texts[index] for index in indices)
            auxiliary = (
                list(map(build_auxiliary, batch_texts, sequences, batch_spans, strict=True))
                if build_auxiliary
                else []
            )
            batch = self.run_forward(sequences, widths[indices[0]], auxiliary)
            return process_batch(replace(batch, text_indices=indices, spans=batch_spans))

        token_count = sum(map(len, token_ids))
        with track_progress(desc="Reading", total=token_count, unit=" tokens", smoothing=0.05) as bar:
            results = map_batches(run_batch, batches, self.hardware.device)
            for result, indices in zip(results, batches, strict=True):
                yield result
                bar.update(sum(len(token_ids[index]) for index in indices))

    def run_forward(
        self,
        sequences: Sequence[Sequence[int]],
        width: int,
        auxiliary_sequences: Sequence[Sequence[int]] = (),
    ) -> Batch:
        """Run one pass over `sequences` and `auxiliary_sequences`, which must be shorter than `width`."""
        # The start token lets the first token be predicted, and absorbs the outlier state that a
        # transformer has at its first position.
        tree = PrefixTree.from_sequences(
            [*sequences, *auxiliary_sequences], self.model.start_token, width, self.hardware.device
        )
        contexts = final_contexts = None
        if self.predicts:
            layer_states, node_contexts = self.model.compute_states_and_contexts(tree, self.layers)
            contexts = node_contexts[tree.parents[1:]]
            final_contexts = node_contexts[tree.paths[range(len(sequences)), list(map(len, sequences))]]
        else:
            layer_states = self.model.compute_states(tree, self.layers)
        nodes, auxiliary_nodes = tree.paths[: len(sequences), 1:], tree.paths[len(sequences) :, 1:]
        states = torch.cat([rms_norm(state, state.shape[-1:]) for state in layer_states], dim=-1)[nodes]
        return Batch(states, nodes - 1, tree.tokens[1:], contexts, auxiliary_nodes - 1, final_contexts)

    def predict(self, batch: Batch) -> Prediction:
        """Return a row for each distinct prefix of `batch`, then one for a start token after each text."""
        assert batch.contexts is not None and batch.final_contexts is not None
        contexts = torch.cat([batch.contexts, batch.final_contexts])
        start_tokens = batch.token_ids.new_full([len(batch.final_contexts)], self.model.start_token)
        output_layer = self.model.output_layer
        # Relative to the actual token's logit, the others are small enough for `exp2` and for bf16.
        actual_logits = output_layer.select_logits(
            contexts, torch.cat([batch.token_ids, start_tokens])[:, None]
        )
        odds_sum, weighted_sum, max_odds = torch.zeros(3, len(contexts), device=actual_logits.device)
        for logits in output_layer.iterate_logits(contexts, -actual_logits):
            odds = logits.clamp_(max=MAX_LOGIT_DIFFERENCE).exp2()
            odds_sum += odds.sum(dim=-1)
            max_odds = max_odds.maximum(odds.amax(dim=-1))
            weighted_sum += logits.mul_(odds).sum(dim=-1)
        bits = torch.stack([odds_sum.log2(), odds_sum.log2() - weighted_sum / odds_sum])
        surprisal, entropy = bits.clamp(min=0) / BITS_PER_NAT
        rival_margin = ((max_odds - 1) / odds_sum).clamp(min=0)
        log_normalizer = actual_logits[:, 0] / BITS_PER_NAT + surprisal
        return Prediction(output_layer, contexts, surprisal, entropy, rival_margin, log_normalizer)

    @torch.inference_mode()
    def compute_next_surprisals(self, token_ids: Sequence[int]) -> Array:
        """Return the surprisal of every token in the vocabulary after the sequence `token_ids`."""
        context = self.run_forward([token_ids], len(token_ids) + 1).final_contexts
        assert context is not None
        chunks = self.model.output_layer.iterate_logits(context, torch.zeros(1, 1, device=context.device))
        logits = torch.cat(list(chunks), 1)[0].cpu().double()
        return (logits / BITS_PER_NAT).log_softmax(dim=0).neg().numpy()

    def get_text_error(self, text: str) -> str | None:
        """Return why `text` has too few or too many tokens, as a phrase that follows "The text", or None."""
        return self._get_length_error(len(self.tokenizer.encode(text, add_special_tokens=False)))

    def _tokenize_texts(self, texts: Sequence[str]) -> tuple[list[list[int]], list[Array]]:
        """Return the token ids and spans of `texts`. It validates them, as head training has no executor."""
        encodings = [self.tokenizer.encode(text, add_special_tokens=False) for text in texts]
        for text, encoding in zip(texts, encodings, strict=True):
            raise_text_error(text, self._get_length_error(len(encoding)))
        spans = [np.array(encoding.offsets, dtype=np.int32) for encoding in encodings]
        return [encoding.ids for encoding in encodings], spans

    def _get_length_error(self, token_count: int) -> str | None:
        return get_length_error(self.name, token_count, self.model.max_positions - 1)


def _load_backend(model: str, revision: str, hardware: Hardware, depth: int | None) -> Backend:
    """Return a `LlamaBackend` of `depth` layers if it supports `model`, or else a `TransformersBackend`."""
    with open_model_directory(model, revision, ["config.json"]) as directory:
        config = json.loads((directory / "config.json").read_bytes())
    if llama.supports_config(config):
        with open_model_directory(model, revision, llama.CHECKPOINT_FILES) as directory:
            weights = llama.LlamaWeights(directory, resolve_revision(model, revision))
            if llama.supports_weights(weights, config):
                return llama.LlamaBackend(weights, config, hardware, depth)
    return TransformersBackend(model, revision, hardware)


def map_batches[Result](
    function: Callable[[list[int]], Result], batches: Sequence[list[int]], device: str
) -> Iterator[Result]:
    """Yield the result of `function` for each of `batches`, in order.

    If `device` is the CPU, each core runs a separate batch, which avoids synchronization within operators.
    """
    core_count = torch.get_num_threads()
    worker_count = min(core_count, len(batches)) if device == "cpu" else 1

    def limit_openmp_threads() -> None:
        # OpenMP's limit is per thread, whereas `torch.set_num_threads` would change the whole process.
        torch.get_num_threads()  # A thread's first torch call sets its limit, and would override this one.
        _get_openmp_controller().limit(limits=core_count // worker_count)

    return run_in_threads(function, batches, worker_count, limit_openmp_threads)


@cache
def _get_openmp_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
