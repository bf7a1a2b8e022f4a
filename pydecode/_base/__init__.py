"""What everything else stands on. Nothing here knows FFmpeg."""
