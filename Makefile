# PyBullet has wheels only up to Python 3.11, so that is preferred where it is installed.
PYTHON ?= $(shell python3.11 -c "" 2>/dev/null && echo python3.11 || echo python3)
BIN := .venv/bin
REAL := --real "$(POLYSENSE_REAL_DATA)"
COMPILE := $(BIN)/uv pip compile -q pyproject.toml --universal --python-version 3.11 --no-header --no-annotate

.PHONY: demo test wheel lint bench evidence pins

demo: .venv/ready
	$(BIN)/polysense demo

test: .venv/dev
	$(BIN)/pytest -q -n 2 --dist worksteal

# As a stranger would: in a new environment, away from the checkout, with empty caches.
wheel: .venv/ready
	rm -rf dist && $(BIN)/pip wheel -q --no-deps -w dist .
	away=$$(mktemp -d) && trap 'rm -rf "$$away"' EXIT && cd "$$away" && $(PYTHON) -m venv env \
		&& env/bin/pip install -q -c "$(CURDIR)/requirements.txt" "$(CURDIR)"/dist/*.whl \
		&& POLYSENSE_CACHE=cache env/bin/polysense demo && test -s demo/episode-2.html

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/dev .venv-peers/ready
	$(BIN)/python -m benchmarks --peer-python .venv-peers/bin/python

# It takes over an hour, and needs the real recordings that docs/validation.md lists.
evidence: .venv/dev
	@test -d "$(POLYSENSE_REAL_DATA)" || { echo "set POLYSENSE_REAL_DATA: see docs/validation.md"; exit 1; }
	$(BIN)/python -m validation
	$(BIN)/python -m validation.agents
	$(BIN)/python -m validation.rescue
	$(BIN)/python -m validation.learning
	$(BIN)/python -m validation.scale
	$(BIN)/python -m validation.gap
	$(BIN)/python -m validation.clocks
	$(BIN)/polysense reproduce nao --out build/nao
	$(BIN)/polysense reproduce star-nose $(REAL) --out build/star-nose
	$(BIN)/polysense reproduce capsule $(REAL) --out build/capsule
	$(BIN)/polysense reproduce shapes $(REAL) --backbone timm/inception_v3.tv_in1k --out build/shapes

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
