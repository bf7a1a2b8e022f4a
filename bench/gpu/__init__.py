"""What only a GPU can confirm, and the GPU benchmark.

`prepare` copies this package into a kit with its videos. All else imports only NumPy, the installed
pydecode and, if they are there, torch and the peers; so the kit runs offline, from the wheel.
"""
