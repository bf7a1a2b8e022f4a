"""Where frames are decoded and kept."""
