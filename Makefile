PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
GENERATED := shared/sartor/v1

SAMPLE := out/figure.png
PHOTO ?= $(SAMPLE)
OUT ?= out/
TRITON := build/triton/pytriton/tritonserver
export TOOLS ?= build/tools
SAM_VENV ?= build/segment-anything

.PHONY: install install-smplh install-triton install-tools run test test-install test-triton test-faults test-cluster baseline test-segment-anything lint generate bench constraints
.DELETE_ON_ERROR:

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Only on request, as its licence is non-commercial. `make test` then runs its tests too.
install-smplh: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[smplh]'

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

# make run [PHOTO=some.jpg] [OUT=some.glb] [ARGS='--preset preview']
run: $(INSTALLED)
ifeq ($(PHOTO),$(SAMPLE))
	$(BIN)/sartor sample -o $(SAMPLE)
endif
	$(BIN)/sartor reconstruct "$(PHOTO)" -o "$(OUT)" --sheet $(ARGS)

# One thread a worker: torch slows many times over when its threads compete.
test: $(INSTALLED) node_modules/.package-lock.json
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

# NVIDIA's wheel holds the real server, for Linux. Only the server is taken: the wheel's Python needs NumPy 1.
$(TRITON)/backends/python/triton_python_backend_stub: | $(INSTALLED)
	$(BIN)/pip install --quiet --no-deps --upgrade --target build/triton nvidia-pytriton==0.7.0
	cp $(TRITON)/python_backend_stubs/$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_python_version())')/$(@F) $@

install-triton: $(TRITON)/backends/python/triton_python_backend_stub

test-triton: $(INSTALLED) install-triton
	$(BIN)/pytest tests/triton $(ARGS)

# Each install takes a minute or two.
test-install: $(INSTALLED)
	$(BIN)/pytest tests/install $(ARGS)

# Servers and tools from conda-forge, for the two suites below. The prefix is written into them, so it must be absolute.
$(TOOLS)/bin/minio:
	micromamba create --quiet --yes --prefix $(abspath $(TOOLS)) --channel conda-forge postgresql minio-server

$(TOOLS)/bin/kube-apiserver: | $(TOOLS)/bin/minio
	micromamba install --quiet --yes --prefix $(abspath $(TOOLS)) --channel conda-forge kubernetes-server etcd kustomize grpcurl

install-tools: $(TOOLS)/bin/minio

# make test-faults [ARGS='-k short']
test-faults: $(INSTALLED) install-tools
	$(BIN)/pytest tests/faults $(ARGS)

# It also needs promtool, which Debian's `prometheus` has.
test-cluster: $(INSTALLED) install-triton $(TOOLS)/bin/kube-apiserver
	$(BIN)/sartor models pull
	$(BIN)/pytest tests/cluster $(ARGS)

# In an environment of its own, where torchvision chooses the build of torch that it needs.
$(SAM_VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(SAM_VENV)
	grep -Ev '^(torch|triton)==' constraints.txt > $(SAM_VENV)/constraints.txt
	$(SAM_VENV)/bin/pip install --quiet --no-compile --constraint $(SAM_VENV)/constraints.txt \
		--editable '.[segment-anything]' beartype pytest
	touch $@

test-segment-anything: $(SAM_VENV)/.installed
	$(SAM_VENV)/bin/pytest tests/perception/test_sam.py $(ARGS)

# make bench [PHOTOS='a.jpg b.jpg'] [ARGS='--only preview']
bench: $(INSTALLED)
	PYTHONPATH=tests/support $(BIN)/python benchmarks/features.py $(PHOTOS) $(ARGS)
	$(BIN)/python benchmarks/render.py
	$(BIN)/python benchmarks/load.py

lint: build/generated
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint protos
	$(BIN)/buf format --diff --exit-code protos
	$(BIN)/buf build protos --output build/generated/current.binpb
	$(BIN)/buf build build/googleapis --output - | cat - protos/baseline.binpb > build/generated/baseline.binpb
	$(BIN)/buf breaking build/generated/current.binpb --against build/generated/baseline.binpb --path sartor --exclude-imports
	diff -r -x __pycache__ build/generated/sartor/v1 $(GENERATED) && diff build/generated/reference.md docs/reference.md || { echo 'Run `make generate`.'; exit 1; }

generate: build/generated
	rm -rf $(GENERATED)
	cp -r build/generated/sartor/v1 $(GENERATED)
	cp build/generated/reference.md docs/

# Run at each release: `make lint` refuses a change that would break a client of this API.
baseline: build/googleapis
	$(BIN)/buf build protos --exclude-imports --exclude-source-info --output protos/baseline.binpb

# Pins what is installed now. A local label such as torch's +cpu would tie the pin to one index.
constraints:
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip | sed 's/+.*//' > constraints.txt

build/googleapis: $(INSTALLED)
	rm -rf $@ && mkdir -p $@/google/api $@/google/rpc $@/google/longrunning
	cp .venv/lib/python*/site-packages/google/api/*.proto $@/google/api
	cp .venv/lib/python*/site-packages/google/rpc/*.proto $@/google/rpc
	cp .venv/lib/python*/site-packages/google/longrunning/operations_proto.proto $@/google/longrunning/operations.proto

.PHONY: build/generated
build/generated: build/googleapis
	rm -rf $@ && mkdir -p $@
	PATH="$(CURDIR)/$(BIN):$$PATH" python -m grpc_tools.protoc -Iprotos -Ibuild/googleapis \
		--python_out=$@ --mypy_out=quiet:$@ --include_source_info --descriptor_set_out=$@/protos.binpb protos/sartor/v1/*.proto
	PATH="$(CURDIR)/$(BIN):$$PATH" python -m grpc_tools.protoc -Iprotos -Ibuild/googleapis \
		--grpc_python_out=$@ --mypy_grpc_out=quiet:$@ $$(grep -l '^service ' protos/sartor/v1/*.proto)
	echo '"""Generated from protos/ by `make generate`."""' > $@/sartor/v1/__init__.py
	$(BIN)/python tools/api_reference.py $@/protos.binpb > $@/reference.md
