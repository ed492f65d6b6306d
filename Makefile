PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-lowest lint bench bench-wide bench-tracking gpu-check install

demo: install
	$(BIN)/posearena demo --out runs/demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

# The same tests, with every dependency at its lower bound.
test-lowest: install
	$(BIN)/python -m pip install uv
	$(BIN)/uv venv --clear --python $(PYTHON) build/lowest
	$(BIN)/uv pip install --python build/lowest --resolution lowest-direct --editable ".[test]"
	OMP_NUM_THREADS=1 build/lowest/bin/pytest --numprocesses 2 --dist worksteal

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# make bench ROWS="decode_paf score_coco" OPTIONS=--unseen
bench: install
	$(BIN)/python -m bench $(ROWS) $(OPTIONS)

# make bench-wide SECTIONS="predict video" OPTIONS="--frames 200"
bench-wide: install
	$(BIN)/python -m bench.wide $(SECTIONS) $(OPTIONS)

# make bench-tracking SEQUENCES=data/MOT17/train MODEL=runs/top-down-resnet OPTIONS=--quick
bench-tracking: install
	$(BIN)/python -m bench.pedestrians $(SEQUENCES) $(MODEL) $(OPTIONS)

# Where the dependencies are already installed, as in a CUDA image: make gpu-check RUN=python3
RUN ?= $(BIN)/python
gpu-check: $(if $(filter $(BIN)/%,$(RUN)),install)
	OMP_NUM_THREADS=1 $(RUN) -m pytest -m gpu --numprocesses 4
	$(RUN) -m bench.gpu $(OPTIONS)

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install $(PIP_OPTIONS) --editable ".[dev]"
	touch $@
