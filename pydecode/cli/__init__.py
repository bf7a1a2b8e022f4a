"""The `pydecode` command. Nothing here is public API."""
