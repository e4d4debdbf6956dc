PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test

# Train a small model on generated images.
demo: $(VENV)/.installed data/demo/val_list.txt
	$(BIN)/python tools/train.py -c configs/quickstart.yaml

# Check style, types and the direction of imports, then run the tests.
test: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

data/demo/val_list.txt: tools/make_demo_data.py | $(VENV)/.installed
	$(BIN)/python tools/make_demo_data.py data/demo

$(VENV)/.installed: pyproject.toml requirements.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -r requirements.txt
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install --quiet -e '.[dev]'
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
