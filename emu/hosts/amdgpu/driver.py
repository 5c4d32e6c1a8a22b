"""The amdgpu driver of one process: it answers the forwarder's calls."""

import errno
import struct

from _rdnasim.errors import InputError
from emu.device.shaders import Shaders
from emu.device.state import DeviceState
from emu.errors import GuestFault
from emu.hosts.amdgpu.backend import Backend
from emu.hosts.amdgpu.buffers import Buffers
from emu.hosts.amdgpu.identity import Identity
from emu.hosts.amdgpu.ioctls import Unsupported, ioctls_of
from emu.hosts.amdgpu.labels import Labels
from emu.hosts.amdgpu.packets import Span
from emu.hosts.amdgpu.processor import Processor
from emu.hosts.amdgpu.submissions import Submissions
from emu.hosts.amdgpu.syncobjs import Syncobjs
from emu.hosts.bridge.process import BadPointer, Process

_DRM = ord("d")  # the type of its ioctls


class Driver:
    """A bridge's service. What becomes of dispatches is up to the back end."""

    def __init__(self, process: Process, device: DeviceState, backend: Backend) -> None:
        self._process, self._space, self._backend = process, device.memory, backend
        self._shaders, self._labels = Shaders(device.memory, device.gpu.target), Labels(process)
        buffers, syncobjs = Buffers(device.memory, device.gpu.memory_bytes), Syncobjs(process)
        self._identity = Identity(process, device.gpu, buffers, backend.ticks)
        self._ioctls = ioctls_of(
            buffers, syncobjs, self._identity, Submissions(process, buffers, syncobjs, self._execute)
        )
        self._node: int | None = None  # the program's number for the file that holds the card's memory

    def answer(self, name: str, arguments: tuple[int, ...]) -> int:
        match name, *arguments:
            case "ioctl", int(request), int(address), *_:
                return self._ioctl(request, address)
            case "describe", int(address), *_:
                self._node = self._node or self._process.give(self._space.storage.fileno())
                self._identity.describe(address, self._node)
                return self._node
            case "create_module", int(address), *_:
                self._labels.create_module(address)
            case "create_pipelines", int(length), int(infos), int(handles), *_:
                self._labels.create_pipelines(length, infos, handles)
            case "set_name", int(info), *_:
                self._labels.set_name(info)
        return 0

    def close(self) -> None:
        """Nothing is left to do: each submission ended within its ioctl."""

    def _ioctl(self, request: int, address: int) -> int:
        """The error's number, or 0."""
        if request >> 8 & 0xFF != _DRM:
            return errno.ENOTTY
        try:
            if not (ioctl := self._ioctls.get(request & 0xFF)):
                raise Unsupported(f"the ioctl {request & 0xFF:#x} of DRM")
            if results := ioctl.serve(*self._process.unpack(ioctl.takes, address)):
                self._process.pack(ioctl.gives, address + ioctl.gives_at, *results)
        except Unsupported as request_:
            self._backend.unsupported(str(request_))
            return errno.EOPNOTSUPP
        except BadPointer:
            return errno.EFAULT
        except struct.error:
            return errno.EINVAL
        except OSError as error:
            return error.errno or errno.EIO
        return 0

    def _execute(self, spans: list[Span]) -> bool:
        """RADV sets every register that it needs in each submission."""
        processor = Processor(self._space, self._shaders, self._backend, self._labels.of)
        try:
            for span in spans:
                processor.execute(*span)
        except InputError as error:
            self._backend.fault(str(error))
            return False
        except GuestFault:
            return False
        finally:
            self._backend.drain()
        return True
