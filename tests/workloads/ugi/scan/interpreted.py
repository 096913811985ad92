"""Checks the Triton kernels on the CPU. Run with TRITON_INTERPRET=1, which Triton reads on import."""

import sys

import torch

from tests.workloads.ugi.scan.recurrence import assert_matches_recurrence, run_backend, strongly_decaying
from workloads.ugi.scan import triton_scan
from workloads.ugi.scan.operands import random_operands

directions, batch, channels, states, span, strong = map(int, sys.argv[1:])
x, grad = random_operands(directions, batch, 5 * 7, channels, torch.float32, torch.device("cpu"))
x = x._replace(A=x.A[:, -states:].contiguous(), B=x.B[..., :states], C=x.C[..., :states])
x = strongly_decaying(x) if strong else x
triton_scan.span_for = lambda *_: span
assert_matches_recurrence(run_backend(triton_scan, x, 5, grad), x, 5, grad, 1e-5)
