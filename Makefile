PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALLED := .venv/.installed
PIP_INSTALL := .venv/bin/python -m pip install --quiet --no-compile -c constraints.txt

export PATH := $(BIN):$(PATH)
# Every stage is a new process, and would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE
export DVC_NO_ANALYTICS := 1
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: install lock latest repro review test pytest exhaustive quick lint ui llm-server prune

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt scripts/dvc
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "unshortcut needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	@# The locked pip comes first, because --build-constraint needs pip 25.3.
	$(PIP_INSTALL) pip
	$(PIP_INSTALL) --build-constraint constraints.txt -e '.[dev]'
ifneq ($(PRECOMPILE),no)
	@# pip would compile on one core. Some packages ship files that are not meant to compile.
	@.venv/bin/python -W ignore -m compileall -qq -j0 -x '/tests?/' .venv/lib src || true
endif
	cp scripts/dvc .venv/bin/dvc
	touch $@

# Regenerate constraints.txt. Pins stay unless LOCK_OPTIONS has `--upgrade-package NAME` or `--upgrade`.
lock:
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	$(PIP_INSTALL) uv
	.venv/bin/uv pip compile --quiet pyproject.toml --extra dev --group build --universal \
		--python-version 3.11 --no-annotate --custom-compile-command 'make lock' \
		--output-file constraints.txt $(LOCK_OPTIONS)

# Install the wheel without the lock on the newest Python, and run the README's example and a project.
LATEST_PYTHON ?= python3.14
latest:
	scripts/check_latest.sh $(LATEST_PYTHON)

repro: install
	@.venv/bin/python -m unshortcut.stages study $(STUDY)

# Answer the demo's suspects yourself. The answers go to a scratch file, which starts empty.
review: install
	@mkdir -p .cache && rm -f .cache/demo-answers.yaml
	@.venv/bin/unshortcut review data/demo.csv --concept-file .cache/demo-answers.yaml

# A file's tests may share a project, so each file stays with one worker.
PYTEST := OMP_NUM_THREADS=1 .venv/bin/python -m pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

test: lint pytest

pytest: install
	$(PYTEST) -m 'not exhaustive' --durations=15

exhaustive: install
	$(PYTEST) -m exhaustive

quick: install
	$(PYTEST) -m 'not slow and not exhaustive'

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

PORT ?= 5000
ui: install
	.venv/bin/unshortcut ui --port $(PORT)

# A small OpenAI-compatible server on this machine, for trying out the LLM stages.
LLM ?= HuggingFaceTB/SmolLM2-1.7B-Instruct
LLM_PORT ?= 8000
llm-server: install
	.venv/bin/python scripts/llm_server.py $(LLM) $(LLM_PORT)

# Delete the cache of finished runs. Results in DVC and MLflow stay; a rerun of a train stage trains anew.
prune:
	rm -rf .cache/cells .cache/predictions
