# Everything is installed into .venv. ARGS is passed on: make run ARGS="--port 9000".

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
RUNTIME := .venv/runtime-installed
DEV := .venv/dev-installed
MANUAL_SOURCES := mkdocs.yml CHANGELOG.md $(shell find docs -type f -not -name '*.pyc')

.PHONY: run install test test-long faults lint lint-code docs manual screenshots bench benchmark

run: $(RUNTIME)
	@exec $(BIN)/jobdeck serve $(ARGS)

install: $(DEV)

test: $(DEV)
ifdef ARGS
	$(BIN)/pytest $(ARGS)
else
	@$(BIN)/python -m tests.run usual
endif

test-long: $(DEV)
	@$(BIN)/python -m tests.run long

lint: lint-code manual

lint-code: $(DEV)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m django makemigrations --check --dry-run --settings tests.settings

docs: $(DEV)
	$(BIN)/python -m scheduler.adapters.feature_table docs/admins/schedulers/index.md
	@$(MAKE) --no-print-directory manual

# A broken link or anchor, or a page that is not in mkdocs.yml, fails the build.
manual: $(DEV)
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict
	@touch $(RUNTIME)

screenshots: $(DEV)
	$(BIN)/pytest tests/screenshots/tutorial.py tests/screenshots/slurm_site.py

faults: $(DEV)
	$(BIN)/pytest -s $(ARGS) tests/faults

JOBS ?= 10000
bench: $(DEV)
	JOBDECK_TEST_JOBS=$(JOBS) $(BIN)/pytest -s $(ARGS) tests/benchmarks/queue/speed.py

# A process for each file, so that one benchmark's servers do not slow the next.
benchmark: $(DEV)
	@status=0; \
	for file in tests/benchmarks/*.py; do $(BIN)/pytest -s $(ARGS) "$$file" || status=1; done; \
	exit $$status

# Installing builds the manual, so `make run` needs no MkDocs in .venv.
$(RUNTIME): pyproject.toml constraints.txt package-lock.json $(MANUAL_SOURCES) | $(BIN)/pip
	@echo "Installing Jobdeck into .venv ..."
	@$(INSTALL) --editable .
	@touch $@

$(DEV): pyproject.toml constraints.txt package-lock.json | $(BIN)/pip
	@echo "Installing Jobdeck and its development tools into .venv ..."
	@$(INSTALL) --editable '.[dev]'
	@touch $@ $(RUNTIME)

# pip comes last, so an attempt that failed halfway is made again.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
	    found=$$($(PYTHON) --version 2>&1) || found="not installed"; \
	    echo "Jobdeck needs Python 3.11 or later, and $(PYTHON) is $$found." >&2; \
	    echo "Name a newer one: make $(or $(MAKECMDGOALS),run) PYTHON=python3.12" >&2; \
	    exit 1; \
	}
	@$(PYTHON) -m venv .venv
