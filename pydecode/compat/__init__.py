"""Standing in for decord under its own name."""
