"""The package in a process that it shares: with other threads' limits, with fork, and at exit."""

import os
import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import os
import numpy as np
import warpwright as ww

ONES = np.ones(1 << 22, np.float32)

def threads_started_by_a_sum():
    before = set(os.listdir("/proc/self/task"))
    assert ww.sum(ONES) == 1 << 22
    return len(set(os.listdir("/proc/self/task")) - before)
"""

needs_two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is one CPU")


def printed_by(code, first="", **environment):
    """What a new interpreter prints. It must exit with status 0 and no complaint."""
    inherited = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", first + PRELUDE + textwrap.dedent(code)],
        env={**inherited, **environment},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_a_data_loaders_worker_sums_within_its_limit_after_a_threaded_torch_call():
    pytest.importorskip("torch")
    code = """
        import torch

        class Sums(torch.utils.data.Dataset):
            def __len__(self):
                return 2

            def __getitem__(self, index):
                return threads_started_by_a_sum()

        torch.set_num_threads(2)
        torch.ones(1 << 22).exp().sum()
        for _ in range(2):  # Before the parent has threads of ours, and after.
            loader = torch.utils.data.DataLoader(
                Sums(), None, num_workers=2, multiprocessing_context="fork"
            )
            print(*loader)
            ww.sum(ONES)
    """
    assert printed_by(code) == ["0"] * 4


@needs_two_cpus
def test_a_call_follows_torchs_limit_on_any_thread_unless_a_count_is_named():
    pytest.importorskip("torch")
    code = """
        from concurrent.futures import ThreadPoolExecutor
        import torch

        torch.set_num_threads(1)
        print(threads_started_by_a_sum(), end=" ")
        print(ThreadPoolExecutor().submit(threads_started_by_a_sum).result())
        torch.set_num_threads(2)
        print(threads_started_by_a_sum())
        ww.set_cpu_threads(5)
        print(threads_started_by_a_sum())
    """
    assert printed_by(code) == ["0", "0", "1", "3"]


@needs_two_cpus
@pytest.mark.parametrize("runtime", ["libgomp.so.1", "libomp.so.5"])
def test_a_call_follows_an_openmp_runtime_and_leaves_its_limit_alone_at_a_fork(runtime):
    load = f"import ctypes; omp = ctypes.CDLL({runtime!r})"
    if subprocess.run([sys.executable, "-c", load], capture_output=True).returncode != 0:
        pytest.skip(f"{runtime} is not installed")
    code = f"""
        import threading
        {load}

        omp.omp_set_num_threads(1)
        print(threads_started_by_a_sum())
        omp.omp_set_num_threads(2)
        print(threads_started_by_a_sum())

        omp.omp_set_num_threads(7)
        done = threading.Event()

        def keep_summing():
            while not done.is_set():
                ww.sum(ONES)

        threading.Thread(target=keep_summing).start()
        for _ in range(20):
            if os.fork() == 0:
                os._exit(int(ww.sum(ONES) != 1 << 22))
            assert os.wait()[1] == 0
        done.set()
        print(omp.omp_get_max_threads())
    """
    assert printed_by(code) == ["0", "1", "7"]


@needs_two_cpus
def test_the_environments_limit_holds_with_no_openmp_in_the_process():
    assert printed_by("print(threads_started_by_a_sum())", OMP_NUM_THREADS="1") == ["0"]
    assert printed_by("print(threads_started_by_a_sum())", OMP_NUM_THREADS="2,1") == ["1"]


@needs_two_cpus
def test_a_thread_that_openmp_has_bound_to_one_cpu_still_gets_helpers():
    code = """
        import ctypes

        ctypes.CDLL("libgomp.so.1").omp_set_num_threads(2)
        print(len(os.sched_getaffinity(0)), threads_started_by_a_sum())
    """
    assert printed_by(code, OMP_PROC_BIND="true", OMP_PLACES="threads") == ["1", "1"]


@pytest.mark.parametrize("spare_megabytes", [4, 100])
@pytest.mark.parametrize("named", [0, 1000])
def test_a_capped_address_space_gives_a_result_or_a_memory_error(spare_megabytes, named):
    code = f"""
        import resource

        ww.set_cpu_threads({named})
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + ({spare_megabytes} << 20), -1))
        print(int(ww.sum(ONES)))
        try:
            print(ww.sort(ONES, out=ONES)[0])
        except MemoryError:
            print(1.0)
    """
    assert printed_by(code, OMP_NUM_THREADS="2000", OPENBLAS_NUM_THREADS="1") == ["4194304", "1.0"]


@pytest.mark.parametrize("items", ["ONES[:10]", "ONES"])
def test_python_may_exit_while_daemon_threads_are_in_calls(changeable, items):
    on_torchs_gpu = (changeable.library, changeable.device) == ("torch", "cuda")
    code = f"""
        import threading, time
        import {changeable.library} as library

        x = library.asarray({items}){".cuda()" if on_torchs_gpu else ""}

        def keep_calling():
            out = ww.sort(x)
            while True:
                ww.sort(x, out=out)

        for _ in range(3):
            threading.Thread(target=keep_calling, daemon=True).start()
        time.sleep(0.5)
        print("done")
    """
    assert printed_by(code) == ["done"]


def test_an_exit_handler_may_still_wait_for_a_daemon_threads_call():
    code = """
        import threading

        handlers_started = threading.Event()
        worker = threading.Thread(
            target=lambda: handlers_started.wait() and print(ww.sum([1, 2])), daemon=True
        )
        worker.start()
    """
    # Registered before the package is imported, so it runs after the package's own.
    first = "import atexit; atexit.register(lambda: (handlers_started.set(), worker.join()))"
    assert printed_by(code, first) == ["3"]


@pytest.mark.parametrize(("setting", "lines"), [("1", 2), ("0", 0), ("", 0)])
def test_the_trace_prints_the_routes_that_routes_of_gives(setting, lines):
    code = "print(*ww.routes_of(lambda: (ww.sum(ONES), ww.cumsum(ONES))), sep=',')"
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + code],
        env={**os.environ, "WARPWRIGHT_TRACE": setting},
        capture_output=True,
        text=True,
        check=True,
    )
    routes = ["sum on cpu: slices", "scan on cpu: chunks"]
    assert done.stdout.strip().split(",") == routes
    assert done.stderr.splitlines() == [f"warpwright: {route}" for route in routes[:lines]]
