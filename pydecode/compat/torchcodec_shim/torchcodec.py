"""Makes a new process's `import torchcodec` call `pydecode.alias_as_torchcodec` first."""

import sys

if __name__ == "torchcodec":
    import pydecode

    # An import returns whatever it finds in sys.modules afterwards.
    del sys.modules[__name__]
    pydecode.alias_as_torchcodec()
    # A thread that was waiting for this import still gets this module.
    __getattr__ = sys.modules[__name__].__getattribute__
