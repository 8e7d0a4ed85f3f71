# PyBullet has wheels only up to Python 3.11, so that is preferred where it is installed.
PYTHON ?= $(shell python3.11 -c "" 2>/dev/null && echo python3.11 || echo python3)
BIN := .venv/bin
COMPILE := $(BIN)/uv pip compile -q pyproject.toml --universal --python-version 3.11 --no-header --no-annotate

.PHONY: demo test lint bench evidence pins

demo: .venv/ready
	$(BIN)/polysense demo

test: .venv/dev
	$(BIN)/pytest -q -n 2

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/dev .venv-peers/ready
	$(BIN)/python -m benchmarks --peer-python .venv-peers/bin/python

evidence: .venv/dev
	$(BIN)/python -m evidence
	$(BIN)/python -m evidence.agents
	$(BIN)/python -m evidence.rescue
	$(BIN)/python -m evidence.learning
	$(BIN)/python -m evidence.scale
	$(BIN)/python -m evidence.gap
	$(BIN)/python -m evidence.clocks

pins: .venv/ready
	$(BIN)/pip install -q uv
	$(COMPILE) --all-extras -o requirements-dev.txt
	$(COMPILE) -c requirements-dev.txt -o requirements.txt

.venv/ready: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements.txt
	$(BIN)/pip install -q --no-deps -e .
	touch $@

# The extras and the tools. torch makes these several gigabytes, so the demo does without them.
.venv/dev: .venv/ready requirements-dev.txt
	$(BIN)/pip install -q -r requirements-dev.txt
	touch $@

.venv-peers/ready: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install -q -r $<
	touch $@
