"""Where frames are decoded and kept."""

from pydecode._base.registry import LOADERS, Backend
from pydecode._devices import cpu, planes, vectors
from pydecode.context import CPU, GPU


def _load_cuda() -> Backend:
    from pydecode._devices.cuda import BACKEND

    return BACKEND


LOADERS.update({CPU: lambda: cpu.BACKEND, GPU: _load_cuda})
LOADERS[vectors.VECTORS.device_type] = lambda: vectors.BACKEND
LOADERS[planes.PLANES.device_type] = lambda: planes.BACKEND
