PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
TENSORS := build/tensors

.PHONY: demo test test-tensors lint

demo: $(INSTALLED)
	$(BIN)/grader grade regularization examples/class --out build/demo
	@echo "To give comments and settle flags in your browser: $(BIN)/grader review build/demo"

# Four workers even on two cores, since many tests wait. tests/conftest.py sets the order of the files.
test: $(INSTALLED)-dev
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder

# In an environment of their own, so that the other tests show that nothing needs PyTorch or JAX.
test-tensors: $(TENSORS)/installed
	$(TENSORS)/bin/pytest tests/tensors --numprocesses 2 --dist loadfile

lint: $(INSTALLED)-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# pip takes PyTorch's small CPU build ("+cpu") wherever it is offered one. JAX's own default is for the CPU.
$(TENSORS)/installed: pyproject.toml
	$(PYTHON) -m venv $(TENSORS)
	$(TENSORS)/bin/pip install --quiet --editable . pytest-xdist torch==2.13.0 'jax==0.10.*'
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

$(INSTALLED): pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[course,review]'
	touch $@

$(INSTALLED)-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ $(INSTALLED)
