PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: up test test-lowest lint pins

up: .venv/installed
	@exec $(BIN)/halocline up $(ARGS)

# Most of the time goes on waiting for real processes, so there are more workers than a small machine has cores.
test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 4 --dist loadgroup $(ARGS)

# With the oldest version of each dependency that pyproject.toml allows.
test-lowest: .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install --quiet --python .venv/lowest --resolution lowest-direct --editable .
	$(BIN)/uv pip install --quiet --python .venv/lowest hypothesis psutil pytest pytest-asyncio pytest-timeout pytest-xdist
	.venv/lowest/bin/pytest $(or $(ARGS),tests/deploy/test_credentials.py tests/gateway/test_access.py tests/system/test_up.py)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy examples/click-detector/halocline_clicks.py
	$(BIN)/lint-imports --no-cache
	npm install --no-package-lock --no-audit --no-fund --silent
	npm run --silent check

pins:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		pyproject.toml --output-file constraints.txt

# A venv without pip is one whose making failed. One that is made here goes again if the installation fails,
# so that the next try can use another PYTHON.
define install
@set -e; if ! $(BIN)/python -m pip --version >/dev/null 2>&1; then \
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Halocline needs Python 3.11 or newer: try make PYTHON=python3.11")'; \
	trap 'rm -rf .venv' EXIT; \
	$(PYTHON) -m venv --clear .venv; \
fi; \
echo "Installing into .venv"; $(INSTALL) $(1); trap - EXIT
endef

# It is missing too if the Python that it links to has gone.
$(BIN)/python:

.venv/installed: pyproject.toml constraints.txt $(BIN)/python
	$(call install,.)
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt $(BIN)/python
	$(call install,'.[dev]')
	@touch $@ .venv/installed
