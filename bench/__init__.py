"""Benchmarks of pydecode against other video readers. Run them with `python -m bench`."""
