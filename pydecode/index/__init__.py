"""The frame index: building it from a scan, its tables, and storing it."""
