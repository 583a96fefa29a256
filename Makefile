PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: sim setup test quick gallery bench

sim: setup
	@test -n "$(CONFIG)" || { echo "usage: make sim CONFIG=configs/NAME.yaml [ARGS=...]" >&2; exit 2; }
	@$(BIN)/simstudy run "$(CONFIG)" $(ARGS)

setup: .venv/installed

test: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n auto $(ARGS)

quick: .venv/installed-for-tests
	$(BIN)/pytest -q -n auto -m "not slow" $(ARGS)

# Elsewhere the tests of R functions run if rpy2 is there, and are skipped if it is not.
ifdef SIMSTUDY_TESTS_NEED_PROGRAMS
test: .venv/installed-for-r
endif

gallery: setup
	@$(BIN)/simstudy gallery $(ARGS)

bench: .venv/installed-for-bench
	@$(BIN)/python -m benchmarks $(ARGS)

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "simstudy needs Python 3.11 or later: name one with PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-for-tests: .venv/installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[test,lint]"
	@touch $@

.venv/installed-for-r: .venv/installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check \
		"$$(Rscript -e 'cat(if (getRversion() < "4.5") "rpy2<3.6" else "rpy2")')"
	@touch $@

.venv/installed-for-bench: .venv/installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[bench]"
	@touch $@
