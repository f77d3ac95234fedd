"""Streams, graphs and allocators, in PyTorch and CuPy."""

import json

import numpy as np
import pytest

import warpwright as ww


def new_stream(place):
    cuda = place.module.cuda
    return cuda.Stream() if place.library == "torch" else cuda.Stream(non_blocking=True)


def captured(place, calls):
    """What `calls` return under a capture, and a function that replays the graph and waits."""
    cuda = place.module.cuda
    if place.library == "torch":
        graph = cuda.CUDAGraph()
        with cuda.graph(graph):
            return calls(), lambda: (graph.replay(), cuda.synchronize())
    cuda.Device().synchronize()
    with new_stream(place) as stream:
        stream.begin_capture()
        try:
            results = calls()
        finally:
            graph = stream.end_capture()
    return results, lambda: (graph.launch(), cuda.Device().synchronize())


def test_a_call_follows_late_work_on_the_current_stream(streamed):
    x, busy = streamed.put(np.zeros(1000, np.float32)), streamed.put(np.ones(1 << 26, np.float32))
    assert streamed.get(ww.sum(x)) == 0
    with new_stream(streamed):
        for _ in range(200):
            busy += 1
        x += 2
        assert streamed.get(ww.sum(x)) == 2000


def test_a_graph_replays_on_new_data(streamed):
    random = np.random.default_rng(1)
    count = 1 << 21
    x = streamed.put(np.zeros(count, np.float32))
    offsets = streamed.put(np.array([0, 5, 40000, count]))
    index = streamed.put(random.integers(0, 1000, count))
    edges = streamed.put(np.array([-1, 0, 0.5, 4]))
    u = streamed.put(random.random(512))

    def calls():
        square = x[: 512 * 512].reshape(512, 512)
        return [
            ww.sum(x), ww.argmax(x), ww.var(x, offsets=offsets), ww.cumsum(x), ww.argsort(x),
            ww.sort(x, offsets=offsets), ww.matmul(square, square), ww.round_sum(ww.sum_state(x)),
            ww.dot(x, x), ww.std(x, offsets=offsets, skip_nan=True), ww.softmax(square),
            ww.sum(x, take=offsets[:3]), ww.round_var(ww.moments_state(square, 0)),
            ww.sum(x, index=index, groups=1000), ww.argmin(x, index=index, groups=1000),
            ww.softmax(x, index=index, groups=1000), ww.bincount(index, 1000, x),
            *ww.histogram(x, 50, (-2, 2)), ww.histogram(x, edges)[0],
            ww.index_add(x[:1000] + 1, index, x),
            *ww.topk(x, 50), *ww.topk(x, 7, offsets=offsets), ww.median(x),
            ww.quantile(square, [0.1, 0.9], 0), ww.searchsorted(edges[1:], edges),
            ww.sample(ww.softmax(square), u, top_k=100, top_p=0.9),
        ]  # fmt: skip

    results, replay = captured(streamed, calls)
    bystanders = [streamed.put(np.full(count, 7, np.float32)) for _ in range(6)]
    for _ in range(2):
        x[:] = streamed.put(random.standard_normal(count, "f"))
        replay()
        for got, wanted in zip(results, calls(), strict=True):
            np.testing.assert_array_equal(streamed.get(got), streamed.get(wanted))
    assert streamed.get(results[0]) != 0
    assert all((streamed.get(each) == 7).all() for each in bystanders)


def test_a_graph_passes_counts_from_call_to_call(streamed):
    random, size = np.random.default_rng(1), 100_000
    keys, keep = streamed.put(np.zeros(size, np.int64)), streamed.put(np.zeros(size, bool))
    kept, firsts, values, counts = (streamed.put(np.zeros(size, np.int64)) for _ in range(4))
    offsets = streamed.put(np.zeros(size + 1, np.int64))
    live, runs, distinct = (streamed.put(np.zeros(1, np.int32)) for _ in range(3))

    def calls():
        ww.select(keys, keep, out=kept, count_out=live)
        ww.unique(kept, return_counts=True, out=(values, counts), count_out=distinct, count=live)
        ww.sort(kept, out=kept, count=live)
        ww.runs(kept, out=(firsts, offsets), count_out=runs, count=live)
        return ww.sum(kept, offsets=offsets, count=runs)

    sums, replay = captured(streamed, calls)
    for groups in 5000, 30:
        new_keys, new_keep = random.integers(0, groups, size), random.random(size) < 0.5
        keys[:], keep[:] = streamed.put(new_keys), streamed.put(new_keep)
        replay()
        wanted, times = np.unique(new_keys[new_keep], return_counts=True)
        assert streamed.get(runs) == streamed.get(distinct) == len(wanted)
        for got, right in (
            (firsts, wanted),
            (values, wanted),
            (counts, times),
            (sums, wanted * times),
        ):
            np.testing.assert_array_equal(streamed.get(got)[: len(wanted)], right)


def test_an_unchecked_short_out_is_reported_at_the_next_wait(streamed):
    mask, out = streamed.put(np.ones(5, bool)), streamed.put(np.zeros(3, np.int64))
    ww.flatnonzero(mask, out=out, count_out=streamed.put(np.array(0)), check=False)
    with pytest.raises(ValueError, match="5 results"):
        ww.synchronize(mask)
    ww.synchronize(mask)


def test_scratch_comes_from_the_librarys_allocator(streamed):
    x = streamed.put(np.arange(1 << 22, dtype=np.int32))
    if streamed.library == "torch":
        streamed.module.cuda.reset_peak_memory_stats()
        before = streamed.module.cuda.memory_allocated()
        ww.sort(x, out=x)
        assert streamed.module.cuda.max_memory_allocated() >= before + x.nbytes
        assert streamed.module.cuda.memory_allocated() == before
    else:
        pool = streamed.module.cuda.MemoryPool()
        with streamed.module.cuda.using_allocator(pool.malloc):
            ww.sort(x, out=x)
        assert (pool.used_bytes(), pool.total_bytes() >= x.nbytes) == (0, True)


def test_unchecked_offsets_are_reported_at_the_next_wait(streamed):
    x = streamed.put(np.ones(4))
    ww.sum(x, offsets=streamed.put(np.array([0, 9])), check=False)
    with pytest.raises(ValueError, match=r"offsets\[1\]"):
        ww.synchronize(x)
    ww.synchronize(x)


def test_an_unchecked_index_is_reported_at_the_next_wait(streamed):
    x, index = streamed.put(np.ones(3)), streamed.put(np.array([0, 9, 1]))
    ww.sum(x, index=index, groups=2, check=False)
    with pytest.raises(ValueError, match=r"index\[1\]"):
        ww.synchronize(x)
    ww.synchronize(x)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: ww.sum(x, index=x), "groups must be given"),
        (ww.bincount, "groups must be given"),
        (ww.unique, "size must be given"),
        (lambda x: ww.searchsorted(x, 2), "x must be an array"),
        (lambda x: ww.quantile(x, x), "q must be on the CPU"),
        (ww.histogram, "range or the edges must be given"),
        (lambda x: ww.histogram(x, [0, 1]), "the edges must be an array"),
    ],
)
def test_a_capture_refuses_what_would_wait(streamed, call, words):
    x = streamed.put(np.arange(4))

    def calls():
        with pytest.raises(ValueError, match=f"under graph capture, {words}"):
            call(x)
        return ww.sum(x)

    total, replay = captured(streamed, calls)
    replay()
    assert streamed.get(total) == 6


def test_arrays_on_two_devices_are_refused(streamed):
    with pytest.raises(ValueError, match="out is on the CPU, and the input on GPU 0"):
        ww.cumsum(streamed.put(np.ones(4)), out=np.ones(4))


def test_another_librarys_array_is_waited_for(streamed):
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    out = cupy.zeros(3) if streamed.library == "torch" else torch.zeros(3, dtype=float).cuda()
    with new_stream(streamed):
        assert ww.cumsum(streamed.put(np.ones(3)), out=out).tolist() == [1, 2, 3]


def test_a_tuning_is_for_one_gpu(streamed, tmp_path):
    x = streamed.put(np.ones(1 << 20))
    file = {"format": "warpwright-tuning", "version": 1, "settings": {"reduce.threads": 256}}
    try:
        (tmp_path / "t.json").write_text(json.dumps({**file, "gpu": ww.gpus()[0].name}))
        ww.set_tuning(tmp_path / "t.json")
        assert streamed.get(ww.sum(x)) == 1 << 20
        (tmp_path / "t.json").write_text(json.dumps({**file, "gpu": "Another"}))
        ww.set_tuning(tmp_path / "t.json")
        with pytest.raises(ValueError, match="made for 'Another'"):
            ww.sum(x)
    finally:
        ww.set_tuning(None)


def test_bad_offsets_in_a_graph_are_reported_where_it_is_replayed(streamed):
    x, offsets = streamed.put(np.ones(4)), streamed.put(np.array([0, 9]))
    _, replay = captured(streamed, lambda: ww.sum(x, offsets=offsets))
    replay()
    with pytest.raises(ValueError, match=r"graph had bad offsets: offsets\[1\]"):
        ww.synchronize(x)
    ww.release_memory()
    ww.synchronize(x)
