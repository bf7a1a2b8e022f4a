"""Converted frames that a reader keeps, because it has shown that it will want them again."""
