"""How often a step would wait for a GPU. Marked tensors stand in for those on the device."""

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from harness._support.arrays import Ragged
from harness.neural.fast.decoder import StepDecoder
from harness.neural.generative.backbone import likelihood
from harness.neural.generative.search import SearchSettings
from harness.neural.training.examples import Examples
from harness.neural.training.loop import TrainingPhase, TrainingSettings, train
from harness.retriever import Context
from tests.neural.models import backbone_of

READS = {"item", "tolist", "numpy", "cpu", "nonzero", "unique", "unique_consecutive", "masked_select"}
READS |= {"__bool__", "__int__", "__float__", "__index__"}
TITLES = ["A", "Ab", "Abc", "Bcd efg", "C"]


def tensors_in(value):
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, torch.Tensor) else []


def is_on_device(tensor):
    return isinstance(tensor, torch.nn.Parameter) or hasattr(tensor, "on_device")


class Waits(TorchFunctionMode):
    """Counts reads of what was computed from weights or sent to the model's device, and blocking copies to it."""

    count = 0

    def __torch_function__(self, function, types, arguments=(), options=None):
        options = options or {}
        name = function.__name__
        reads_device = any(map(is_on_device, tensors_in([arguments, list(options.values())])))
        # The code names the CPU by a string, and the model's device by an object.
        names_device = any(isinstance(each, torch.device) for each in [*arguments, *options.values()])
        indices = tensors_in(arguments[1]) if name in ("__getitem__", "__setitem__") else []
        is_masked = any(index.dtype == torch.bool for index in indices)
        is_copy = names_device and name in ("to", "tensor", "as_tensor") and "non_blocking" not in options
        self.count += (reads_device and (name in READS or is_masked)) or (is_copy and not reads_device)

        result = function(*arguments, **options)
        if name == "cpu" or (name == "to" and not reads_device):
            result = result.clone()
        if (reads_device or names_device) and name != "cpu":
            for tensor in tensors_in(result):
                tensor.on_device = True
        return result


def test_each_kind_of_wait_is_counted():
    weight = torch.nn.Parameter(torch.ones(2))
    with Waits() as waits:
        doubled = 2 * weight
        assert doubled.sum()
        doubled[doubled > 0].cpu().tolist()
        torch.as_tensor(np.ones(2), device=weight.device)
    assert waits.count == 4


@pytest.mark.parametrize("mode", ["exact", "fast"])
@pytest.mark.parametrize("shape", ["t5", "bart"])
def test_a_step_of_decoding_waits_once(shape, mode, monkeypatch):
    # The sparse product runs only on a CPU.
    monkeypatch.setattr("harness.neural.fast.network.SparseReluProjection", lambda linear: lambda x: linear(x.relu()))
    backbone = backbone_of(shape, TITLES)
    searcher = backbone.searcher(SearchSettings(mode=mode))
    counts = []
    step = StepDecoder.step
    monkeypatch.setattr(StepDecoder, "step", lambda *arguments: counts.append(waits.count) or step(*arguments))
    with Waits() as waits:
        searcher.search(Ragged.of([[5, 6, 7], [8]]), backbone.docids.trie, 5)
    assert len(counts) >= 3
    assert set(np.diff(counts)) == {1}


@pytest.mark.parametrize("shape", ["t5", "bart"])
def test_a_step_of_training_waits_once(shape, tmp_path):
    backbone = backbone_of(shape, TITLES)
    examples = Examples(Ragged.of([[5, 6, 7], [8]]), Ragged.of([[9, 1], [10, 11, 1]]))

    def count_waits(steps):
        model = backbone.trainable()
        settings = TrainingSettings(epochs=steps)
        phase = TrainingPhase("counted", 0, tmp_path / str(steps), Context())
        phase.folder.mkdir()
        with Waits() as waits:
            train(model, likelihood(model, settings), examples, settings, phase)
        return waits.count

    assert count_waits(7) - count_waits(2) == 5
