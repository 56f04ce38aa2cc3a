"""Checks the hand-written code against transformers on one small batch, whenever a model is loaded.

The hand-written code mirrors transformers' modules, which a new release or an unusual checkpoint may change.
A model on which the two disagree runs through transformers instead: slower, but never wrong in silence.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from harness._support.arrays import Ragged
from harness._support.reporter import Reporter
from harness.neural.fast.decoder import StepDecoder
from harness.neural.fast.forward import (
    first_states,
    packed_logits,
    padded,
    run_stack,
    shifted_right,
    transformers_logits,
)
from harness.neural.fast.head import OutputHead
from harness.neural.fast.network import Network, bert_stack, fast_network, use_transformers, uses_transformers
from harness.neural.fast.packing import Packed, length_groups

Implementation = Literal["auto", "transformers"]
IMPLEMENTATION_HELP = "auto takes the faster hand-written code if it agrees with transformers; transformers never does"

# The largest difference allowed, in standard deviations of transformers' outputs. On t5-small, flan-t5-small,
# bart-base and MiniLM, rounding makes up to 1e-5 in float32, and 7e-3 with products rounded as in TensorFloat-32.
# Scaling the output of one attention layer by 1.01 makes 6e-3 or more.
_TOLERANCE = 3e-4
_TF32_TOLERANCE = 5e-2

# Three queries in two length groups, one of them padded. The second has two targets, as two beams would.
_SOURCE_LENGTHS = (3, 6, 14)
_TARGET_LENGTHS = (2, 4, 4, 3)
_QUERY_OF_TARGET = np.array([0, 1, 1, 2])
_SLOT_OF_TARGET = np.array([0, 0, 1, 0])


def guard_seq2seq(model: Any, implementation: Implementation, reporter: Reporter) -> None:
    """Decide whether a T5 or BART model, and every later copy of it, runs through the hand-written code."""
    _guard(model, implementation, reporter, _seq2seq_reference, _seq2seq_outputs)


def guard_bert(model: Any, implementation: Implementation, reporter: Reporter) -> None:
    """Decide whether a BERT model, and every later copy of it, runs through the hand-written code."""
    _guard(model, implementation, reporter, _bert_reference, _bert_outputs)


def _guard(
    model: Any,
    implementation: Implementation,
    reporter: Reporter,
    reference: Callable[[Any], Tensor],
    hand_written: Callable[[Any], Sequence[Tensor]],
) -> None:
    if implementation == "transformers":
        use_transformers(model)
    if uses_transformers(model):
        return
    device = model.device
    with (
        reporter.untimed(),
        torch.no_grad(),
        torch.autocast(device.type, enabled=False),
        torch.random.fork_rng([device] if device.type == "cuda" else []),
    ):
        mismatch = _mismatch(model, reference(model), hand_written)
    if mismatch:
        use_transformers(model)
        reporter.notice(
            f"The hand-written code for {model.config.model_type} {mismatch}, so this model runs through "
            "transformers' own forward pass. That is slower, and the results are valid."
        )


def _mismatch(model: Any, expected: Tensor, hand_written: Callable[[Any], Sequence[Tensor]]) -> str | None:
    """How the hand-written code fails to give the `expected` outputs, or None if it gives them."""
    if not expected.isfinite().all():  # a diverged model, which training and search report on either path
        return None
    try:
        difference = torch.stack([(outputs - expected).abs().max() for outputs in hand_written(model)]).max()
    except torch.OutOfMemoryError:  # no fault of the code, and it may pass
        raise
    except Exception as error:  # whatever transformers has changed, it can surface as any error
        cause = str(error).partition("\n")[0][:200]
        return f"fails on this model ({type(error).__name__}: {cause})"
    if difference <= _tolerance(model.device) * expected.std():  # false for a NaN
        return None
    return "does not give the outputs of transformers"


def _tolerance(device: torch.device) -> float:
    # Users can let a GPU multiply in TensorFloat-32 (TF32), which keeps 10 bits of float32's 23.
    uses_tf32 = device.type == "cuda" and torch.backends.cuda.matmul.fp32_precision == "tf32"
    return _TF32_TOLERANCE if uses_tf32 else _TOLERANCE


def _test_rows(model: Any, lengths: Sequence[int]) -> Ragged:
    """Rows of tokens from all over the vocabulary, the same every time."""
    vocabulary_size = len(model.get_input_embeddings().weight)
    random = np.random.default_rng(lengths)
    return Ragged.of([random.integers(vocabulary_size, size=length).tolist() for length in lengths])


def _bert_reference(model: Any) -> Tensor:
    tokens, mask = padded(_test_rows(model, _SOURCE_LENGTHS), 0, model.device)
    return model(input_ids=tokens, attention_mask=mask).last_hidden_state[:, 0]


def _bert_outputs(model: Any) -> list[Tensor]:
    return [first_states(bert_stack(model), _test_rows(model, _SOURCE_LENGTHS), model.device)]


def _seq2seq_reference(model: Any) -> Tensor:
    """The log-probabilities of the whole vocabulary at each target token."""
    sources = _test_rows(model, _SOURCE_LENGTHS).take(_QUERY_OF_TARGET)
    logits, _ = transformers_logits(model, sources, _test_rows(model, _TARGET_LENGTHS))
    return logits.log_softmax(1)


def _seq2seq_outputs(model: Any) -> list[Tensor]:
    """The same from the training pass, and from the step decoder with each of its two kinds of cross-attention."""
    sources = _test_rows(model, _SOURCE_LENGTHS)
    targets = _test_rows(model, _TARGET_LENGTHS)
    logits, _ = packed_logits(model, sources.take(_QUERY_OF_TARGET), targets)
    outputs = [logits.log_softmax(1)]

    network = fast_network(model, searching=True)
    states = run_stack(network.encoder, Packed(sources, length_groups(sources.lengths), model.device))
    inputs = Packed(sources, [slice(None)], model.device)
    decoder_inputs = shifted_right(targets, model.config.decoder_start_token_id)
    for project_beams in (False, True):
        decoder = StepDecoder(network.decoder, inputs, states, max(_TARGET_LENGTHS), project_beams=project_beams)
        outputs.append(_decode_step_by_step(network, decoder, decoder_inputs))
    return outputs


def _decode_step_by_step(network: Network, decoder: StepDecoder, decoder_inputs: Ragged) -> Tensor:
    """The log-probabilities of the whole vocabulary after each input token, with each row decoded as a beam."""
    weight = network.head_weight
    hidden = weight.new_empty(len(decoder_inputs.values), weight.shape[1])
    last_alive = np.arange(len(decoder_inputs))
    for position in range(max(_TARGET_LENGTHS)):
        alive = np.flatnonzero(decoder_inputs.lengths > position)
        indices = decoder_inputs.offsets[alive] + position
        parents = np.searchsorted(last_alive, alive)
        beams = (decoder_inputs.values[indices], parents, _QUERY_OF_TARGET[alive], _SLOT_OF_TARGET[alive])
        arguments = [torch.as_tensor(column, dtype=torch.long, device="cpu") for column in beams]
        hidden[indices.tolist()] = decoder.step(*arguments)
        last_alive = alive
    every_token = torch.arange(len(weight), device=weight.device).expand(len(hidden), -1)
    return OutputHead(weight, network.head_bias).log_probabilities(hidden, every_token)
