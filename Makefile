# Each target sets up what it needs, in one environment that later runs reuse.
PYTHON ?= python3
# An index that has a smaller build of torch. See docs/install.md.
TORCH_INDEX ?=
ARGS ?=

BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --compile-bytecode --python $(BIN)/python --constraints requirements.txt
NODE_MODULES := node_modules/.package-lock.json
APT := $(if $(filter 0,$(shell id -u)),,sudo) env DEBIAN_FRONTEND=noninteractive apt-get -qq
# The programs that the tests drive and this machine lacks.
MISSING := $(if $(shell command -v initdb)$(wildcard /usr/lib/postgresql/*/bin/initdb),,postgresql) \
	$(if $(CHROMIUM)$(shell command -v chromium),,chromium) $(if $(shell command -v curl),,curl) \
	$(if $(shell command -v soffice),,libreoffice-calc-nogui) $(if $(shell command -v nginx)$(wildcard /usr/sbin/nginx),,nginx-light)

MAKEFLAGS += --jobs=2  # apt works beside pip

.PHONY: serve demo test programs benchmark lock

serve: .venv/.serve
	$(BIN)/grape serve $(ARGS)

demo: .venv/.dev
	$(BIN)/python -m examples.demo $(ARGS)

test: .venv/.dev programs $(NODE_MODULES)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent check
	$(BIN)/python -m pytest --numprocesses=2 --dist=loadfile $(ARGS)

programs:
	$(if $(strip $(MISSING)),$(APT) update && $(APT) install -y --no-install-recommends $(strip $(MISSING)) >/dev/null)

# Some machines pin OpenBLAS to an old kernel, which would slow the peers.
benchmark: .venv/.dev programs $(NODE_MODULES)
	$(INSTALL) --editable '.[prompts]'
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ARGS)

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --upgrade --no-header --no-annotate --all-extras --group dev pyproject.toml -o requirements.txt

$(NODE_MODULES): package-lock.json
	npm ci --no-audit --no-fund

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/.serve: pyproject.toml requirements.txt | $(BIN)/uv
	$(if $(TORCH_INDEX),$(INSTALL) --no-deps --default-index $(TORCH_INDEX) torch)
	$(INSTALL) --editable .
	touch $@

.venv/.dev: .venv/.serve
	$(INSTALL) --group dev
	touch $@
