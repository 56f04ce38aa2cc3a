"""The forward pass over packed sequences: the same numbers as transformers', with no work spent on padding."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from harness._support.arrays import Ragged
from harness.neural.devices import sent_to
from harness.neural.fast.network import Attention, Stack, fast_network, is_supported, is_t5_or_bart
from harness.neural.fast.packing import Packed, length_groups

IGNORED = -100
"""The label that transformers gives to padding."""


def sequence_loss(
    model: Any, sources: Ragged, targets: Ragged, *, dropout: float = 0.0, label_smoothing: float = 0.0
) -> Tensor:
    """Cross-entropy of the targets given the sources, as a mean over target tokens (Eq. 9 of CorpusBrain++)."""
    logits, labels = sequence_logits(model, sources, targets, dropout)
    return functional.cross_entropy(logits.float(), labels, label_smoothing=label_smoothing)


def sequence_logits(model: Any, sources: Ragged, targets: Ragged, dropout: float = 0.0) -> tuple[Tensor, Tensor]:
    """A row of logits for each target token, and those tokens. Examples that come sorted by length keep their order."""
    if is_supported(model):
        return packed_logits(model, sources, targets, dropout)
    return transformers_logits(model, sources, targets, dropout)


def packed_logits(model: Any, sources: Ragged, targets: Ragged, dropout: float = 0.0) -> tuple[Tensor, Tensor]:
    """`sequence_logits` through the hand-written code."""
    network = fast_network(model, dropout)
    device = network.head_weight.device
    order = np.argsort(sources.lengths, kind="stable")
    sources = sources.take(order)
    targets = targets.take(order)

    groups = length_groups(sources.lengths)
    encoder_inputs = Packed(sources, groups, device)
    decoder_inputs = Packed(shifted_right(targets, model.config.decoder_start_token_id), groups, device)
    encoder_states = run_stack(network.encoder, encoder_inputs)
    decoder_states = run_stack(network.decoder, decoder_inputs, (encoder_inputs, encoder_states))

    logits = functional.linear(decoder_states, network.head_weight, network.head_bias)
    labels = sent_to(device, targets.values, torch.long)
    return logits, labels


def transformers_logits(model: Any, sources: Ragged, targets: Ragged, dropout: float = 0.0) -> tuple[Tensor, Tensor]:
    """`sequence_logits` through transformers' own forward pass."""
    labels, _ = padded(targets, IGNORED, model.device)
    decoder_inputs = model.prepare_decoder_input_ids_from_labels(labels)
    tokens, mask = padded(sources, model.config.pad_token_id, model.device)
    if dropout > 0 and is_t5_or_bart(model):
        _set_dropout(model, dropout)
    model.train(dropout > 0)
    logits = model(tokens, mask, decoder_input_ids=decoder_inputs, use_cache=False).logits
    model.eval()
    is_real = labels != IGNORED
    return logits[is_real], labels[is_real]


def _set_dropout(model: nn.Module, rate: float) -> None:
    """Give transformers' T5 or BART the dropout of the hand-written pass, in place of the checkpoint's own."""
    plain_rates = {"dropout": rate, "activation_dropout": 0.0, "layerdrop": 0.0}
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.p = rate
        for name, value in plain_rates.items():
            if isinstance(getattr(module, name, None), int | float):
                setattr(module, name, value)


def shifted_right(targets: Ragged, start: int) -> Ragged:
    """The decoder's inputs under teacher forcing: `start`, then each target without its last token."""
    tokens = np.roll(targets.values, 1)
    tokens[targets.offsets[:-1]] = start
    return Ragged(tokens, targets.offsets)


def padded(rows: Ragged, filler: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The rows padded to one length, and their attention mask, as transformers takes them."""
    is_real = np.arange(rows.lengths.max()) < rows.lengths[:, None]
    tokens = np.full(is_real.shape, filler)
    tokens[is_real] = rows.values
    return sent_to(device, tokens), sent_to(device, is_real, torch.long)


def run_stack(stack: Stack, sequences: Packed, memory: tuple[Packed, Tensor] | None = None) -> Tensor:
    """The last hidden state of every token. Given `memory`, an encoder's input and output, the stack is a decoder."""
    masks = _self_attention_masks(stack, sequences, causal=memory is not None)
    hidden = stack.embed(sequences.tokens, sequences.positions)
    for layer in stack.layers:
        attend = partial(_attend, stack, layer.self_attention, masks, sequences, None)
        hidden = stack.residual(hidden, layer.self_attention.norm, attend)
        if memory is not None and layer.cross_attention is not None:
            encoder_inputs, _ = memory
            attend = partial(_attend, stack, layer.cross_attention, _padding_masks(encoder_inputs), sequences, memory)
            hidden = stack.residual(hidden, layer.cross_attention.norm, attend)
        hidden = stack.residual(hidden, layer.feed_forward_norm, layer.feed_forward)
    return stack.finish(hidden)


def first_states(stack: Stack, rows: Ragged, device: torch.device) -> Tensor:
    """BERT's last hidden state of the first token of each row. The rows must come sorted by length."""
    groups = length_groups(rows.lengths)
    sequences = Packed(rows, groups, device)
    *earlier_layers, last_layer = stack.layers
    states = run_stack(replace(stack, layers=earlier_layers), sequences)

    # The last layer is computed for the first tokens alone, which attend to all the others.
    starts = rows.offsets[:-1]
    first_tokens = Packed(Ragged(rows.values[starts], np.arange(len(rows) + 1)), groups, device)
    attention = last_layer.self_attention
    attend = partial(_attend, stack, attention, _padding_masks(sequences), first_tokens, (sequences, states))
    hidden = states[sent_to(device, starts)]
    hidden = stack.residual(hidden, attention.norm, attend)
    return stack.residual(hidden, last_layer.feed_forward_norm, last_layer.feed_forward)


def _attend(
    stack: Stack,
    attention: Attention,
    masks: Sequence[Tensor | None],
    sequences: Packed,
    memory: tuple[Packed, Tensor] | None,
    hidden: Tensor,
) -> Tensor:
    """Attention from `hidden`, the states of `sequences`, to `memory`, or else to themselves."""
    attended_sequences, attended_states = memory or (sequences, hidden)
    queries = sequences.pad(attention.query(hidden), stack.heads)
    keys = attended_sequences.pad(attention.key(attended_states), stack.heads)
    values = attended_sequences.pad(attention.value(attended_states), stack.heads)
    outputs = [
        functional.scaled_dot_product_attention(query, key, value, mask, stack.dropout, scale=stack.attention_scale)
        for query, key, value, mask in zip(queries, keys, values, masks, strict=True)
    ]
    return attention.output(sequences.unpad(outputs))


def _padding_masks(sequences: Packed) -> list[Tensor | None]:
    return [block.mask for block in sequences.blocks]


def _self_attention_masks(stack: Stack, sequences: Packed, causal: bool) -> list[Tensor | None]:
    """What is added to each block's attention scores: the position bias, and minus infinity for hidden tokens."""
    longest = max(block.width for block in sequences.blocks)
    bias = stack.position_bias(longest) if stack.position_bias else None
    if causal:
        future = torch.full((1, 1, longest, longest), -torch.inf, device=sequences.tokens.device).triu(1)
        bias = future if bias is None else bias + future
    if bias is None:
        return _padding_masks(sequences)

    masks: list[Tensor | None] = []
    for block in sequences.blocks:
        mask = bias[..., : block.width, : block.width].contiguous()
        if block.mask is not None and not causal:  # padding comes last, so a causal mask hides it already
            mask = mask + block.mask
        masks.append(mask)
    return masks
