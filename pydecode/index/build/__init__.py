"""Building an index: a scan of the packets, and what their headers or a decode prove."""
