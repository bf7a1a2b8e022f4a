"""From a file's bytes to its headers and packets."""
