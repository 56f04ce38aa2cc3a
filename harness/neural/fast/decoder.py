"""The decoder in search: one token at a time, for just the beams that are alive."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from harness.neural.devices import sent_to
from harness.neural.fast.network import Attention, Stack
from harness.neural.fast.packing import Packed

_LONG_INPUT = 192  # tokens from which projecting the beams costs less than projecting the input


class _Grid(NamedTuple):
    """Where the beams lie in a table with a row for each query and `width` slots in a row."""

    cells: Tensor
    queries: int
    width: int

    def spread(self, beams: Tensor) -> Tensor:
        """Reshape (beam, ...) into (query, slot, ...), with zeros where no beam is alive."""
        table = beams.new_zeros((self.queries * self.width, *beams.shape[1:]))
        table.index_copy_(0, self.cells, beams)
        return table.unflatten(0, (self.queries, self.width))


class StepDecoder:
    """Decodes a batch of queries step by step, given their `inputs` and the encoder's `states` of them.

    What cross-attention needs is kept once for each query, whose beams attend to it as one short sequence.
    `project_beams` chooses between two ways to do that, which is otherwise decided by the inputs' length.
    """

    def __init__(
        self, stack: Stack, inputs: Packed, states: Tensor, max_steps: int, *, project_beams: bool | None = None
    ) -> None:
        [block] = inputs.blocks
        self._stack = stack
        self._device = states.device
        self._padding_mask = block.mask
        self._projects_beams = block.width >= _LONG_INPUT if project_beams is None else project_beams
        # The encoder's states as they are, or else the keys and the values of each layer in turn.
        self._memory = inputs.pad(states, heads=1) if self._projects_beams else self._keys_and_values(inputs, states)
        self._remembered_queries = torch.arange(block.count, device="cpu")
        self._position_bias = stack.position_bias(max_steps)[0] if stack.position_bias else None
        self._past: dict[int, Tensor] = {}  # by layer: (keys or values, position, beam, head, head width)
        self._position = 0

    def _keys_and_values(self, inputs: Packed, states: Tensor) -> list[Tensor]:
        memory = []
        for layer in self._stack.layers:
            assert layer.cross_attention is not None
            memory += inputs.pad(layer.cross_attention.key(states), self._stack.heads)
            memory += inputs.pad(layer.cross_attention.value(states), self._stack.heads)
        return memory

    def step(self, tokens: Tensor, parents: Tensor, queries: Tensor, slots: Tensor) -> Tensor:
        """The next hidden state of each beam. Every argument has one entry for each beam.

        Given them on the CPU, it never waits for the model's device.

        Args:
            tokens: The beam's newest token.
            parents: The beam of the last step that it extends.
            queries: Its query, in ascending order.
            slots: Its number among that query's beams.
        """
        stack = self._stack
        queries = queries.cpu()
        slots = slots.cpu()
        self._forget_finished_queries(queries)
        width = int(slots.max()) + 1
        rows = torch.searchsorted(self._remembered_queries, queries)
        beams = torch.stack([tokens.cpu(), parents.cpu(), rows * width + slots])
        tokens, parents, cells = sent_to(self._device, beams)
        grid = _Grid(cells, len(self._remembered_queries), width)

        hidden = stack.embed(tokens, torch.full_like(tokens, self._position))
        for index, layer in enumerate(stack.layers):
            assert layer.cross_attention is not None
            attend = partial(self._self_attention, layer.self_attention, index, parents)
            hidden = stack.residual(hidden, layer.self_attention.norm, attend)
            attend = partial(self._cross_attention, layer.cross_attention, index, grid)
            hidden = stack.residual(hidden, layer.cross_attention.norm, attend)
            hidden = stack.residual(hidden, layer.feed_forward_norm, layer.feed_forward)
        self._position += 1
        return stack.finish(hidden)

    def _forget_finished_queries(self, queries: Tensor) -> None:
        alive = queries.unique_consecutive()
        if 2 * len(alive) > len(self._remembered_queries):  # copying pays only once it halves the work
            return
        kept = sent_to(self._device, torch.searchsorted(self._remembered_queries, alive))
        self._memory = [part[kept] for part in self._memory]
        if self._padding_mask is not None:
            self._padding_mask = self._padding_mask[kept]
        self._remembered_queries = alive

    def _self_attention(self, attention: Attention, layer: int, parents: Tensor, hidden: Tensor) -> Tensor:
        position = self._position
        by_head = (len(hidden), self._stack.heads, -1)
        key = attention.key(hidden).view(by_head)
        value = attention.value(hidden).view(by_head)
        keys, values = self._extend_past(layer, parents, key, value)
        if position == 0:  # the only token gets all the attention
            return attention.output(value.flatten(1))

        # A few positions for each of thousands of beams: plain products beat an attention kernel here.
        query = attention.query(hidden).view(by_head)
        scores = (keys * query).sum(-1) * self._stack.attention_scale
        if self._position_bias is not None:
            scores = scores + self._position_bias[:, position, : position + 1].T[:, None]
        outputs = (scores.softmax(0)[..., None] * values).sum(0)
        return attention.output(outputs.flatten(1))

    def _extend_past(self, layer: int, parents: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Each beam's keys and values so far: its parent's, and then the new ones."""
        position = self._position
        past = key.new_empty((2, position + 1, *key.shape))
        for side, newest in enumerate((key, value)):
            past[side, position] = newest
            if position > 0:
                torch.index_select(self._past[layer][side], 1, parents, out=past[side, :position])
        self._past[layer] = past
        return past

    def _cross_attention(self, attention: Attention, layer: int, grid: _Grid, hidden: Tensor) -> Tensor:
        scale = self._stack.attention_scale
        query = attention.query(hidden).unflatten(1, (self._stack.heads, -1))
        if self._projects_beams:
            return attention.output(self._attend_to_states(attention, grid, query * scale))
        keys, values = self._memory[2 * layer : 2 * layer + 2]
        query = grid.spread(query).transpose(1, 2)
        outputs = functional.scaled_dot_product_attention(query, keys, values, self._padding_mask, scale=scale)
        by_cell = outputs.transpose(1, 2).flatten(2).flatten(0, 1)
        return attention.output(by_cell.index_select(0, grid.cells))

    def _attend_to_states(self, attention: Attention, grid: _Grid, query: Tensor) -> Tensor:
        """The same attention with no keys or values formed: q·(Wx) = (Wᵀq)·x, and Σp(Wx) = W(Σpx).

        A key's bias moves all scores alike, so the softmax ignores it.
        """
        [memory] = self._memory
        states = memory[:, 0]
        key_weight = attention.key.weight.unflatten(0, (self._stack.heads, -1))
        value_weight = attention.value.weight.unflatten(0, (self._stack.heads, -1))

        projected = torch.einsum("bhe,hed->bhd", query, key_weight)
        scores = grid.spread(projected).flatten(1, 2) @ states.mT
        if self._padding_mask is not None:
            scores = scores + self._padding_mask[:, 0]
        mean_states = (scores.softmax(-1) @ states).view(-1, *projected.shape[1:])
        mean_states = mean_states.index_select(0, grid.cells)
        outputs = torch.einsum("bhd,hed->bhe", mean_states, value_weight).flatten(1)
        if attention.value.bias is not None:
            outputs = outputs + attention.value.bias
        return outputs
