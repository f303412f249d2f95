# ONNX Runtime has no build for Python 3.15 yet.
PYTHON ?= $(if $(filter Windows_NT,$(OS)),py -,python)$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

# Packages are installed without bytecode, so each process would compile all that it imports if none could keep it.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-corpora lint wheel-check

demo: $(VENV)/.base
	$(BIN)/emotune adapt examples/labels.csv -o demo.emotune --force
	@printf '\nThe adapted model follows examples/call.opus (start and end in seconds, speaker, emotion):\n'
	@$(BIN)/emotune timeline examples/call.opus --model demo.emotune --format audacity --report demo.html --force
	@printf '\nOpen demo.html to see this as a chart.\n'

# Two workers fill two cores, so more threads would only wait for each other.
test: export OPENBLAS_NUM_THREADS = 1
test: export OMP_NUM_THREADS = 1
test: $(VENV)/.dev
	$(BIN)/pytest -q -n 2 --dist worksteal -m "not corpora"

test-corpora: $(VENV)/.dev
	$(BIN)/pytest -q -m corpora

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: $(VENV)/.uv
	$(BIN)/python scripts/check_wheel.py

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install -q -e .
	touch $@

# uv unpacks PyTorch in half of pip's time.
$(VENV)/.uv: requirements-dev.txt | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install -q -c requirements-dev.txt uv
	touch $@

# Triton takes a gigabyte, and serves only torch.compile.
$(VENV)/.dev: pyproject.toml $(VENV)/.uv
	echo triton | $(BIN)/python -m uv pip install -q --python $(VENV) --excludes - \
		-r requirements-dev.txt -e ".[torch,web,dask]"
	touch $@
