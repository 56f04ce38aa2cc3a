"""What is done for devices and systems that the tests may not have, as far as a CPU under Linux can show it."""

import fcntl
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from baselines.dsi.regularisers import elastic_consolidation
from harness._support.storage import flush_to_disk
from harness.errors import UserError
from harness.neural.devices import has_bfloat16, pick_device
from harness.neural.pretrained import load_pretrained
from harness.neural.sentence_models import load_sentence_model
from harness.retriever import Context
from harness.scheduling.executors import LocalExecutor, Workers, gpus_per_task


def test_mps_is_taken_where_torch_sees_it_and_computes_in_float32(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(UserError, match="no Apple GPU"):
        pick_device("mps")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    assert pick_device("mps").type == "mps" and not has_bfloat16(pick_device("mps"))


def test_a_gpu_does_not_use_the_attention_of_cudnn(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "set_device", lambda index: None)
    torch.backends.cuda.enable_cudnn_sdp(True)
    pick_device("cuda")
    assert not torch.backends.cuda.cudnn_sdp_enabled()


def test_ewc_waits_for_the_device_once_however_many_weights_there_are(monkeypatch):
    weights = {str(number): torch.ones(2, requires_grad=True) for number in range(5)}
    rule = elastic_consolidation(weights, {name: torch.ones(2) for name in weights}, 0.5)
    for weight in weights.values():
        weight.data += 1
        weight.grad = torch.zeros(2)
    with torch.profiler.profile() as profile:
        loss = rule(lambda: 1.0)
    assert loss == 1 + 0.5 * 10
    assert sum(event.name == "aten::item" for event in profile.events()) == 1


@pytest.mark.parametrize(("device", "visible"), [("auto", ["0", "1"]), ("cuda", ["0", "1"]), ("cuda:1", [None, None])])
def test_local_workers_take_the_gpus_in_turn_unless_one_is_named(device, visible, monkeypatch):
    environments = []

    def pool(*_, env, **__):
        environments.append(env)
        return SimpleNamespace(submit=lambda *_: object())

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr("loky.ProcessPoolExecutor", pool)
    executor = LocalExecutor(2, reuses=False)
    for _ in range(2):
        executor.submit(SimpleNamespace(device=device))
    assert [environment.get("CUDA_VISIBLE_DEVICES") for environment in environments] == visible


@pytest.mark.parametrize(("device", "gpus", "asked"), [("auto", 4, 1), ("auto", 0, 0), ("cpu", 4, 0), ("cuda", 0, 1)])
def test_a_ray_task_asks_for_a_gpu_if_it_would_use_one(device, gpus, asked):
    assert gpus_per_task(device, [{"CPU": 8}, {"CPU": 8, "GPU": gpus}]) == asked


@pytest.mark.parametrize(
    ("options", "remedy"), [({"device": "cuda:1"}, "--device cuda"), ({"device": "cuda", "gpus": 0}, "Raise it")]
)
def test_ray_refuses_a_gpu_that_it_would_not_share_out(options, remedy):
    with pytest.raises(UserError, match=remedy):
        Workers(ray="local", **options)


@pytest.mark.parametrize(("platform", "mode"), [("win32", os.O_RDWR), ("linux", os.O_RDONLY)])
def test_on_windows_a_file_is_synced_while_it_is_open_for_writing(platform, mode, tmp_path, monkeypatch):
    modes = []
    monkeypatch.setattr("harness._support.storage.sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(os, "fsync", lambda file: modes.append(fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE))
    (tmp_path / "file").write_text("kept")
    flush_to_disk(tmp_path / "file")
    assert modes == [mode] and (tmp_path / "file").read_text() == "kept"


def test_transformers_is_told_not_to_have_the_hub_convert_a_model(monkeypatch):
    from transformers.utils.import_utils import is_env_variable_true

    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    load_pretrained("random:bert", "AutoModel", torch.device("cpu"))
    assert is_env_variable_true("DISABLE_SAFETENSORS_CONVERSION")


def test_no_loaded_model_takes_kernels_from_the_hub(tmp_path):
    made = load_pretrained("random:bert", "AutoModel", torch.device("cpu"))
    made.model.save_pretrained(tmp_path)
    made.tokenizer.save_pretrained(tmp_path)
    models = [
        load_pretrained(tmp_path, "AutoModel", torch.device("cpu")).model,
        load_sentence_model("SentenceTransformer", "random:bert", Context()),
        load_sentence_model("CrossEncoder", "random:bert", Context()),
    ]
    for model in models:
        assert {module.use_kernels for module in model.modules() if hasattr(module, "use_kernels")} == {False}


def test_jax_is_told_to_leave_the_gpus_memory_before_bm25s_starts_it(tmp_path):
    (tmp_path / "jax.py").write_text(
        "import os, sys; sys.exit(os.environ.get('XLA_PYTHON_CLIENT_PREALLOCATE', 'unset'))"
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith("XLA_")}
    command = [sys.executable, "-c", "import baselines.lexical.engines"]
    started = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert started.stderr.strip() == "false"
