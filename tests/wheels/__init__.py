"""Checks of a finished wheel, on a system that need have neither a compiler nor ffmpeg.

`kit` records on Linux what the wheel must give. `__main__` installs the wheel, and runs the files
named check_*.py against that kit.
"""
