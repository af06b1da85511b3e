# Each target first installs what it needs into .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: example test lint benchmark install install-test constraints docs

example: install
	$(BIN)/trifact run examples/lemma15.yaml

test: install-test
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/has-benchmark
	$(BIN)/python -m benchmarks $(ONLY)

docs: install
	$(BIN)/python docs/generate.py

install: .venv/has-trifact
install-test: .venv/has-test

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-trifact: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@ .venv/has-trifact

# Move every pin to the newest version that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable '.[test,benchmark]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt
