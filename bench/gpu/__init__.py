"""What only a GPU can confirm, and the GPU benchmark.

`prepare` copies this package, without `host`, into a kit with its videos. The kit imports only
NumPy, pydecode and, if they are there, torch and the peers; so it runs offline, from the wheel.
"""
