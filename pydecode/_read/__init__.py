"""The core: a video, the plan of a read, and the pool that runs it."""
