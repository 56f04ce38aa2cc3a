"""Sequences laid end to end. Linear layers then see no padding; only attention pads, in groups of similar length."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from harness._support.arrays import Ragged
from harness.neural.devices import sent_to


def length_groups(lengths: np.ndarray) -> list[slice]:
    """Split ascending `lengths` into groups within which padding adds about half at most."""
    starts = [0]
    for row, length in enumerate(lengths):
        shortest = lengths[starts[-1]]
        if length > 1.5 * shortest + 8:
            starts.append(row)
    return [slice(start, stop) for start, stop in pairwise([*starts, len(lengths)])]


@dataclass(frozen=True)
class Block:
    """The padded shape of a group of sequences. `mask` is added to attention scores, and is None without padding."""

    count: int
    width: int
    mask: Tensor | None


def _block(is_real: np.ndarray, device: torch.device) -> Block:
    count, width = is_real.shape
    if is_real.all():
        return Block(count, width, None)
    mask = sent_to(device, np.where(is_real, 0, -np.inf), torch.float32)
    return Block(count, width, mask[:, None, None])


class Packed:
    """A batch of sequences as one row of `tokens`, with one `Block` for each of the `groups`."""

    def __init__(self, rows: Ragged, groups: list[slice], device: torch.device) -> None:
        def tensor(values: np.ndarray) -> Tensor:
            return sent_to(device, values, torch.long)

        lengths = rows.lengths
        starts = rows.offsets[:-1]
        self.tokens = tensor(rows.values)
        self.positions = tensor(np.arange(len(rows.values)) - np.repeat(starts, lengths))

        self.blocks: list[Block] = []
        token_of_cell = []  # a cell is a place in a padded block
        cell_is_real = []
        for group in groups:
            columns = np.arange(lengths[group].max())
            is_real = columns < lengths[group, None]
            self.blocks.append(_block(is_real, device))
            token_of_cell.append(np.where(is_real, starts[group, None] + columns, 0).ravel())
            cell_is_real.append(is_real.ravel())
        self._is_padded = any(block.mask is not None for block in self.blocks)
        self._token_of_cell = tensor(np.concatenate(token_of_cell))
        self._real_cells = tensor(np.flatnonzero(np.concatenate(cell_is_real)))

    def pad(self, packed: Tensor, heads: int) -> list[Tensor]:
        """Reshape (tokens, width) into (sequences, heads, length, head width) for each block."""
        cells = packed.index_select(0, self._token_of_cell) if self._is_padded else packed
        parts = cells.split([block.count * block.width for block in self.blocks])
        return [
            part.view(block.count, block.width, heads, -1).transpose(1, 2)
            for part, block in zip(parts, self.blocks, strict=True)
        ]

    def unpad(self, parts: list[Tensor]) -> Tensor:
        """The inverse of `pad`."""
        flattened = [part.transpose(1, 2).flatten(2).flatten(0, 1) for part in parts]
        cells = flattened[0] if len(flattened) == 1 else torch.cat(flattened)
        return cells.index_select(0, self._real_cells) if self._is_padded else cells
