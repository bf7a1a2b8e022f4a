"""What video and audio share in reading a container's timestamps. Pure."""

# FFmpeg's mark of a missing timestamp.
NO_TIME = -(2**63)
# Where a clock may jump, a longer step is a jump and not a pause. FFmpeg draws the same line.
MAX_PAUSE_SECONDS = 10
