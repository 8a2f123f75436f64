# make run | make test | make test-full | make test-gpu | make lint | make benchmark
#   TORCH_INDEX=cu129 | rocm7.2 | cpu | a URL   takes torch from there, whatever the GPU's driver
#   ARGS='-n'                                   is passed on to snakemake or pytest
PYTHON ?= python3
TORCH_INDEX ?=
ARGS ?=

BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4
TORCH := $(shell grep '^torch==' envs/python.txt)
TORCH_FLAGS := $(if $(TORCH_INDEX),--force-reinstall) \
	$$(sed 's/^./--index-url=&/;s|^$$|-c envs/python.txt|' .venv/torch-index)
TORCH_STAMP := .venv/.torch-$(firstword $(shell echo '$(TORCH) $(TORCH_INDEX)' | cksum))

# pip is silent through a download of gigabytes, so a line is printed each minute beside it.
define patiently
@echo '$(1)'; $(2) & job=$$!; trap 'kill $$job' INT TERM; waited=0; \
while kill -0 $$job 2>/dev/null; do \
	sleep 1; waited=$$((waited + 1)); \
	[ $$((waited % 60)) -ne 0 ] || echo "  still installing, $$((waited / 60)) min so far"; \
done; wait $$job
endef

.PHONY: run test test-full test-gpu lint benchmark schema install

run: install
	@$(BIN)/shelftune run $(ARGS)

test: .venv/.dev
	$(PYTEST) -m 'not slow' $(ARGS)

test-full: .venv/.dev
	$(PYTEST) -m 'not alone' $(ARGS)
	$(BIN)/pytest -m alone

# GPU=simulated runs the same tests with no card.
GPU ?= card
test-gpu: $(if $(filter card,$(GPU)),.venv/.peer,.venv/.dev)
	TEST_GPU=$(GPU) $(BIN)/pytest tests/gpu --confcutdir=tests/gpu $(ARGS)
	$(if $(filter card,$(GPU)),HF_HUB_OFFLINE=1 $(BIN)/python benchmarks/on_card.py)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

benchmark: .venv/.peer
	$(BIN)/python benchmarks/train.py $(ARGS)

schema: .venv/.installed
	$(BIN)/python tests/editor_schema.py

install: .venv/.installed

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo 'shelftune needs Python 3.11 or later. Name one: make run PYTHON=python3.12'; exit 1; }
	$(PYTHON) -m venv .venv

# A later make without TORCH_INDEX keeps the build that is installed. torch's own indexes lack
# some of the pinned versions, so those are put right by the next step.
$(TORCH_STAMP): | $(BIN)/pip
	@$(BIN)/python -I scripts/shelftune/runtime/driver.py index '$(TORCH_INDEX)' > .venv/torch-index
	@$(if $(TORCH_INDEX),rm -f .venv/.torch-*)
	@sed 's/^./Taking torch from &/;/^$$/d' .venv/torch-index
	$(call patiently,Installing $(TORCH),$(PIP) $(TORCH_FLAGS) '$(TORCH)')
	@touch $@

.venv/.installed: pyproject.toml envs/python.txt envs/kernels.txt $(TORCH_STAMP)
	$(call patiently,Installing shelftune into .venv,$(PIP) -c envs/python.txt -e .)
	@$(PIP) --no-deps -c envs/python.txt -r envs/kernels.txt
	@touch $@

# Not the dev extra, whose Triton would replace the one that a ROCm torch brings.
.venv/.peer: .venv/.installed
	$(call patiently,Installing TRL and pytest,$(PIP) -c envs/python.txt trl pytest)
	@touch $@

.venv/.dev: .venv/.installed
	$(call patiently,Installing the test tools,$(PIP) -c envs/python.txt -e '.[dev]')
	@touch $@
