"""NVIDIA GPUs as a device: NVDEC, one conversion kernel, and arrays that stay on the GPU."""

from pydecode._base.registry import Backend
from pydecode._devices.cuda.array import from_host
from pydecode._devices.cuda.capabilities import Capabilities, device_count, probe
from pydecode._devices.cuda.device import open_device

__all__ = ["BACKEND", "Capabilities", "device_count", "probe"]

BACKEND = Backend(lambda number: 0 <= number < device_count(), from_host, open_device)
