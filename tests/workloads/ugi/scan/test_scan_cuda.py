import pytest
import torch

from tests.workloads.ugi.scan.recurrence import (
    MODEL_SHAPES,
    assert_matches_recurrence,
    run_backend,
    strongly_decaying,
    with_gradients,
)
from workloads.ugi.scan import backend_in_use, backends, selective_scan
from workloads.ugi.scan.operands import Operands, random_operands

pytestmark = pytest.mark.gpu
CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")


@pytest.fixture(params=["triton", "mamba-ssm"])
def backend(request):
    pytest.importorskip({"triton": "triton", "mamba-ssm": "selective_scan_cuda"}[request.param])
    return backends.load(request.param)


@pytest.mark.parametrize("strong", [False, True])
@pytest.mark.parametrize(("directions", "height", "width"), [shape[:3] for shape in MODEL_SHAPES])
def test_matches_the_recurrence_at_the_models_lengths(backend, directions, height, width, strong):
    x, grad = random_operands(directions, 2, height * width, 3, torch.float32, CPU)
    x = strongly_decaying(x) if strong else x
    results = run_backend(backend, Operands(*(operand.cuda() for operand in x)), height, grad.cuda())
    assert_matches_recurrence([result.cpu() for result in results], x, height, grad, 1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("directions", "height", "width", "channels"), MODEL_SHAPES)
def test_matches_the_portable_scan_at_full_size(backend, directions, height, width, channels, dtype):
    x, grad = random_operands(directions, 8, height * width, channels, dtype, CUDA)
    exact = run_backend(backends.load("portable"), Operands(*(t.double() for t in x)), height, grad.double())
    for ours, expected in zip(run_backend(backend, x, height, grad), exact, strict=True):
        assert (ours - expected).norm() <= backends.TOLERANCES[dtype] * expected.norm()


@pytest.mark.parametrize("dtype", backends.TOLERANCES)
def test_triton_is_chosen_and_the_generators_are_left_alone(dtype):
    backends._choose.cache_clear()
    before = torch.get_rng_state(), torch.cuda.get_rng_state()
    selective_scan(*random_operands(1, 1, 1, 1, dtype, CUDA)[0])
    assert backend_in_use() == "triton"
    assert all(map(torch.equal, before, (torch.get_rng_state(), torch.cuda.get_rng_state())))


@pytest.mark.parametrize("compiled", [False, True])
def test_a_cuda_graph_repeats_the_eager_result_to_the_bit(compiled):
    x, grad = random_operands(4, 8, 28 * 28, 384, torch.bfloat16, CUDA)
    scan = torch.compile(selective_scan, fullgraph=True) if compiled else selective_scan
    backends._choose.cache_clear()
    with_gradients(scan, x, 28, grad)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        replayed = with_gradients(scan, x, 28, grad)
    x.u.mul_(2)
    for _ in range(5):
        graph.replay()
        assert all(map(torch.equal, replayed, with_gradients(selective_scan, x, 28, grad)))
