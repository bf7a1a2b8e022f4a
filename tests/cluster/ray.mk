RAY_READY := $(VENV)/ray.ready

$(RAY_READY): $(VENV_READY)
	$(PIP_INSTALL) "ray[data]==2.61.*"
	@touch $@

.PHONY: test-ray
test-ray: $(BUILT) $(TEST_READY) $(FFMPEG_READY) $(RAY_READY) standin-tools
	$(PYTHON) -m tests.cluster $(ARGS)
