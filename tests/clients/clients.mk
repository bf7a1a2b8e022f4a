# decord and the libraries that import it take about 8 GB, so they get an environment of their own.

CLIENTS_VENV ?= .venv-clients
CLIENTS_PYTHON := $(CLIENTS_VENV)/bin/python
CLIENTS_READY := $(CLIENTS_VENV)/clients.ready
SERVERS := build/clients/servers
OPENCV := build/clients/opencv
LEROBOT := build/clients/lerobot

.PHONY: test-clients

test-clients: $(BUILT) $(CLIENTS_READY) $(SERVERS)/ready $(OPENCV)/ready $(LEROBOT)/ready \
		$(FFMPEG_READY)
	$(CLIENTS_PYTHON) -m pytest tests/clients $(ARGS)

$(CLIENTS_READY): pyproject.toml | $(VENV_READY)
	test -x $(CLIENTS_PYTHON) || $(SYSTEM_PYTHON) -m venv $(CLIENTS_VENV)
	$(CLIENTS_PYTHON) -m pip install --quiet --disable-pip-version-check "pip>=25.1"
	$(CLIENTS_PYTHON) -m pip install --quiet --disable-pip-version-check --group clients
	@touch $@

# Only their video loaders are run, so they come without the GPU libraries that they require.
$(SERVERS)/ready: tests/clients/clients.mk | $(VENV_READY)
	rm -rf $(SERVERS)
	$(PIP_INSTALL) --no-deps --no-compile --only-binary :all: --target $(SERVERS) vllm==0.35.0 sglang==1.0.1
	@touch $@

# Apart, because other clients behave differently if they find OpenCV. The last three are what
# sleap-io needs to read a video, beyond the environment's own packages.
$(OPENCV)/ready: tests/clients/clients.mk | $(VENV_READY)
	rm -rf $(OPENCV)
	$(PIP_INSTALL) --no-deps --no-compile --only-binary :all: --target $(OPENCV) \
		opencv-python-headless==5.1.0.95 scenedetect==0.7.3 sleap-io==0.9.5 \
		imageio==2.39.0 lazy-loader==0.6 simplejson==4.3.0
	@touch $@

# It needs Python 3.12, and an older torchcodec.
$(LEROBOT)/ready: tests/clients/clients.mk
	rm -rf $(LEROBOT)
	micromamba create --quiet --yes --prefix $(abspath $(LEROBOT)) \
		--override-channels --channel conda-forge python=3.12 pip
	$(LEROBOT)/bin/python -m pip install --quiet --no-compile --disable-pip-version-check \
		"lerobot[dataset]==0.7.1" platformdirs
	@touch $@
