PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint

demo: $(VENV)/.installed
	$(BIN)/da-tracker demo

test: $(VENV)/.dev $(VENV)/vot-0.7.4
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".[dev]"
	touch $@

# The short-term VOT experiments run only on this older toolkit, so the tests keep a copy beside the current one.
$(VENV)/vot-0.7.4: | $(BIN)/pip
	$(BIN)/pip install --no-deps --target $@ vot-toolkit==0.7.4
