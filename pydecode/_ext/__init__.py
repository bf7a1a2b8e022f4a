"""The Cython layer: everything that calls FFmpeg or touches packet bytes."""
