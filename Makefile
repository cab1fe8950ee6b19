PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: up test test-lowest lint pins

up: .venv/installed
	@exec $(BIN)/halocline up $(ARGS)

# Most of the time goes on waiting for real processes, so there are more workers than a small machine has cores.
test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 5 --dist loadgroup $(ARGS)

# With the oldest version of each dependency that pyproject.toml allows. By default, a short run that uses most.
LOWEST_TESTS := tests/test_doctests.py tests/files/test_ais_log.py tests/files/test_geojson.py tests/cli/test_levels.py \
	tests/site/test_ais.py tests/wire/test_connection.py tests/gateway/test_websocket.py \
	tests/stages/ingest/test_stage.py \
	tests/deploy/test_credentials.py::test_a_sensor_can_publish_its_own_feed_and_nothing_else
LOWEST := $(BIN)/uv pip install --quiet --python .venv/lowest
test-lowest: .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(LOWEST) --resolution lowest-direct --editable '.[figures]'
	$(BIN)/uv pip freeze --quiet --python .venv/lowest --exclude-editable >.venv/lowest/pins.txt
	$(LOWEST) --constraint .venv/lowest/pins.txt \
		hypothesis psutil pynmea2 pytest pytest-asyncio pytest-timeout pytest-xdist pyyaml xarray
	.venv/lowest/bin/pytest -q $(or $(ARGS),$(LOWEST_TESTS))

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
