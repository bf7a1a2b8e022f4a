"""The quick index: what an MP4's sample table claims, and the proofs that reads make of it."""
