"""The cases, by theme. Importing a module registers its cases."""

from tests.corpus.cases import (  # noqa: F401
    broadcast,
    coding_tools,
    colour,
    containers,
    damaged,
    formats,
    framing,
    geometry,
    h264_syntax,
    interrupted,
    joined,
    layout,
    misleading,
    mp4_tables,
    old_codecs,
    prediction,
    recordings,
    timing,
)
