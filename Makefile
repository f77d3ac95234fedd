# Short ways to set up, build and run. CMake does the work; see CMakePresets.json.
#   CMAKE_FLAGS  extra flags for configuring, such as -DWARPWRIGHT_CUDA=OFF
#   BENCH_FLAGS  arguments for `warpwright bench`, such as --full

.PHONY: all bench configure gpu-test lint sanitize test
.NOTPARALLEL:

all: configure
	cmake --build --preset default

configure:
	scripts/install-packages build
	cmake --preset default $(CMAKE_FLAGS)

bench: configure
	cmake --build --preset default --target warpwright_cli
	build/warpwright bench $(BENCH_FLAGS)

test: all
	ctest --preset default

gpu-test: all
	scripts/gpu-test build

lint: configure
	scripts/install-packages lint
	scripts/lint

sanitize:
	scripts/install-packages build
	cmake --preset sanitize
	cmake --build --preset sanitize
	ctest --preset sanitize
