"""A video's bytes, from anywhere."""
