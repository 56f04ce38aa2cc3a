PYTHON ?= python3
VENV ?= .venv
DEVICE ?= auto
BIN := $(VENV)/bin
READY := $(VENV)/.installed

.PHONY: install demo results gpu-check lint test test-all format

install: $(READY)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/harness run --method corpusbrainpp --ablation random_rehearsal

results: $(READY)
	$(BIN)/python -m benchmarks.publish
	$(BIN)/python -m benchmarks.pictures

# It installs nothing, so that it runs on a machine without a network: PYTHON must have torch and transformers.
gpu-check: CHECKER = $(if $(wildcard $(READY)),$(BIN)/python,$(PYTHON))
gpu-check:
	HF_HUB_OFFLINE=1 $(CHECKER) -m benchmarks.device_check --device $(DEVICE)
	HF_HUB_OFFLINE=1 $(CHECKER) -m benchmarks.device_speed --device $(DEVICE)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest -n 2 -m 'not integration'

$(VENV)/.extras: $(READY)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev,faiss,irds,lucene,peers,postgres,ray]'
	touch $@

test-all: test $(VENV)/.extras
	$(BIN)/pytest -n 2 -m integration

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
