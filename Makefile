PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark gpu

demo: .venv/.installed
	$(BIN)/poset-sol demo

test: .venv/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Both need DATA, a folder laid out as data/README.md says, or at least ONTOLOGY, a Gene Ontology file.
DATA ?= data
ONTOLOGY ?= $(firstword $(wildcard $(DATA)/go/*.obo*))

benchmark: .venv/.installed
	$(BIN)/python -m benchmarks.convolution --ontology $(ONTOLOGY)
	$(BIN)/python -m benchmarks.convolution --ontology $(ONTOLOGY) --suites headline --keep-heap
	$(BIN)/python -m benchmarks.scale --ontology $(ONTOLOGY)
	$(BIN)/python -m benchmarks.report runs/benchmarks

gpu: .venv/.installed-dev
	$(BIN)/python -c "import torch; torch.cuda.init()"
	$(BIN)/pytest -q tests/transform/test_accelerators.py tests/test_portability.py
	for backend in triton torch; do \
		$(BIN)/python -m benchmarks.convolution --ontology $(ONTOLOGY) --device cuda \
			--backend $$backend --seconds 0.1 --output runs/benchmarks-$$backend && \
		$(BIN)/python -m benchmarks.report runs/benchmarks-$$backend || exit 1; \
	done
	$(BIN)/python -m benchmarks.configs --data $(DATA)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/.installed-dev: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install -e ".[dev]"
	touch .venv/.installed $@
