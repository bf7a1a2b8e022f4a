"""Reading videos on a Ray cluster."""

from pydecode.ray.dataset import read_videos

__all__ = ["read_videos"]
