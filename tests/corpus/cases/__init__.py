"""The cases, by theme. Importing a module registers its cases."""

from tests.corpus.cases import (  # noqa: F401
    broadcast,
    colour,
    damaged,
    formats,
    geometry,
    interrupted,
    layout,
    mp4_tables,
    prediction,
    timing,
)
