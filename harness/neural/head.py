"""From decoder states to the log-probabilities of the few tokens that the trie allows."""

import torch
from torch import Tensor
from torch.nn import functional

from harness.errors import DivergedError

_CPU_LOGITS_AT_ONCE = 6_000_000  # 24 MB, which the allocator reuses and the last cache level holds
_GPU_LOGITS_AT_ONCE = 256_000_000


class Head:
    """With `vocabulary` it projects onto those tokens alone, which is faster but changes the normaliser."""

    def __init__(self, weight: Tensor, bias: Tensor | None, vocabulary: Tensor | None = None) -> None:
        self._columns = None
        if vocabulary is not None:
            self._columns = torch.zeros(len(weight), dtype=torch.long, device=weight.device)
            self._columns[vocabulary] = torch.arange(len(vocabulary), device=weight.device)
            weight, bias = weight[vocabulary], None if bias is None else bias[vocabulary]
        self._weight, self._bias = weight, bias if bias is not None and bias.any() else None
        self.rows_at_once = max(1, (_GPU_LOGITS_AT_ONCE if weight.is_cuda else _CPU_LOGITS_AT_ONCE) // len(weight))

    def log_probabilities(self, hidden: Tensor, tokens: Tensor) -> Tensor:
        """For each state, those of its row of `tokens`: masked, as it were, but not renormalised."""
        logits = functional.linear(hidden, self._weight, self._bias).float()
        chosen = logits.gather(1, tokens if self._columns is None else self._columns[tokens])
        peak = logits.amax(1, keepdim=True)
        chosen = chosen - peak - logits.sub_(peak).exp_().sum(1, keepdim=True).log()
        if not chosen.isfinite().all():
            raise DivergedError("The model's scores are not finite. Train it again with a lower learning rate.")
        return chosen
