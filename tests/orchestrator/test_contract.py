import pytest
import torch

from orchestrator.contract import BadInput, check_defined, exhausted_memory


def wrapped(error, *, cause=None, context=None):
    error.__cause__, error.__context__ = cause, context
    return error


FULL = torch.OutOfMemoryError("Tried to allocate 2 GiB")


@pytest.mark.parametrize(
    ("error", "memory"),
    [
        (FULL, "gpu_memory"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate"), "gpu_memory"),
        (RuntimeError("Triton Error [CUDA]: out of memory"), "gpu_memory"),
        (wrapped(RuntimeError("backend failed"), cause=FULL), "gpu_memory"),
        (wrapped(RuntimeError("the capture was ended early"), context=FULL), "gpu_memory"),
        (wrapped(RuntimeError("loading failed"), cause=MemoryError()), "host_memory"),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried"), "host_memory"),
        (RuntimeError("operation not permitted when stream is capturing"), None),
    ],
)
def test_running_out_of_memory_is_recognised_through_wrappers(error, memory):
    assert exhausted_memory(error) == memory


def test_an_error_that_is_its_own_cause_is_looked_at_once():
    error = RuntimeError("again")
    assert exhausted_memory(wrapped(error, cause=error)) is None


@pytest.mark.parametrize(
    ("source", "is_function"),
    [
        ("def train(cell, run): ...", True),
        ("from other import fit as train", False),
        ("from other import *", False),
        ("if True:\n    class train: ...", False),
        ("def make():\n    global train\n    train = 1", False),
        ("def __getattr__(name): ...", False),
    ],
)
def test_a_name_may_be_defined_in_any_way(tmp_path, source, is_function):
    (tmp_path / "mine.py").write_text(source)
    assert check_defined(tmp_path / "mine.py", "train") == is_function


@pytest.mark.parametrize("source", ["class Net:\n    def train(self): ...", "print(train)", "nonlocal train"])
def test_a_name_that_is_only_mentioned_is_not_defined(tmp_path, source):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(BadInput, match=r"mine\.py"):
        check_defined(tmp_path / "mine.py", "train")
