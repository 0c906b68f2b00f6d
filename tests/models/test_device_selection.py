"""Device selection, with a simulated GPU."""

from functools import cache

import pytest
import torch

import bee_audit
from bee_audit.errors import InputError
from bee_audit.models.runtime import Backend, choose_backend, hardware

KERNEL_ERROR = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def simulate_gpu(monkeypatch):
    """Make torch report a GPU whose operations raise `error`, or run on the CPU if `error` is None."""
    monkeypatch.setattr(hardware, "_requested_device", "auto")
    monkeypatch.setattr(hardware, "_detect_device", cache(hardware._detect_device.__wrapped__))
    monkeypatch.setattr(hardware.shutil, "which", lambda name: name)

    def simulate(reported_device, error=None):
        def create_ones(*shape, dtype, device):
            assert device == reported_device
            if error:
                raise error
            return torch.full(shape, 1.0)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: reported_device == "cuda")
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: reported_device == "mps")
        monkeypatch.setattr(torch, "ones", create_ones)

    return simulate


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_working_gpu_is_selected_unless_cpu_is_requested(simulate_gpu, device):
    simulate_gpu(device)
    assert choose_backend() == Backend(device, "float16")
    for requested, expected in [("cpu", "cpu"), (device, device), ("cpu", "cpu"), ("auto", device)]:
        bee_audit.set_device(requested)
        assert choose_backend().device == expected


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_failing_gpu_falls_back_to_cpu_with_one_warning(simulate_gpu, caplog, device):
    simulate_gpu(device, RuntimeError(f"{KERNEL_ERROR}\nCompile with TORCH_USE_CUDA_DSA"))
    assert [choose_backend().device for _ in range(2)] == ["cpu", "cpu"]
    [warning] = caplog.messages
    assert warning.endswith(KERNEL_ERROR)


@pytest.mark.parametrize("error", [RuntimeError(KERNEL_ERROR), AssertionError("Torch not compiled with CUDA enabled")])
def test_requesting_failing_gpu_raises_and_keeps_previous_device(simulate_gpu, error):
    simulate_gpu("cuda", error)
    bee_audit.set_device("cpu")
    with pytest.raises(InputError, match=f"Cannot use the device 'cuda': {error}"):
        bee_audit.set_device("cuda")
    assert hardware.select_device() == "cpu"


def test_unknown_device_is_rejected():
    with pytest.raises(InputError, match="auto, cpu, cuda, mps, not 'gpu'"):
        bee_audit.set_device("gpu")


def test_device_option_overrides_detection(simulate_gpu, command, tablets_run):
    simulate_gpu("cuda")
    _, output = command("check", tablets_run, "--device", "cpu")
    assert "Error" not in output
    assert hardware.select_device() == "cpu"


@pytest.mark.parametrize("verb", ["scan", "stress", "mitigate", "predict", "explain", "check"])
def test_device_option_reports_failing_gpu(simulate_gpu, command, verb):
    simulate_gpu("cuda", RuntimeError(KERNEL_ERROR))
    assert command(verb, "--device", "cuda") == (2, f"Error: Cannot use the device 'cuda': {KERNEL_ERROR}\n")
