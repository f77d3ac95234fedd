"""What compilers and CMake say to a user whose setup is not ours."""

import ctypes
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
INCLUDE = ROOT / "include"
CXX = os.environ.get("CXX", "c++")


@pytest.fixture
def nvcc():
    return os.environ.get("CUDACXX") or pytest.skip("the build has no CUDA")


def run(*command, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("CUDA")}
    return subprocess.run(
        command,
        env={**inherited, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def errors_from(source, header, *command):
    source.write_text(f"#include <warpwright/{header}>\nint main() {{}}\n")
    shown = run(*command, f"-I{INCLUDE}", "-c", source, "-o", source.with_suffix(".o")).stdout
    return re.findall(r"error: .*", shown)


@pytest.mark.parametrize("header", ["warpwright.hpp", "blas.hpp"])
def test_an_older_standard_gets_one_error_that_names_the_flag(tmp_path, header):
    (error,) = errors_from(tmp_path / "app.cpp", header, CXX, "-std=c++17")
    assert "-std=c++20" in error


def test_each_cuda_header_names_the_flags_that_nvcc_lacks(tmp_path, nvcc):
    pages = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    headers = set(re.findall(r"(?:`|warpwright/cuda/)((?:warp/|block/)?\w+\.cuh)", pages))
    assert len(headers) >= 11
    for header in headers:
        (error,) = errors_from(tmp_path / "app.cu", f"cuda/{header}", nvcc, "-std=c++20")
        assert "-arch=sm_80" in error, header
    (error,) = errors_from(tmp_path / "app.cu", "cuda/reduce.cuh", nvcc)
    assert "-std=c++20 -arch=sm_80" in error
    assert errors_from(tmp_path / "app.cu", "warpwright.hpp", nvcc, "-std=c++20") == []


def nvrtc_complaints(nvcc, source, *flags):
    """NVRTC's warnings and errors, when it has no other headers than ours."""
    libraries = Path(nvcc).resolve().parents[1].glob("lib*/libnvrtc.so")
    nvrtc = ctypes.CDLL(next(libraries, None) or pytest.skip("the toolkit has no NVRTC"))
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    assert (
        nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), None, 0, None, None) == 0
    )
    options = [flag.encode() for flag in (f"-I{INCLUDE}", "-arch=sm_80", *flags)]
    array = (ctypes.c_char_p * len(options))(*options)
    status = nvrtc.nvrtcCompileProgram(program, len(options), array)
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert status == 0 or log.value
    return log.value.decode()


def test_nvrtc_compiles_every_piece(nvcc):
    source = (ROOT / "tests/builds/pieces.cu").read_text()
    assert nvrtc_complaints(nvcc, source, "-std=c++20") == ""
    assert "-std=c++20" in nvrtc_complaints(nvcc, source, "-std=c++17").splitlines()[0]


def test_a_source_for_nvrtc_may_define_standard_names_itself(nvcc):
    source = """
        namespace std { using int64_t = long long; using uint32_t = unsigned; }
        #include <warpwright/cuda/exact_accumulator.cuh>
        using namespace warpwright;
        __global__ void add_all(const bfloat16* items, std::int64_t* state) {
          exact_accumulator<bfloat16>::spill_storage spill;
          exact_accumulator<bfloat16> sum(spill);
          sum.add(items[threadIdx.x]);
          sum.atomic_add_to(state);
        }
    """
    assert nvrtc_complaints(nvcc, source, "-std=c++20") == ""


def stand_in(folder, name, output, status=0):
    (folder / name).write_text(f"#!/bin/sh\nprintf '{output}'\nexit {status}\n")
    (folder / name).chmod(0o755)
    return str(folder / name)


def configure(source, folder, *flags, **environment):
    library_only = ["-DWARPWRIGHT_BUILD_CLI=OFF", "-DWARPWRIGHT_BUILD_TESTS=OFF"]
    command = ["cmake", "-GNinja", "-S", source, "-B", folder / "build", *library_only, *flags]
    return run(*command, PATH=f"{folder}:{os.environ['PATH']}", **environment)


def architectures_in(done):
    assert done.returncode == 0, done.stdout
    return re.findall(r"CUDA architectures (.*)", done.stdout)


@pytest.mark.parametrize("version", ["12.0", "12.4"])
def test_an_old_cuda_is_refused_with_the_least_that_works(tmp_path, version):
    old = stand_in(tmp_path, "nvcc", f"Cuda compilation tools, release {version}, V{version}.1")
    done = configure(ROOT, tmp_path, CUDACXX=old)
    assert done.returncode != 0
    assert "needs CUDA 12.8 or later" in done.stdout


def test_a_native_build_has_code_for_this_machines_gpus_or_none(tmp_path, nvcc):
    def architectures(native, gpus, status=0):
        stand_in(tmp_path, "nvidia-smi", gpus, status)
        return architectures_in(
            configure(ROOT, tmp_path, f"-DWARPWRIGHT_NATIVE={native}", CUDACXX=nvcc)
        )

    assert architectures("ON", "No devices were found", status=6) == []
    assert architectures("ON", "7.5") == []
    assert architectures("ON", r"9.0\n9.0\n8.6\n") == ["90a-real;86-real"]
    assert architectures("ON", "99.9") == ["80-virtual"]
    assert architectures("OFF", "9.0") == ["80-real;90a-real;100-real;120-real;80-virtual"]


def test_an_offline_build_takes_an_older_cub_and_says_what_that_costs(tmp_path, nvcc):
    def peers(*flags):
        done = configure(ROOT, tmp_path, "-DWARPWRIGHT_BUILD_CLI=ON", *flags, CUDACXX=nvcc)
        assert done.returncode == 0, done.stdout
        return " ".join(done.stdout.split())

    stand_in(tmp_path, "pip3", "No matching distribution", status=1)
    peers()
    (tmp_path / "cub").mkdir()
    (tmp_path / "cub/version.cuh").write_text("#define CUB_VERSION 300200\n")
    said = peers(f"-DWARPWRIGHT_PEER_CCCL={tmp_path}")
    assert f"The CUB in {tmp_path}/ is older than 3.6" in said


def test_a_parent_projects_old_architecture_is_not_inherited(tmp_path, nvcc):
    (tmp_path / "app.cu").write_text("#include <warpwright/warpwright.hpp>\nint main() {}\n")
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(app LANGUAGES CXX CUDA)
        add_subdirectory("{ROOT}" warpwright)
        add_executable(app app.cu)
        target_link_libraries(app PRIVATE warpwright::warpwright)
    """)
    (chosen,) = architectures_in(configure(tmp_path, tmp_path, CUDACXX=nvcc))
    assert chosen.startswith("80-real;90a-real")
    named = configure(tmp_path, tmp_path, "-DCMAKE_CUDA_ARCHITECTURES=75;90")
    assert architectures_in(named) == ["90a-real;90-virtual"]
    # The user's file, and one of the library's that ptxas refuses for sm_75.
    objects = [
        "CMakeFiles/app.dir/app.cu.o",
        "warpwright/src/CMakeFiles/warpwright.dir/gemm/cuda/direct.cu.o",
    ]
    done = run("ninja", "-C", tmp_path / "build", *objects)
    assert done.returncode == 0, done.stdout


def test_block_rank_does_not_depend_on_strict_aliasing(tmp_path, nvcc):
    clang = shutil.which("clang++-22") or pytest.skip("clang++-22 is not installed")
    (tmp_path / "rank.cu").write_text("""
        #include <warpwright/cuda/block/rank.cuh>
        template <warpwright::rank_algorithm Algorithm>
        __global__ void rank(const unsigned* tile, int* places) {
          using ranker = warpwright::block_rank<128, 4, 4, Algorithm>;
          __shared__ typename ranker::storage storage;
          unsigned keys[4];
          int ranks[4];
          warpwright::block_load<ranker::order, 128>(tile, keys);
          ranker::rank(keys, 0, ranks, storage);
          warpwright::block_store<ranker::order, 128>(places, ranks);
        }
        template __global__ void rank<warpwright::rank_algorithm::basic>(const unsigned*, int*);
        template __global__ void rank<warpwright::rank_algorithm::memoize>(const unsigned*, int*);
        template __global__ void rank<warpwright::rank_algorithm::match>(const unsigned*, int*);
    """)
    toolkit = Path(nvcc).resolve().parents[1]
    command = [
        clang, "-std=c++20", "-O2", "-w", f"--cuda-path={toolkit}", "--cuda-gpu-arch=sm_80",
        "--cuda-device-only", f"-I{INCLUDE}", f"-I{toolkit}/include/cccl", "-S", "-emit-llvm",
        "-o", "-", tmp_path / "rank.cu",
    ]  # fmt: skip
    done = run(*command)
    assert done.returncode == 0, done.stdout
    # Type-based alias analysis must know every 16-bit access as one of bytes, which may alias all.
    nodes = dict(re.findall(r"^(!\d+) = !\{(.*)\}", done.stdout, re.M))
    tags = re.findall(r"(?:load|store) i16.*!tbaa (!\d+)", done.stdout)
    assert tags
    assert {nodes[nodes[tag].split(", ")[1]].split('"')[1] for tag in tags} == {"omnipotent char"}


def test_the_shared_library_exports_what_the_headers_declare_and_no_more():
    library = os.environ.get("WARPWRIGHT_SHARED") or pytest.skip("the build has no shared library")
    listing = run("nm", "--dynamic", "--defined-only", "--demangle", library).stdout
    exported = {re.split(r"[(\[]", line)[0].rpartition("::")[2] for line in listing.splitlines()}
    headers = "".join(path.read_text() for path in INCLUDE.rglob("*.hpp"))
    marked = re.findall(r"(?m)^ *(?:class )?WARPWRIGHT_API (?:(\w+) :|[^;(]*?([\w~]+)\()", headers)
    wanted = {function for _, function in marked if function}
    wanted |= {mark + exception for exception, _ in marked if exception for mark in ("", "~")}
    of_c = set(
        re.findall(r"(?m)^\w.* (ww_\w+)\(", (INCLUDE / "warpwright/warpwright.h").read_text())
    )
    assert {each.rpartition(" T ")[2] for each in exported} == wanted | of_c
