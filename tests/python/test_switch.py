"""`warpwright.torch.reproducible`."""

import functools
import threading

import numpy as np
import pytest

import warpwright as ww

torch = pytest.importorskip("torch")
reproducible = pytest.importorskip("warpwright.torch").reproducible

# PyTorch's operators that must reach our kernels, by the names of their OpInfos.
OPERATORS = [
    "addmm", "addmv", "argsort", "baddbmm", "bmm", "cumsum", "dot", "einsum", "gather",
    "index_add", "index_put", "index_select", "linalg.vector_norm", "log_softmax", "logsumexp",
    "matmul", "mean", "mm", "mv", "nansum", "nn.functional.cross_entropy",
    "nn.functional.embedding", "nn.functional.linear", "norm", "scatter_add", "softmax", "sort",
    "std", "std_mean", "sum", "topk", "var", "var_mean", "vdot", "__getitem__",
]  # fmt: skip
BACKWARD_ONLY = ("gather", "index_select", "nn.functional.embedding", "__getitem__")


@functools.cache
def infos(name):
    database = pytest.importorskip("torch.testing._internal.common_methods_invocations").op_db
    return [info for info in database if info.name == name]


def as_tuple(results):
    return tuple(results) if isinstance(results, tuple | list) else (results,)


def outcome(function, sample):
    """The results of a call on a copy of the sample, followed by the gradients."""

    def copy(x):
        is_tensor = isinstance(x, torch.Tensor)
        return x.detach().clone().requires_grad_(x.requires_grad) if is_tensor else x

    given = torch.utils._pytree.tree_map(copy, ([sample.input, *sample.args], sample.kwargs))
    leaves = [x for x in torch.utils._pytree.tree_leaves(given) if getattr(x, "requires_grad", 0)]
    results = as_tuple(function(*given[0], **given[1]))
    tracked = [each for each in results if each.requires_grad]
    if not tracked:
        return results
    weights = [torch.arange(x.numel(), device=x.device).view(x.shape) % 3 - 0.5 for x in tracked]
    weights = [w.to(x.dtype) for w, x in zip(weights, tracked, strict=True)]
    return (*results, *torch.autograd.grad(tracked, leaves, weights, materialize_grads=True))


def has_ties(x):
    return x.unique().numel() < x.numel()


@pytest.mark.parametrize("dtype", ["float64", "float32", "bfloat16", "int64", "complex64"])
@pytest.mark.parametrize("name", OPERATORS)
def test_pytorchs_samples_give_its_own_results(in_torch, name, dtype):
    dtype, device = getattr(torch, dtype), in_torch.device
    cases = [
        (info, sample)
        for info in infos(name)
        if dtype in info.supported_dtypes(device)
        for has_grad in [info.supports_autograd and dtype in info.supported_backward_dtypes(device)]
        for sample in info.sample_inputs(device, dtype, requires_grad=has_grad)
        if not sample.kwargs.get("sparse")
    ]
    if not cases:
        pytest.skip(f"PyTorch's {name} takes no {dtype}")
    wanted = [outcome(info, sample) for info, sample in cases]
    got = []
    with reproducible():
        routes = ww.routes_of(lambda: got.extend(outcome(*each) for each in cases))
    if dtype.is_floating_point and not (name in BACKWARD_ONLY and device == "cuda"):
        assert routes  # On a GPU the backward pass runs on another thread.
    tolerance = {torch.float64: 1e-6, torch.bfloat16: 0.03}.get(dtype, 1e-4)
    for (_, sample), ours, theirs in zip(cases, got, wanted, strict=True):
        if name in ("sort", "argsort", "topk") and has_ties(sample.input):
            ours, theirs = ours[: name != "argsort"], theirs[: name != "argsort"]
        for one, other in zip(ours, theirs, strict=True):
            scale = other.detach().abs().nan_to_num(0, 0).max().item() if other.numel() else 0
            is_exact = not (other.is_floating_point() or other.is_complex())
            limits = {"rtol": 0, "atol": 0 if is_exact else tolerance * (1 + scale)}
            torch.testing.assert_close(
                one, other, **limits, equal_nan=True, msg=lambda m, s=sample: f"{m}\n{s}"
            )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", OPERATORS)
def test_the_forms_with_out_and_in_place_agree_and_errors_stay_pytorchs(in_torch, name):
    for info in infos(name):
        samples = list(info.sample_inputs(in_torch.device, torch.float32))
        errors = list(info.error_inputs(in_torch.device)) if info.error_inputs_func else []
        with reproducible():
            for sample in samples:
                wanted = info(sample.input, *sample.args, **sample.kwargs)
                same = functools.partial(torch.testing.assert_close, rtol=0, atol=0, equal_nan=True)
                if info.supports_out:
                    out = [each.new_empty(0) for each in as_tuple(wanted)]
                    given = out[0] if len(out) == 1 else out
                    info(sample.input, *sample.args, **sample.kwargs, out=given)
                    same(tuple(out), as_tuple(wanted))
                if info.inplace_variant and not sample.broadcasts_input:
                    changed = sample.input.clone()
                    info.inplace_variant(changed, *sample.args, **sample.kwargs)
                    same(changed, wanted)
            # On a GPU, a bad index would stop the device.
            for each in errors if in_torch.device == "cpu" else ():
                sample = each.sample_input
                with pytest.raises(each.error_type, match=each.error_regex or None):
                    info(sample.input, *sample.args, **sample.kwargs)


CANCELLING = np.float32([1e30, 1, -1e30])
F = torch.nn.functional


def gradient_of(function, x):
    table = x.new_zeros(2, 1).requires_grad_()
    function(table, x.new_ones(3, dtype=torch.int64)).backward(x[:, None])
    return table.grad[1, 0]


@pytest.mark.parametrize(
    "total",
    [
        lambda x: x.sum(),
        lambda x: x.nansum(),
        lambda x: x.bfloat16().sum(),
        lambda x: (3 * x).mean(),
        lambda x: x.cumsum(0)[-1],
        lambda x: x.new_zeros(1).index_add(0, (x * 0).long(), x),
        lambda x: x.new_zeros(1).scatter_add_(0, (x * 0).long(), x),
        lambda x: x.new_zeros(2, 2).T.index_put_([(x * 0).long() - 1] * 2, x, True)[1, 1],
        functools.partial(gradient_of, lambda table, i: F.embedding(i, table)),
        functools.partial(gradient_of, lambda table, i: table[i]),
        functools.partial(gradient_of, lambda table, i: table.index_select(0, i)),
        functools.partial(gradient_of, lambda table, i: table.gather(0, i[:, None])),
        functools.partial(gradient_of, lambda table, i: table[1] + i[:, None]),
    ],
)
def test_sums_are_exact_forward_and_backward(in_torch, total):
    with reproducible() as switch:
        assert total(in_torch.put(CANCELLING)).item() == 1
    assert not switch.fallbacks


def test_a_linear_layer_has_our_bits_under_every_mode(in_torch):
    torch.manual_seed(0)
    layer = torch.nn.Linear(3000, 7, device=in_torch.device)
    x = torch.randn(5, 3000, device=in_torch.device)
    wanted = ww.matmul(x, layer.weight.T, bias=layer.bias)
    with reproducible():
        compiled = torch.compile(layer, backend="aot_eager")
        for run in layer, torch.inference_mode()(layer), compiled, torch.compile(layer):
            assert torch.equal(run(x), wanted)
        with torch.autocast(in_torch.device, torch.bfloat16):
            assert torch.equal(layer(x), ww.matmul(x, layer.weight.T, bias=layer.bias))
        got = torch.func.jvp(lambda x: x @ layer.weight.T, (x,), (x,))
        assert torch.equal(got[1], ww.matmul(x, layer.weight.T))


def test_forward_mode_passes_through_kernels_of_every_kind(in_torch):
    x, tangent = in_torch.put(np.float32([[[1, 5], [4, 2], [3, 7]], [[2, 0], [1, 3], [8, 1]]]))
    index = in_torch.put(np.int64([2, 0, 2]))

    def model(x):
        grouped = x.index_add(0, index, x).scatter_add(0, index[:, None].expand(3, 2), x)
        return torch.addmm(x, x @ x.T, grouped.cumsum(0).sort(0).values, beta=2).sum()

    wanted = torch.func.jvp(model, (x,), (tangent,))
    with reproducible() as switch:
        assert torch.func.jvp(model, (x,), (tangent,)) == wanted
    assert not switch.fallbacks


def test_a_product_may_write_into_a_given_tensor_or_over_its_own_input(in_torch):
    a = in_torch.put(np.float32([[1, 2], [3, 4]]))
    with reproducible() as switch:
        out = torch.full_like(a, torch.nan)
        assert torch.addmm(out, a, a, beta=0).tolist() == [[7, 10], [15, 22]]
        assert torch.mm(a, a, out=out.T).tolist() == out.T.tolist() == [[7, 10], [15, 22]]
        assert torch.addmm(a[0], a, a, out=out).tolist() == [[8, 12], [16, 24]]
        assert torch.addmm(a, a, a, beta=2, out=out).tolist() == [[9, 14], [21, 30]]
        assert out.addmm_(a, a, alpha=-1).tolist() == [[2, 4], [6, 8]]
        assert out.addmm_(out, a).tolist() == [[16, 24], [36, 52]]
    assert not switch.fallbacks


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_row_of_a_softmaxs_gradient_ignores_its_place_in_the_batch(in_torch, name, dtype):
    torch.manual_seed(0)
    x, weights = torch.randn(2, 9, 77, device=in_torch.device).to(getattr(torch, dtype))

    def gradient(rows):
        items = x[rows].requires_grad_()
        return torch.autograd.grad(getattr(items, name)(-1), items, weights[rows])[0]

    with reproducible():
        assert torch.equal(gradient(slice(None)), torch.stack([gradient(i) for i in range(9)]))


@pytest.mark.parametrize("bad", [3, -4])
def test_a_bad_index_on_the_cpu_gets_pytorchs_own_error(bad):
    x, index = torch.zeros(3), torch.tensor([0, bad])
    with reproducible():
        with pytest.raises(IndexError, match="out of range"):
            x.index_add(0, index, torch.ones(2))
        with pytest.raises(RuntimeError, match=f"index {bad} is out of bounds"):
            x.scatter_add(0, index, torch.ones(2))
        with pytest.raises(IndexError, match=f"index {bad} is out of bounds"):
            x.index_put([index], torch.ones(2), accumulate=True)


def test_dynamo_never_compiles_a_kernel():
    graphs = []

    @torch.compiler.disable(recursive=False)
    def eager(x):
        return x.logsumexp(0) + x.index_add(0, torch.tensor([0, 0]), x)

    def record(graph, _):
        graphs.append(graph)
        return graph

    torch.compiler.reset()
    with reproducible():
        got = torch.compile(lambda x: eager(x), backend=record)(torch.tensor([-torch.inf, 0]))
    assert (got.tolist(), graphs) == ([-torch.inf, 0], [])


def test_grouped_products_are_ours(in_torch):
    torch.manual_seed(0)
    a, b = (torch.randn(s, device=in_torch.device).bfloat16() for s in [(48, 16), (3, 16, 32)])
    ends = in_torch.put(np.int32([16, 16, 48]))
    with reproducible() as switch:
        got = torch._grouped_mm(a, b, ends)
    assert torch.equal(got, torch.cat([ww.matmul(a[:16], b[0]), ww.matmul(a[16:], b[2])]))
    assert not switch.fallbacks


def test_what_our_kernels_cannot_take_runs_as_before_and_is_listed(in_torch):
    x = in_torch.put(np.complex64([[1j, 2], [3, 4]]))
    wanted = x @ x
    with reproducible() as switch:
        assert torch.equal(x @ x, wanted)
        assert in_torch.put([1, 2]).sum() == 3
    ((cause, count),) = switch.fallbacks.items()
    assert (cause.startswith("aten::mm: "), "complex64" in cause, count) == (True, True, 1)


def test_the_switch_nests_and_can_stay_on(in_torch):
    x = in_torch.put(CANCELLING)

    def is_on():
        return bool(ww.routes_of(x.sum))

    switch = reproducible().enable()
    try:
        with pytest.raises(KeyError), reproducible():
            raise KeyError
        seen = []
        worker = threading.Thread(target=lambda: seen.append(is_on()))
        worker.start()
        worker.join()
        assert seen == [True]
    finally:
        switch.disable()
    assert not is_on()
    assert reproducible()(is_on)()
    assert not is_on()


@pytest.mark.parametrize("in_torch", ["torch-cuda"], indirect=True)
def test_a_captured_step_has_the_eager_bits(in_torch):
    torch.manual_seed(0)
    x, index = torch.randn(64, 32, device="cuda"), torch.randint(8, (64,), device="cuda")

    def step():
        return x.new_zeros(8, 64).index_add_(0, index, (x @ x.T).softmax(1)).topk(3)[0].sum(1)

    with reproducible() as switch:
        step()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            result = step()
        x.normal_()
        graph.replay()
        assert torch.equal(result, step())
    assert not switch.fallbacks
