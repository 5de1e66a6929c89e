PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt

.PHONY: run test test-slow lint docs install install-dev always

run: install
	$(BIN)/python run.py $(ARGS)

# Each file goes to one of two workers, so that its tests share their fixtures.
# Without the wait policy, torch's idle threads spin on the other worker's core.
PYTEST := OMP_WAIT_POLICY=PASSIVE $(BIN)/python -m pytest --numprocesses=2 --dist=loadfile
SLOW := browser or install or integration or model or process or simulation

test: install-dev
	$(PYTEST) -m "not ($(SLOW))" $(ARGS)

test-slow: install-dev
	$(PYTEST) -m "$(SLOW)" $(ARGS)

docs: install-dev
	$(BIN)/python docs/generate_reference.py

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

install: .venv/installed
install-dev: .venv/installed-dev

.venv/installed: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable ".[joblib,slurm,postgres,ray]" --group dev
	@touch $@

# The .venv is kept only if this Python created it and its pip runs from this directory. pip fails after an
# in-place Python upgrade or a move of the checkout, and reports another directory in a copy.
.venv/pyvenv.cfg: always
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 14) or sys.exit("Error: thinc-humor needs Python 3.14 or later, and %s is %d.%d. Deactivate any older .venv, or name a Python, as in: make PYTHON=python3.14 run" % ((sys.executable,) + sys.version_info[:2]))'
	@[ "$$($(PYTHON) -c 'import sys; print(sys.executable)')" -ef $(BIN)/python ] \
		&& $(BIN)/pip --version 2>/dev/null | grep -qF "from $$(pwd -P)/.venv/" \
		|| { echo "Making a new .venv with $$($(PYTHON) --version)."; rm -rf .venv && $(PYTHON) -m venv .venv; }
