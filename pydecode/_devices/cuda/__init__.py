"""NVIDIA GPUs as a device: NVDEC, one conversion kernel, and arrays that stay on the GPU."""

from pydecode._devices.cuda.abilities import Abilities, device_count, probe
from pydecode._devices.cuda.device import open_device

__all__ = ["Abilities", "device_count", "open_device", "probe"]
