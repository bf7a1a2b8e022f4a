# The tests on FFmpeg 9, which the wheel ships, as the library and as the reference program.
# They run in a copy of the checkout, because the ordinary extensions lie among its modules.

FFMPEG9_FOLDER := $(abspath build/ffmpeg9)
# Any prefix that has FFmpeg 9's programs, headers and pkg-config files will do.
FFMPEG9 ?= $(FFMPEG9_FOLDER)/prefix
FFMPEG9_COPY := $(FFMPEG9_FOLDER)/checkout
FFMPEG9_VERSION := $(shell sed -n '/^\[sources.ffmpeg\]/{n;s/version = "\(.*\)\..*"/\1/p;}' \
	vendor/ffmpeg/pins.toml)
WITH_FFMPEG9 := PATH="$(FFMPEG9)/bin:$$PATH" PKG_CONFIG_PATH="$(FFMPEG9)/lib/pkgconfig"
# Python's hashlib may load the system's libcrypto, which can be too old for that FFmpeg's libssl.
FFMPEG9_SSL := LD_PRELOAD="$$(find $(FFMPEG9)/lib -maxdepth 1 -name 'libssl.so.*')"

# Runs Python in that copy.
PYTHON_ON_FFMPEG9 := cd $(FFMPEG9_COPY) && SPARE_FFMPEG="$$(command -v ffmpeg)" \
	$(WITH_FFMPEG9) $(FFMPEG9_SSL) PYTHONPATH=$(FFMPEG9_COPY) $(abspath $(PYTHON))

.PHONY: test-ffmpeg9 ffmpeg9-copy

test-ffmpeg9: ffmpeg9-copy
	$(PYTHON_ON_FFMPEG9) -m pytest $(WORKERS) $(ARGS)

# The ordinary build comes first, so that only the C compiler runs again. It has used the
# Linux branch of platform.h, so this one takes the portable branch, which macOS runs.
ffmpeg9-copy: $(BUILT) $(TEST_READY) $(FFMPEG_READY) $(FFMPEG9)/bin/ffmpeg
	@echo "Compiling the extensions against FFmpeg 9."
	@$(WITH_FFMPEG9) CFLAGS="-O0 -DPYDECODE_PORTABLE" $(PYTHON) setup.py --quiet build_ext \
		--build-lib $(FFMPEG9_FOLDER)/lib --build-temp $(FFMPEG9_FOLDER)/temp
	@rm -rf $(FFMPEG9_COPY)
	@mkdir -p $(FFMPEG9_COPY)
	@tar -cf - --exclude='*.so' --exclude=__pycache__ --exclude=bench/videos \
		*.md *.toml LICENSE bench docs examples pydecode scripts tests vendor \
		| tar -xf - -C $(FFMPEG9_COPY)
	@cp -R $(FFMPEG9_FOLDER)/lib/pydecode $(FFMPEG9_COPY)
	@ln -s $(abspath build) $(FFMPEG9_COPY)/build

$(FFMPEG9_FOLDER)/prefix/bin/ffmpeg: vendor/ffmpeg/pins.toml
	@command -v micromamba >/dev/null || { \
		echo "FFmpeg 9 is installed from conda-forge with micromamba, which is not on the path."; \
		echo "Install micromamba, or name an FFmpeg 9 of your own: make test-ffmpeg9 FFMPEG9=PREFIX"; \
		exit 1; }
	rm -rf $(FFMPEG9_FOLDER)
	micromamba create --quiet --yes --prefix $(FFMPEG9) \
		--override-channels --channel conda-forge "ffmpeg=$(FFMPEG9_VERSION).*=gpl*"
	@touch $@

ifeq ($(shell uname),Linux)
test-ffmpeg9: standin-tools
endif
