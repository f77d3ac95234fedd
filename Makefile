# Short ways to set up, build and run. CMake does the work; see CMakePresets.json.
#   CMAKE_FLAGS    extra flags for configuring, such as -DWARPWRIGHT_CUDA=OFF
#   PYTHON_GROUPS  more of pyproject.toml's groups for the tests, such as frameworks
#   BENCH_FLAGS    arguments for `warpwright bench`, such as --full
#   FUZZ_SECONDS   for each fuzzer; by default 120

.PHONY: all bench configure fuzz gpu-test lint packages sanitize test with-python
.NOTPARALLEL:

all: configure
	cmake --build --preset default

configure:
	scripts/install-packages build
	cmake --preset default $(CMAKE_FLAGS)

bench: configure
	cmake --build --preset default --target warpwright_cli
	build/warpwright bench $(BENCH_FLAGS)

with-python:
	scripts/install-packages build test
	scripts/python-env test $(PYTHON_GROUPS)
	cmake --preset default -DWARPWRIGHT_BUILD_PYTHON=ON \
	  -DPython_EXECUTABLE=$(CURDIR)/build/venv/bin/python $(CMAKE_FLAGS)

test: with-python
	cmake --build --preset default
	ctest --preset default

gpu-test: with-python
	scripts/python-env gpu
	cmake --build --preset default
	scripts/gpu-test build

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
	scripts/install-packages build
	cmake --preset sanitize
	cmake --build --preset sanitize
	ctest --preset sanitize
