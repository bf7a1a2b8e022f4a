"""pydecode's own converter."""
