PYTHON ?= python3
# The editable install rebuilds changed C on import, and finds meson and ninja on the PATH.
export PATH := $(CURDIR)/.venv/bin:$(PATH)
BIN := .venv/bin
C_FILES = $(shell find src_c tests/c csfm examples -name '*.[ch]')

.PHONY: demo test docs lint format test-c test-pretrained test-browser test-arm test-windows fuzz bench wheel clean

demo: .venv/ready
	$(BIN)/python examples/demo.py

test: .venv/ready
	$(BIN)/python -m pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

# Downloads two small models, so `make test` leaves it out. The pin keeps CI on one build of torch.
test-pretrained: LOWEST = $(BIN)/pip install -q --no-compile --target build/lowest
test-pretrained: .venv/ready
	$(BIN)/pip install -q torch==2.13.0
	$(BIN)/pip install -q --no-build-isolation -e '.[pretrained]'
	$(BIN)/python -m pytest -q tests/pretrained/real_models.py
	# Again with the lowest versions that the extra admits, in front of the installed ones.
	rm -rf build/lowest
	$(LOWEST) $$(grep -oE '"transformers>=[0-9.]+' pyproject.toml | tr -d '"' | tr '>' =)
	$(LOWEST) --no-deps $$(grep -oE 'sentence-transformers>=[0-9.]+' pyproject.toml | tr '>' =)
	PYTHONPATH=build/lowest $(BIN)/python -m pytest -q --disable-plugin-autoload tests/pretrained/real_models.py

# Needs Chromium and its driver.
test-browser: .venv/ready
	$(BIN)/python -m pytest -q tests/browser/test_page.py

test-arm test-windows:
	tools/test-cross $(@:test-%=%)

docs: .venv/docs
	$(BIN)/python -m sphinx --quiet --fail-on-warning --keep-going docs build/html

.venv/docs: .venv/ready
	$(BIN)/pip install -q --no-build-isolation -e '.[docs]'
	touch $@

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@# It reads the sources, which the editable install's import hook would hide.
	MESONPY_EDITABLE_SKIP=$$(printf %s: $(CURDIR)/build/cp3*) $(BIN)/lint-imports --no-cache
	$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/cython-lint csfm/_native/*.pyx csfm/*/*.pxd examples/native/*.pyx

format: .venv/ready
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/clang-format -i $(C_FILES)

test-c: build/address/build.ninja build/thread/build.ninja
	UBSAN_OPTIONS=halt_on_error=1 $(BIN)/meson test -C build/address --print-errorlogs
	$(BIN)/meson test -C build/thread --print-errorlogs

build/address/build.ninja: SANITIZERS = address,undefined
build/thread/build.ninja: SANITIZERS = thread
build/address/build.ninja build/thread/build.ninja: | .venv/ready
	$(BIN)/meson setup $(@D) -Dpython=false -Dwerror=true -Dbuildtype=debugoptimized \
		-Db_sanitize=$(SANITIZERS) -Db_lundef=false

FUZZ_SECONDS ?= 600
FUZZ_TARGETS = tables records sheets binary numerals svmlight labels models journals
SANITIZED = build/fuzz/sanitized

fuzz: $(FUZZ_TARGETS:%=fuzz-%) fuzz-native

fuzz-%: .venv/atheris
	$(BIN)/python -m fuzz $* $(FUZZ_SECONDS)

# Needs Clang. The library that atheris ships holds both libFuzzer and the sanitizers' runtime.
fuzz-native: .venv/atheris
	CC=clang $(BIN)/pip install -q --no-build-isolation --no-deps --upgrade --target $(SANITIZED) . \
		-Cbuild-dir=$(SANITIZED)-build -Csetup-args=-Db_lundef=false -Csetup-args=-Doptimization=1 \
		-Csetup-args=-Dc_args='-g1 -fsanitize=address,undefined,fuzzer-no-link'
	LD_PRELOAD=$$($(BIN)/python -c 'import atheris; print(atheris.path())')/asan_with_fuzzer.so \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=halt_on_error=1 \
		PYTHONPATH=$(SANITIZED):. $(BIN)/python -P -m fuzz native $(FUZZ_SECONDS)

.venv/atheris: .venv/ready
	$(BIN)/pip install -q atheris
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q meson-python meson ninja Cython numpy
	$(BIN)/pip install -q --no-build-isolation -e '.[dev]'
	touch $@

bench: .venv/peers
	$(BIN)/python -m bench.speed.kernels --avx2
	$(BIN)/python -m bench.speed.sfm
	$(BIN)/python -m bench.speed.margin

# Some peers come as source, and the setuptools of a new environment cannot build their wheels.
.venv/peers: .venv/ready
	$(BIN)/pip install -q 'setuptools>=70.1'
	$(BIN)/pip install -q --no-build-isolation -e '.[bench]'
	touch $@

wheel:
	PYTHON=$(PYTHON) tools/build-wheel

clean:
	rm -rf .venv build
