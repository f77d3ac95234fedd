import numpy as np
import pytest

import warpwright as ww

torch = pytest.importorskip("torch")
ops = pytest.importorskip("warpwright.torch")

# The operator, the shapes of its float inputs, and its other arguments. A list stands for offsets.
CASES = [
    ("sum", [(3, 4)], []),
    ("sum", [(2, 3, 4)], [-2]),
    ("segmented_sum", [(7, 2)], [[1, 3, 3, 6]]),
    ("cumsum", [(3, 4)], [0]),
    ("cumsum", [(7,)], [-1, [0, 2, 2, 7], True]),
    ("cumsum", [(7,)], [-1, [1, 3, 6]]),
    ("cumsum", [(7,)], [-1, [1, 3, 6], False, None, True, True]),
    ("matmul", [(3, 4), (4, 2)], []),
    ("matmul", [(4,), (2, 4, 3)], []),
    ("matmul", [(2, 3, 4), (4,)], []),
    ("matmul", [(4,), (4,)], []),
    ("matmul", [(2, 3, 4), (4, 2)], ["ieee"]),
    ("matmul", [(2, 1, 3, 4), (3, 4, 2)], []),
    ("grouped_matmul", [(6, 3), (3, 3, 2)], [[1, 3, 3, 5]]),
    ("grouped_matmul", [(2, 6), (6, 3)], [[1, 3, 3, 5]]),
]


def arguments(place, shapes, others, dtype):
    torch.manual_seed(1)
    floats = [torch.randn(s, dtype=dtype, device=place.device, requires_grad=True) for s in shapes]
    return (*floats, *(place.put(each) if isinstance(each, list) else each for each in others))


@pytest.mark.parametrize(("name", "shapes", "others"), CASES)
def test_opcheck_passes(in_torch, name, shapes, others):
    for dtype in torch.float32, torch.bfloat16:
        report = torch.library.opcheck(
            getattr(torch.ops.warpwright, name).default, arguments(in_torch, shapes, others, dtype)
        )
        assert set(report.values()) == {"SUCCESS"}


@pytest.mark.parametrize(("name", "shapes", "others"), CASES)
def test_gradients_are_those_of_finite_differences(in_torch, name, shapes, others):
    given = arguments(in_torch, shapes, others, torch.float64)
    assert torch.autograd.gradcheck(getattr(ops, name), given, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(getattr(ops, name), given, check_fwd_over_rev=True)


def test_forward_transforms_give_torchs_own_derivatives(in_torch):
    def ours(x):
        pooled = ops.segmented_sum(ops.matmul(x, x), offsets)
        return torch.ops.warpwright.sum(ops.cumsum(pooled, 1) ** 2, 1)

    def theirs(x):
        return (torch.stack([(x @ x)[:1].sum(0), (x @ x)[1:].sum(0)]).cumsum(1) ** 2).sum(1)

    offsets = in_torch.put([0, 1, 3])
    x = in_torch.put(np.arange(9.0).reshape(3, 3))
    jacfwd = torch.func.jacfwd
    for transform in lambda f: torch.func.jvp(f, (x,), (x + 1,)), lambda f: jacfwd(jacfwd(f))(x):
        torch.testing.assert_close(transform(ours), transform(theirs))


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
def test_tracing_records_a_call_and_refuses_one_with_out(in_torch):
    from torch.fx.experimental.proxy_tensor import make_fx

    x = torch.ones(3, device=in_torch.device)
    tracers = [lambda f: make_fx(f)(x), lambda f: make_fx(f, pre_dispatch=True)(x)]
    if hasattr(torch.jit, "trace"):  # PyTorch 2.16 has dropped it.
        tracers.append(lambda f: torch.jit.trace(f, x))
    for trace in tracers:
        assert trace(lambda items: ops.sum(items))(2 * x) == 6
        assert trace(lambda items: ww.sum(items))(2 * x) == 6
        with pytest.raises(ValueError, match=r"^cumsum: .* being traced; leave out `out`"):
            trace(lambda items: ww.cumsum(items, out=items))


def test_a_tensor_may_lie_at_an_odd_address(in_torch):
    items = np.arange(12, dtype=np.float32)
    memory = in_torch.put(np.frombuffer(b"-" + items.tobytes(), np.uint8).copy())
    x = memory.new_empty(0, dtype=torch.float32).set_(
        memory.untyped_storage()[1:], 0, (3, 4), (4, 1)
    )
    assert x.data_ptr() % 2 == 1
    assert ww.sum(x) == 66
    assert ww.sum(x[1:, 1::2].T, 1).tolist() == [14, 18]
    with pytest.raises(ValueError, match="out cannot be used: its items must be aligned"):
        ww.cumsum(x, out=x)


def test_a_compiled_model_has_the_eager_bits(in_torch):
    def model(x, weight, offsets):
        pooled = ops.segmented_sum(ops.matmul(x, weight), offsets)
        return ops.sum(ops.cumsum(pooled, 1))

    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for rows in 6, 9:
        given = arguments(in_torch, [(rows, 5), (5, 3)], [[0, 2, 4, rows]], torch.float32)
        results = []
        for run in model, compiled:
            loss = run(*given)
            results.append([loss, *torch.autograd.grad(loss, given[:2])])
        torch.testing.assert_close(results[1], results[0], rtol=0, atol=0)


def test_compiled_autograd_gives_each_node_its_own_gradient(in_torch):
    from torch._dynamo import compiled_autograd

    weights = in_torch.put([1.0, 2.0])
    for axis, wanted in (0, [[1, 2], [1, 2]]), (1, [[1, 1], [2, 2]]):
        x = weights.new_ones(2, 2).requires_grad_()
        loss = ww.matmul(ww.sum(x, axis), weights)
        with compiled_autograd._enable(torch.compile(backend="eager")):
            loss.backward()
        assert x.grad.tolist() == wanted


def test_out_is_refused_where_a_derivative_would_be_lost(in_torch):
    x = torch.ones(2, device=in_torch.device, requires_grad=True)
    out = torch.zeros_like(x)
    with pytest.raises(ValueError, match=r"^sort: x .* requires grad"):
        ww.sort(x, out=out)
    forward = torch.autograd.forward_ad
    with forward.dual_level(), pytest.raises(ValueError, match="tangent"):
        ww.sort(forward.make_dual(x.detach(), x.detach()), out=out)
    with torch.no_grad():
        assert ww.cumsum(x, out=out).tolist() == [1, 2]


def test_backward_notices_a_write_to_a_saved_tensor(in_torch):
    x = torch.ones(3, device=in_torch.device, requires_grad=True)
    scale = torch.ones(3, device=in_torch.device)
    loss = (x * scale).sum()
    ww.cumsum(scale, out=scale)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_negated_view_gives_the_values_that_it_shows(in_torch):
    assert ww.sum(in_torch.put(np.complex64([1 + 2j, 3 + 4j])).conj().imag) == -6
