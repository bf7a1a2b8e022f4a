"""Frames and times for people to look at: on the command line, and in notebooks."""
