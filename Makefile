PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint notebooks

demo: .venv/core
	$(BIN)/python examples/demo.py

test: .venv/dev
	$(BIN)/pytest tests/ $(PYTEST_FLAGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

notebooks: .venv/notebook .venv/clang .venv/tinygrad
	$(BIN)/jupyter lab notebooks/

$(BIN)/python:
	$(PYTHON) -m venv .venv

# A file under .venv/ records that an extra is installed; "core" is none.
.venv/%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".$(if $(filter core,$*),,[$*])"
	$(BIN)/python -m compileall -q _rdnasim isa sqtt emu
	@touch $@
