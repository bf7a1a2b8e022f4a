"""Tests of the GPU path. `python -m tests.gpu` runs them all."""
