"""Makes a new process's `import cv2` call `pydecode.alias_as_opencv` first."""

import sys

if __name__ == "cv2":
    import pydecode

    # An import returns whatever it finds in sys.modules afterwards.
    del sys.modules[__name__]
    pydecode.alias_as_opencv()
    # A thread that was waiting for this import still gets this module.
    __getattr__ = sys.modules[__name__].__getattribute__
