"""From a decoded picture to a frame, or to its motion vectors, on the CPU."""
