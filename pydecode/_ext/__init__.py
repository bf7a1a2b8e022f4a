"""The Cython layer: everything that calls FFmpeg or touches packet bytes."""

import importlib.util
import os

if importlib.util.find_spec(f"{__name__}.av_log") is None:
    raise ModuleNotFoundError(
        f"pydecode's extensions are not compiled in {os.path.dirname(__file__)}. To use an"
        " installed pydecode, start Python outside the project's folder; or run `make build`."
    )
