# `make bench ARGS="--help"` lists the suites, workloads and readers.

# The peers bring several GB of torch, so they stay out of the development environment.
BENCH_VENV ?= .venv-bench
BENCH_READY := $(BENCH_VENV)/.requirements-installed

$(BENCH_READY): bench/requirements.txt | $(BUILT)
	test -x $(BENCH_VENV)/bin/python || $(PYTHON) -m venv $(BENCH_VENV)
	$(BENCH_VENV)/bin/python -m pip install --disable-pip-version-check -r $<
	touch $@

# Run from the checkout, Python finds the pydecode that was built in place.
.PHONY: bench
bench: $(BUILT) $(FFMPEG_READY) $(BENCH_READY) \
		$(if $(filter frameworks all,$(ARGS)),build/clients/servers/ready)
	PYTHONPATH="$(CURDIR)" $(BENCH_VENV)/bin/python -m bench $(ARGS)
