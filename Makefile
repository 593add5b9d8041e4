# Each target sets up what it needs in .venv. Pass flags as: make play ARGS="--web --lang pt"

PYTHON ?= python3
OUT := runs/$(shell date +%Y%m%d-%H%M%S)
ARGS ?=

BIN := .venv/bin
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal
EVERYTHING := web-plot-pettingzoo-ray-export-sb3-notebooks-bench-test
GPU := $(if $(shell command -v nvidia-smi),-gpu)
TRAINING := web-plot$(GPU)
# The default comes first, so that the others are compared with it.
ABLATIONS := benchmarks/ablations/default.toml $(filter-out %/default.toml,$(wildcard benchmarks/ablations/*.toml))

.PHONY: play train doctor test test-all lint docs notebooks bench-gpu bench-search bench-train bench-step bench-cores bench-limit bench-stand-in bench-scaling bench-env bench-waits bench-kills bench-threads ablations

play: .venv/with-light-web
	@$(BIN)/gobblers play $(ARGS)

train: .venv/with-$(TRAINING)
	@$(BIN)/gobblers train --out "$(OUT)" $(ARGS)
	@echo 'With make, that is: make play ARGS="--player $(OUT)"' >&2

doctor: .venv/with-$(TRAINING)
	@$(BIN)/gobblers doctor $(ARGS)

test: .venv/with-everything
	$(PYTEST) -m "not extended" $(ARGS)

test-all: .venv/with-everything .venv/with-test-gpu
	GOBBLERS_NEEDS_CUDA_COMPILER=1 $(PYTEST) $(ARGS)

lint: .venv/with-everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/with-everything
	$(BIN)/python tools/reference.py
	$(BIN)/python -m tools.pictures

notebooks: .venv/with-notebooks-sb3
	PATH="$(CURDIR)/$(BIN):$$PATH" jupyter-execute --inplace notebooks/*.ipynb

bench-gpu: .venv/with-bench$(GPU)
	@$(BIN)/python -m benchmarks.gpu $(ARGS)

bench-search: .venv/with-bench
	@$(BIN)/python -m benchmarks.search $(ARGS)

bench-train: .venv/with-bench
	@$(BIN)/python -m benchmarks.train $(ARGS)

bench-step bench-cores bench-limit: bench-%: .venv/with-web
	@$(BIN)/python -m benchmarks.$* $(ARGS)

bench-stand-in: .venv/with-web
	@$(BIN)/python -m benchmarks.stand_in $(ARGS)

bench-scaling: .venv/with-web
	@$(BIN)/python -m benchmarks.scaling

bench-env: .venv/with-bench .venv-gobblet-rl/ready
	@$(BIN)/python -m benchmarks.environments --gobblet-python .venv-gobblet-rl/bin/python $(ARGS)

bench-waits: .venv/with-web
	@$(BIN)/python -m benchmarks.waits

bench-kills: .venv/with-web
	@$(BIN)/python -m benchmarks.kills

bench-threads: .venv/with-web
	@$(BIN)/python -m benchmarks.threads $(ARGS)

ablations: .venv/with-plot
	@$(BIN)/gobblers compare $(ABLATIONS) --out runs/ablations --positions 50000 --last-only $(ARGS)
	@echo 'To draw them in the manual: $(BIN)/python -m tools.results ablations runs/ablations, then make docs' >&2

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit("Gobblers needs Python 3.11 to 3.14, not " + sys.version.split()[0] + "; name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv --upgrade-deps .venv >&2

.venv/with-%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv; the first time takes a few minutes." >&2
	@$(BIN)/python tools/install.py $(subst -, ,$(subst everything,$(EVERYTHING),$*)) >&2
	@touch $@

# gobblet-rl pins old versions of our own dependencies, so it gets an environment of its own.
.venv-gobblet-rl/ready: benchmarks/gobblet-rl.txt
	@$(PYTHON) -m venv .venv-gobblet-rl
	@.venv-gobblet-rl/bin/python -m pip install --quiet --requirement $< >&2
	@touch $@
