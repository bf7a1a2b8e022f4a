"""What pydecode has to know of particular audio codecs, by FFmpeg's names for them."""

# All packets but the last hold equally many samples.
STEADY_CODECS = ("aac", "aac_latm", "ac3", "dts", "eac3", "mp1", "mp2", "mp3", "truehd")
# Only a packet's header tells its samples; or else a sample table in which all last equally long.
PARSED_CODECS = ("alac", "flac", "opus", "vorbis")
# A packet's size tells. Any other codec is decoded once, to count them.
SIZED_CODECS = ("adpcm_", "amr_", "pcm_")

# FFmpeg verifies their checksums only when asked. In MPEG audio they are optional.
CHECKSUMMED_CODECS = ("ac3", "eac3", "flac", "mp2", "mp3", "tta", "wavpack")
# A lost packet leaves the next one as it is. In other codecs, neighbours overlap.
INDEPENDENT_CODECS = ("adpcm_", "alac", "flac", "pcm_", "tta", "wavpack")

# An MP3 frame may keep so many bytes of its data in earlier frames.
RESERVOIR_BYTES = 511
