PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
READY := .venv/ready
RESULTS = results/$(shell sed -n 's/^name: *//p' $$(sed -n 's/^study: *//p' config/config.yaml))

.PHONY: run docs test test-reviewer test-htcondor test-slurm test-gpu test-versions faults lint format bench

run: $(READY)
	PYTHONWARNINGS='ignore:The environment variable CONDOR_CONFIG' $(BIN)/snakemake --cores 2
	digest=$$(cat $(RESULTS)/bundle.sha256) && $(BIN)/foldseal verify $(RESULTS)/bundles/$$digest --sha256 $$digest

test: $(READY)
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n 2 --dist worksteal

test-reviewer: $(READY)
	$(BIN)/python -m tests.reviewer

docs: $(READY)
	$(BIN)/zensical build --strict --clean

test-htcondor: $(READY)
	$(BIN)/python -m compileall -q src
	tests/htcondor/run

test-slurm: $(READY)
	$(BIN)/python -m compileall -q src
	tests/slurm/run

test-gpu: $(READY)
	$(BIN)/pytest tests/gpu

# NEWEST is the newest Python that the libraries have wheels for.
NEWEST ?= python3.14
test-versions: $(READY)
	$(BIN)/python -m tests.versions oldest python3.11
	$(BIN)/python -m tests.versions newest $(NEWEST)

# In a namespace of its own, where any user may mount the small file system that is to fill up.
faults: $(READY)
	$(BIN)/python -m compileall -q src
	unshare --map-root-user --mount $(BIN)/python -m tests.faults $(KILLS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	PATH="$(BIN):$$PATH" snakefmt --check Snakefile workflow
	$(BIN)/python -m tests.lint_workflow
	$(BIN)/check-jsonschema --check-metaschema schemas/*.json

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	PATH="$(BIN):$$PATH" snakefmt Snakefile workflow

# BENCH names some of the benchmarks; by default all of them run.
bench: $(READY)
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m tests.benchmarks $(BENCH)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q src
	touch $@
