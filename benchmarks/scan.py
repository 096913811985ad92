"""Times the selective scan, forward and backward, at the shapes of the five Mamba models.

python -m benchmarks.scan cpu     # against step-by-step loops
python -m benchmarks.scan cuda    # against mamba-ssm's kernel, if it is installed
"""

import argparse
import importlib.util
import time
from functools import partial

import torch
from torch.nn.functional import softplus

from tests.workloads.ugi.scan.recurrence import MODEL_SHAPES, recurrence, run_backend, with_gradients
from workloads.allocator import keeping_freed_memory
from workloads.ugi.scan import backend_in_use, backends, selective_scan
from workloads.ugi.scan.operands import random_operands, walks


@keeping_freed_memory()  # as a cell does; it helps the loops too
def cpu_ms(run):
    """The best of three runs in processor time, or of fewer once they have taken 20 seconds."""
    times = []
    while len(times) < 3 and sum(times) < 20:
        start = time.process_time()
        run()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def cuda_ms(run):
    """The median replay of a CUDA graph, with the cache flushed before each."""
    from triton.testing import do_bench

    run()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run()
    return do_bench(graph.replay, warmup=5, rep=30, return_mode="median")


def indexing_loop(u, delta, A, B, C, D, bias, height):
    """The loop as it is usually written, indexing tensors of all tokens. Its time ignores the reordering."""
    step = softplus(delta + bias[:, None, None])[:, :, :, None]
    decay, inflow = torch.exp(step * A[:, None, None]), step * u[:, :, None] * B[..., None]
    state, outputs = 0, []
    for t in range(u.shape[1]):
        state = decay[:, :, t] * state + inflow[:, :, t]
        outputs.append(torch.einsum("gbne,gbn->gbe", state, C[:, :, t]))
    return torch.stack(outputs, 2).sum(0) + D.sum(0) * u


def cpu_rivals(x, height, grad, indexing):
    loops = {"lean loop": recurrence} | ({"indexing loop": indexing_loop} if indexing else {})
    return {name: partial(with_gradients, loop, x, height, grad) for name, loop in loops.items()}


def cuda_rivals(x, height, grad):
    if not importlib.util.find_spec("selective_scan_cuda"):
        return {}
    backend = backends.load("mamba-ssm")
    kernel, arguments = backend.selective_scan_cuda, backend.kernel_arguments(x, walks(x, height))
    own_grad = torch.randn_like(arguments[0])

    def bare():
        """On sequences that are already in its order, and without merging the directions."""
        states = kernel.fwd(*arguments, True)[1]
        kernel.bwd(*arguments, own_grad, states, None, None, True, False)

    return {"mamba-ssm's kernel": bare, "mamba-ssm back end": partial(run_backend, backend, x, height, grad)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--lengths", type=int, nargs="+", help="only the shapes of these lengths")
    parser.add_argument(
        "--indexing", action="store_true", help="also the usual loop; quadratic in the length"
    )
    options = parser.parse_args()
    device, on_gpu = torch.device(options.device), options.device == "cuda"
    torch.set_num_threads(1)
    measure = cuda_ms if on_gpu else cpu_ms
    print(torch.cuda.get_device_name() if on_gpu else "One CPU thread", "with torch", torch.__version__)
    for dtype in [torch.bfloat16, torch.float32] if on_gpu else [torch.float32]:
        for directions, height, width, channels in MODEL_SHAPES:
            if options.lengths and height * width not in options.lengths:
                continue
            x, grad = random_operands(directions, options.batch, height * width, channels, dtype, device)
            ours = measure(partial(with_gradients, selective_scan, x, height, grad))
            line = f"{dtype} G={directions} L={height * width:<5} E={channels:<4}"
            line += f" {backend_in_use()} {ours:.3f} ms"
            rivals = cuda_rivals(x, height, grad) if on_gpu else cpu_rivals(x, height, grad, options.indexing)
            for name, rival in rivals.items():
                theirs = measure(rival)
                line += f" | {name} {theirs:.3f} ms, {theirs / ours:.1f}×"
            print(line, flush=True)


if __name__ == "__main__":
    main()
