PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# The oldest Paddle and OpenCV that are supported. Paddle 2.6 needs NumPy 1.
OLD_VENV ?= .venv-old
OLD_PAIR := paddlepaddle==2.6.2 'opencv-python-headless<4.11' 'numpy<2'

.PHONY: demo test test-old test-wheel with-dali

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

# The loader's tests again, on the old pair.
test-old: $(OLD_VENV)/.installed
	$(OLD_VENV)/bin/pytest tests/loader tests/image tests/build tests/datasets tests/samplers

# Build the wheel, and use it in a clean environment outside the checkout.
test-wheel: $(VENV)/.installed-dev
	rm -rf build dist
	$(BIN)/python -m build --outdir dist . > /dev/null
	PYTHON=$(PYTHON) tests/package/use_installed.sh "$$(echo $(CURDIR)/dist/*.whl)[cpu]"

# Add DALI (1 GB), without which its tests are skipped. It runs without a GPU.
with-dali: $(VENV)/.installed
	$(BIN)/pip install --quiet -e '.[dali]'

$(OLD_VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(OLD_VENV)
	$(OLD_VENV)/bin/pip install --quiet -e '.[cpu,dev]' $(OLD_PAIR)
	touch $@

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
