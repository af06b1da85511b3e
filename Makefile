# Each target first installs what it needs into .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: example test lint benchmark install install-test constraints docs
.PHONY: test-quick test-slow test-slurm test-image test-obstacles test-old-sqlite

example: install
	$(BIN)/trifact run examples/lemma15.yaml

test: install-test
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

# The mathematics, the store and the answers, without Ray, a browser or PostgreSQL.
QUICK := core/test_statistics core/test_pins core/test_verdict_rules core/test_expressions \
  core/test_spec core/test_inference core/test_check_bounds core/test_laws \
  service/test_backlog service/test_keep service/test_results service/test_released

test-quick: install-test
	$(BIN)/pytest --numprocesses 2 --dist loadfile -k "not postgresql" $(QUICK:%=tests/%.py)

test-slow: install-test
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m slow

# These four are slow, or need root and more programs: see docs/deployment.md.
LAB := REQUIRE_ALL_TESTS=1 $(BIN)/pytest
NO_ROUTE_OUT := unshare --net sh -c 'ip link set lo up && exec env "$$@"' sh
CERTIFICATES := /etc/ssl/certs/ca-certificates.crt

test-slurm: install-test
	$(NO_ROUTE_OUT) $(LAB) tests/lab/test_slurm.py

test-obstacles: install-test
	$(NO_ROUTE_OUT) $(LAB) tests/lab/test_obstacles.py

test-image: install-test .venv/stand-in.tar
	STAND_IN=.venv/stand-in.tar $(LAB) tests/lab/test_image.py

# Like the base image, it has Python 3.11 and pip in /usr/local. It trusts what this machine does.
.venv/stand-in.tar: | $(BIN)/pip
	mmdebstrap --variant=essential --include=libstdc++6,passwd,python3-venv --format=tar \
	  --customize-hook='chroot "$$1" python3 -m venv /usr/local' \
	  --customize-hook='upload $(CERTIFICATES) $(CERTIFICATES)' \
	  --customize-hook='chroot "$$1" /usr/local/bin/pip config --global set global.cert $(CERTIFICATES)' \
	  bookworm $@.part
	mv $@.part $@

test-old-sqlite: install-test .venv/old-sqlite/stubs.so
	LD_PRELOAD="$(abspath .venv/old-sqlite/lib/libsqlite3.so.0 .venv/old-sqlite/stubs.so)" sh -ec \
	  '$(BIN)/python -c "import sqlite3; assert sqlite3.sqlite_version_info < (3, 27)"; \
	  $(BIN)/pytest tests/service -k "not postgresql"'

# A Python built for a newer SQLite names two functions that this one lacks, and trifact never calls.
.venv/old-sqlite/stubs.so: | $(BIN)/pip
	micromamba create --yes --prefix $(abspath $(@D)) --channel conda-forge --no-deps sqlite=3.26
	echo 'void sqlite3_serialize(){} void sqlite3_deserialize(){}' | $(CC) -shared -xc -o $@ -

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
