"""Decoding on the CPU, and the lane that drives any decoder."""
