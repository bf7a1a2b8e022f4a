# Every target installs what it needs, into $(VENV) or through apt.

SYSTEM_PYTHON ?= python3
VENV ?= .venv
PYTHON := $(VENV)/bin/python
PIP_INSTALL := $(PYTHON) -m pip install --quiet --disable-pip-version-check
APT_INSTALL := scripts/apt-install
TORCH := torch==2.13.0
WORKERS := --numprocesses=auto --maxprocesses=4 --dist=worksteal
CYTHON_SOURCES := $(shell find pydecode -name '*.pyx' -o -name '*.pxd')

VENV_READY := $(VENV)/build.ready
TEST_READY := $(VENV)/test.ready
LINT_READY := $(VENV)/lint.ready
FFMPEG_READY := ffmpeg-program
BUILT := build/extensions.ready

# Without cached bytecode, each of the tests' many child processes would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo test test-install lint fuzz build clean ffmpeg-program

help:
	@echo "make demo [VIDEO=path]   read a spread of frames and write a contact sheet"
	@echo "make test [ARGS=...]     run the tests"
	@echo "make test-ffmpeg9        run them on FFmpeg 9, which the wheel ships"
	@echo "make test-gpu            run all GPU tests, on a GPU or else on the stand-in"
	@echo "make test-clients        test beside decord, torchcodec and OpenCV, and under their clients"
	@echo "make test-ray            test read_videos on two local Ray nodes"
	@echo "make test-install        install from a folder, an sdist and a git URL"
	@echo "make lint                run ruff, cython-lint and mypy"
	@echo "make fuzz [SECONDS=600]  fuzz the parsers under AddressSanitizer"
	@echo "make bench [ARGS=...]    time pydecode beside its peers"
	@echo "make bench-gpu-host      time the host's share of GPU reads, on the stand-in"
	@echo "make wheel               build a wheel that needs no system FFmpeg"
	@echo "                         [PLATFORM=windows] [ARCH=aarch64] [CODECS=free]"
	@echo "make check-wheel         install that wheel, and test it"
	@echo "make check-macos         compile the extensions for macOS"
	@echo "make check-workflow      run actionlint on the workflow that publishes"

demo: $(BUILT) $(if $(VIDEO),,$(FFMPEG_READY))
	@$(PYTHON) -m scripts.demo $(if $(VIDEO),"$$VIDEO")

test: $(BUILT) $(TEST_READY) $(FFMPEG_READY)
	$(PYTHON) -m pytest $(WORKERS) $(ARGS)

test-install: $(BUILT) $(TEST_READY)
	$(PYTHON) -m pytest -m install tests/test_install.py $(ARGS)

lint: $(LINT_READY)
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	@echo cython-lint; PATH="$(abspath $(VENV))/bin:$$PATH" \
		cython-lint $(CYTHON_SOURCES) $(shell find tests -name '*.pyx')
	$(VENV)/bin/mypy

SECONDS ?= 600
fuzz: $(BUILT) $(TEST_READY) $(FFMPEG_READY)
	$(PYTHON) -m tests.fuzz --seconds $(SECONDS) $(ARGS)

build: $(BUILT)

clean:
	rm -rf build dist demo *.egg-info
	find pydecode -name '*.so' -delete

ffmpeg-program:
	@command -v ffmpeg >/dev/null || $(APT_INSTALL) ffmpeg

$(VENV_READY): pyproject.toml
	@$(SYSTEM_PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "pydecode needs Python 3.11 or later: make SYSTEM_PYTHON=python3.11 ..."; exit 1; }
	@$(SYSTEM_PYTHON) -c 'import ensurepip, os, sysconfig as s; \
		os.stat(s.get_path("include") + "/Python.h")' 2>/dev/null \
		|| $(APT_INSTALL) python3-venv python3-dev
	test -x $(PYTHON) || $(SYSTEM_PYTHON) -m venv $(VENV)
	$(PIP_INSTALL) "pip>=25.1"
	$(PIP_INSTALL) --group build
	@touch $@

# PyPI's torch for Linux brings gigabytes of CUDA, so only a CPU build is taken, and torchdata
# is kept from asking for another.
$(TEST_READY): $(VENV_READY)
	$(PIP_INSTALL) --group test
	@$(PYTHON) -c 'import torch' 2>/dev/null \
		|| $(PIP_INSTALL) $(TORCH)$(if $(filter Linux,$(shell uname)),+cpu) 2>/dev/null \
		|| $(PIP_INSTALL) $(TORCH) --retries 1 --index-url https://download.pytorch.org/whl/cpu \
		|| echo "No CPU build of torch could be installed. Its tests will be skipped."
	$(PIP_INSTALL) --no-deps torchdata==0.11.0
	@touch $@

$(LINT_READY): $(VENV_READY)
	$(PIP_INSTALL) --group lint
	@touch $@

$(BUILT): $(VENV_READY) setup.py $(CYTHON_SOURCES) $(shell find pydecode vendor -name '*.[ch]')
	@command -v cc >/dev/null || $(APT_INSTALL) gcc libc6-dev
	@pkg-config --exists libavformat libavcodec libswscale libswresample 2>/dev/null \
		|| $(APT_INSTALL) pkg-config libavformat-dev libavcodec-dev libswscale-dev libswresample-dev
	@echo "Compiling the extensions."
	@$(PYTHON) setup.py --quiet build_ext --inplace
	@echo "$(CURDIR)" >"$$($(PYTHON) -c 'import site; print(site.getsitepackages()[0])')/pydecode.pth"
	@touch $@

-include bench/bench.mk tests/clients/clients.mk tests/cluster/ray.mk tests/ffmpeg9.mk \
	tests/gpu/gpu.mk vendor/ffmpeg/wheel.mk
