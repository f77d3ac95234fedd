# Short ways to set up, build and run. CMake does the work; see CMakePresets.json.
#   CUDAARCHS      the GPUs to compile for, such as 90a-real. Left out, `make` and `make packages`
#                  compile for the usual list, and the others for this machine's GPUs, or for none
#   CMAKE_FLAGS    extra flags for configuring, such as -DWARPWRIGHT_CUDA=OFF
#   PYTHON_GROUPS  more of pyproject.toml's groups for the tests, such as frameworks
#   BENCH_FLAGS    arguments for `warpwright bench`, such as --full
#   FUZZ_SECONDS   for each fuzzer; by default 120

.PHONY: all bench fuzz gpu-test lint packages sanitize test toolchains with-python
.NOTPARALLEL:

all:
	scripts/install-packages build test
	cmake --preset default -DWARPWRIGHT_NATIVE=OFF -DWARPWRIGHT_BUILD_TESTS=ON $(CMAKE_FLAGS)
	cmake --build --preset default

bench:
	scripts/install-packages build
	cmake --preset default -DWARPWRIGHT_NATIVE=ON -DWARPWRIGHT_BUILD_TESTS=OFF $(CMAKE_FLAGS)
	cmake --build --preset default --target warpwright_cli
	build/warpwright bench $(BENCH_FLAGS)

with-python:
	scripts/install-packages build test
	scripts/python-env test $(PYTHON_GROUPS)
	cmake --preset default -DWARPWRIGHT_NATIVE=ON -DWARPWRIGHT_BUILD_TESTS=ON \
	  -DWARPWRIGHT_BUILD_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/build/venv/bin/python $(CMAKE_FLAGS)

test: with-python
	cmake --build --preset default
	ctest --preset default

gpu-test: with-python
	scripts/python-env gpu
	cmake --build --preset default
	scripts/gpu-test build

# The CUDA code is checked on a machine without a GPU too.
lint: export CUDAARCHS ?= 90a-real
lint: with-python
	scripts/install-packages lint
	scripts/python-env lint
	scripts/lint

packages: all
	scripts/install-packages packages
	tests/packages/run build

fuzz:
	scripts/install-packages build fuzz
	tests/fuzz/run $(FUZZ_SECONDS)

sanitize:
	scripts/install-packages build test
	cmake --preset sanitize
	cmake --build --preset sanitize
	ctest --preset sanitize

toolchains:
	scripts/install-packages build test toolchains
	tests/builds/toolchains
