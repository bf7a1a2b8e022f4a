"""What users stored with each release: a folder of videos, their indexes, and pickles."""

from pathlib import Path

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/pickles"))
