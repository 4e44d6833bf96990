"""Where torch runs, and how it is made to give the same result each time."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from nextbell.core.errors import UserError

# Weights times the samples of a batch. Below this a step is mostly launching kernels, which a GPU
# does more slowly than one core does the arithmetic.
WORTH_A_GPU = 10_000_000


def resolve_device(name: str, size: float = float("inf")) -> torch.device:
    """The device that `name` means for work of this `size`, in the unit of `WORTH_A_GPU`."""
    if name == "auto":
        name = "cuda" if size >= WORTH_A_GPU and torch.cuda.is_available() else "cpu"
    if name != "cpu" and not _is_a_gpu(str(name)):
        raise UserError(f"device={name} is not available here. Use device=auto or device=cpu.")
    return torch.device(name)


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums split over threads round differently, so results would depend on the worker count."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def exactly(device: torch.device) -> Iterator[None]:
    """Sum alike each time and in full precision. By default a GPU keeps only three digits."""
    with one_thread(), ExitStack() as stack:
        if device.type == "cuda":
            stack.enter_context(
                torch.backends.cudnn.flags(
                    enabled=True, benchmark=False, deterministic=True, allow_tf32=False
                )
            )
        yield


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Run repeatably on one thread, with a random state that leaves the caller's untouched."""
    on_gpu = device is not None and device.type == "cuda"
    with one_thread(), torch.random.fork_rng(devices=[device] if on_gpu else []):
        torch.default_generator.manual_seed(seed)
        if not on_gpu:
            yield
            return
        # cuBLAS repeats a recurrent layer's sums only with a fixed workspace.
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        with torch.cuda.device(device), torch.backends.cudnn.flags(True, False, deterministic=True):
            torch.cuda.manual_seed(seed)
            yield


def _is_a_gpu(name: str) -> bool:
    """Whether `name` is `cuda` or `cuda:N`, and this machine has that GPU."""
    kind, _, number = name.partition(":")
    if kind != "cuda" or not torch.cuda.is_available():
        return False
    return number in ["", *map(str, range(torch.cuda.device_count()))]
