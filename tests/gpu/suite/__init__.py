"""The tests that need a driver. `tests.gpu.launch` starts a process for them."""
