"""Audio's packets, decoder and resampler."""
