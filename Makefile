PYTHON ?= python3
ARGS ?=
BUNDLE ?= out/demo/bundle

BIN := $(CURDIR)/.venv/bin
READY := .venv/.ready
# Tests run side by side, so each gets one core. In the order of their files, the long groups start first.
# They start Python hundreds of times, so it has to keep its compiled modules even where an image tells it not to.
PYTEST := OMP_NUM_THREADS=1 VOXKILN_THREADS=1 PYTHONDONTWRITEBYTECODE= \
    $(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder
FOLDERS := configs convert eval export pipeline quantize runtime train

.PHONY: demo install train clone export-vits export-kokoro export-supertonic export-omnivoice eval verify reproduce test test-real bench check-gpu acceptance fuzz lint help

demo: $(READY) ## Make, export, score and verify a voice from a synthetic corpus
	@$(BIN)/voxkiln build voice experiment=demo $(ARGS)

install: $(READY) ## Set up .venv, and nothing more

train: $(READY) ## Build a voice: ARGS="data=FOLDER language=CODE [base=VOICE]"
	@$(BIN)/voxkiln build voice $(ARGS)

clone: $(READY) ## Clone a speaker's voice on a CPU: ARGS="data=RECORDING_OR_FOLDER language=CODE"
	@$(BIN)/voxkiln build clone npm_voices=true $(ARGS)

export-vits: $(READY) ## Export a checkpoint or published voice: ARGS="source=..."
	@$(BIN)/voxkiln build vits $(ARGS)

export-kokoro: $(READY) ## Export Kokoro 82M as GGUF
	@$(BIN)/voxkiln build kokoro npm_voices=true $(ARGS)

export-supertonic: $(READY) ## Export Supertonic 3 as static buckets for Pulsar2
	@$(BIN)/voxkiln build supertonic $(ARGS)

export-omnivoice: $(READY) ## Export OmniVoice as fp16 graphs for WebGPU
	@$(BIN)/voxkiln build omnivoice $(ARGS)

eval: $(READY) ## Score BUNDLE=FOLDER (default: the demo's)
	@$(BIN)/voxkiln eval "$(BUNDLE)" $(ARGS)

verify: $(READY) ## Verify BUNDLE=FOLDER (default: the demo's)
	@$(BIN)/voxkiln verify "$(BUNDLE)" $(ARGS)

# Each is built, and then built again in another process, with another hash seed and thread count.
reproduce: $(READY) ## Reproduce BUNDLE=FOLDER, or else a small build of each family (VITS real, the rest stand-ins)
ifeq ($(origin BUNDLE),file)
	@set -e; for recipe in vits kokoro supertonic omnivoice; do \
	    source=$$(test $$recipe = vits || echo source=stand-in); \
	    PYTHONHASHSEED=1 VOXKILN_THREADS=1 OMP_NUM_THREADS=1 \
	        $(BIN)/voxkiln build $$recipe $$source until=export out=out/reproduce/$$recipe; \
	    PYTHONHASHSEED=2 VOXKILN_THREADS=2 OMP_NUM_THREADS=2 $(BIN)/voxkiln reproduce out/reproduce/$$recipe; \
	done
else
	@$(BIN)/voxkiln reproduce "$(BUNDLE)" $(ARGS)
endif

test: $(READY) ## Tests on tiny models, with no downloads
	$(PYTEST) $(ARGS)

test-real: $(READY) ## Tests on real weights and in other runtimes
	$(PYTEST) -m "real and not acceptance" $(ARGS)

acceptance: $(READY) ## Full-size runs, which take hours
	$(BIN)/pytest -m acceptance -s $(ARGS)

# atheris is not in the dev extra, since it has no wheel for most systems.
fuzz: $(READY) ## Fuzz the text front end and the file readers, ten minutes each: ARGS="text --seconds 60"
	@$(BIN)/pip install --quiet --constraint constraints.txt atheris
	@OMP_NUM_THREADS=1 $(BIN)/python -m tests.fuzz $(ARGS)

bench: $(READY) ## Time voxkiln against its peers: ARGS="rows=vits,kokoro threads=1"
	@$(BIN)/python -m bench $(ARGS)

check-gpu: $(READY) ## Train, time and verify on a GPU, into one JSON file: ARGS="piper_trainer=PYTHON"
	@$(BIN)/python -m bench.check_gpu $(ARGS)

# mypy and import-linter cannot follow the package-dir mapping, so they get a tree of links.
lint: $(READY) ## ruff, strict mypy and the import rules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@mkdir -p build/src/voxkiln && touch build/src/voxkiln/__init__.py
	@for folder in $(FOLDERS); do ln -sfn ../../../$$folder build/src/voxkiln/$$folder; done
	cd build/src && $(BIN)/mypy --config-file ../../pyproject.toml -p voxkiln
	cd build/src && $(BIN)/lint-imports --config ../../pyproject.toml --no-cache

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## /{printf "%-19s %s\n", $$1, $$2}' Makefile

# A .venv is made again if its Python is too old, no longer runs or has no pip, or if `make PYTHON=` names another version.
VERSION_OF = $(shell $(1) -c 'import sys; sys.version_info < (3, 11) or print(*sys.version_info[:2], sep=".")' 2>/dev/null)
VENV_VERSION := $(if $(wildcard .venv/bin/pip),$(call VERSION_OF,.venv/bin/python))
WANTED_VERSION := $(if $(filter command,$(origin PYTHON)),$(call VERSION_OF,$(PYTHON)),$(VENV_VERSION))
STALE := $(if $(filter $(VENV_VERSION),$(WANTED_VERSION)),,new-venv)

.PHONY: new-venv
new-venv:
	@test -n "$(call VERSION_OF,$(PYTHON))" || \
	    { echo "$(PYTHON) is not Python 3.11 or later. Name one that is, as in: make PYTHON=python3.12" >&2; exit 2; }
	$(PYTHON) -m venv --clear .venv

$(READY): pyproject.toml constraints.txt $(wildcard runtime/native/*.[ch]) $(STALE)
	$(BIN)/pip install --constraint constraints.txt --editable ".[all,dev]"
	$(BIN)/pip install --constraint constraints.txt --no-deps resemblyzer distillmos xls-r-sqa
	touch $@
