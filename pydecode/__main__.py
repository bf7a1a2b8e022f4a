"""`python -m pydecode`."""

import sys

from pydecode.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
