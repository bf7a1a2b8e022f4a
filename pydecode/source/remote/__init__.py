"""Videos behind URLs. The clients are imported only when a URL needs them."""
