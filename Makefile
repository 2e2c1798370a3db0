# A thin front for CMake and scripts/. Each target first installs the packages that it lacks.
BUILD ?= build
PREFIX ?= /usr/local
PYTHON ?= /usr/bin/python3
# Tests mostly wait, so more of them run at once than there are cores.
TEST_JOBS ?= 8

export MANGROVE_BIN = $(abspath $(BUILD))/bin
configure = cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS)

.PHONY: all test demo bench install package bundle lint clean
.NOTPARALLEL:

all:
	@scripts/install-packages build
	$(configure)
	cmake --build $(BUILD) --target mangrove salt-api

test:
	@scripts/install-packages build test
	$(configure) -DMANGROVE_TESTS=ON
	cmake --build $(BUILD)
	cd $(BUILD) && ctest --parallel $(TEST_JOBS) --output-on-failure
	$(PYTHON) -m pytest -q -rs -n $(TEST_JOBS) --dist loadgroup --timeout 300 $(PYTEST_FLAGS)

demo: all
	@scripts/demo

bench:
	@scripts/install-packages build bench
	$(configure)
	cmake --build $(BUILD) --target mangrove mangrove-swarm floor-peer nats-peer
	PYTHONPATH=integration-tests $(PYTHON) bench/run.py $(BENCH_FLAGS)

install: all
	cmake --build $(BUILD) --target manual mangrove-swarm
	cmake --install $(BUILD) --prefix $(PREFIX)

package: all
	@scripts/install-packages package
	cmake --build $(BUILD) --target manual
	deploy/build-packages $(BUILD)

bundle: all
	cmake --build $(BUILD) --target manual
	deploy/build-bundle $(BUILD)

lint:
	@scripts/install-packages build test lint bench
	$(configure) -DMANGROVE_TESTS=ON
	scripts/lint $(BUILD)

clean:
	rm -rf $(BUILD)
