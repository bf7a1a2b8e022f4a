"""Hands `import decord` over to pydecode."""

import sys

if __name__ == "decord":
    import pydecode

    # An import returns whatever it finds in sys.modules afterwards.
    del sys.modules[__name__]
    pydecode.alias_as_decord()
    # A thread that was waiting for this import still gets this module.
    __getattr__ = sys.modules[__name__].__getattribute__
