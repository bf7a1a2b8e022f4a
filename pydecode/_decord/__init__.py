"""What decord's faces share: its coercions and its wording."""
