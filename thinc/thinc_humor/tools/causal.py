"""A tool for the token probabilities of any causal language model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, override

from thinc_humor.runtime.arrays import Arrays
from thinc_humor.runtime.hub import get_start_token, load_causal_model
from thinc_humor.runtime.parallel import batch_by_length, track_progress
from thinc_humor.tools.tool import HubTool, get_length_error


@dataclass
class CausalModel(HubTool):
    """Computes `token_probability`, `surprisal` and `entropy` from the logits that transformers returns.

    Attributes
    ----------
    prefix : str
        Prepended to the names of the series, to distinguish them from another model's.
    token_budget : int
        Maximum number of tokens in a batch.
    """

    prefix: str = ""
    token_budget: int = field(default=512, kw_only=True)

    key = "CausalModel"

    @property
    @override
    def series(self) -> list[str]:
        return [self.prefix + name for name in ("token_probability", "surprisal", "entropy")]

    @override
    def read(self, texts: Sequence[str]) -> Iterator[dict[int, Arrays]]:
        import torch
        from torch.nn.utils.rnn import pad_sequence

        token_ids, spans = self._tokenize_texts(texts)
        model = self._model
        start_token = get_start_token(self._tokenizer, self.model)
        batches = list(batch_by_length(list(map(len, token_ids)), self.token_budget))
        for indices in track_progress(batches, self.model):
            rows = [torch.tensor([start_token, *token_ids[index]]) for index in indices]
            padded = pad_sequence(rows, batch_first=True).to(model.device)
            with torch.inference_mode():
                log_probabilities = model(padded[:, :-1], use_cache=False).logits.float().log_softmax(dim=-1)
                surprisal = -log_probabilities.gather(-1, padded[:, 1:, None])[..., 0]
                entropy = torch.special.entr(log_probabilities.exp_()).sum(dim=-1)
                values = torch.stack([(-surprisal).exp(), surprisal, entropy], dim=1)
            yield {
                index: dict(zip(self.series, row[:, : len(spans[index])], strict=True))
                | {"spans": spans[index]}
                for index, row in zip(indices, values.cpu().numpy(), strict=True)
            }

    @override
    def get_text_error(self, text: str) -> str | None:
        [token_ids], _ = self._tokenize_texts([text])
        max_token_count = getattr(self._model.config, "max_position_embeddings", len(token_ids))
        return get_length_error(self.model, len(token_ids), max_token_count)

    @cached_property
    def _model(self) -> Any:
        # The weights are cast, since autocast would keep seven billion of them in 28 GB of fp32.
        hardware = self.hardware.resolve()
        return load_causal_model(self.model, self._commit, hardware.dtype).to(hardware.device)
