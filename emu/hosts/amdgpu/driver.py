"""The amdgpu driver of one process: it answers the forwarder's calls."""

import errno
import inspect
import struct
from collections.abc import Callable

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
from emu.hosts.amdgpu.passes import Passes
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
        labels, passes = self._labels, Passes(process)
        hooks: list[Callable[..., int | None]] = [labels.create_module, labels.create_pipelines, labels.set_name]
        hooks += passes.create_image, passes.create_view, passes.create_framebuffer, passes.create_pass
        hooks += passes.without_clears, passes.begin_pass, passes.begin_rendering
        self._hooks = {hook.__name__: (hook, len(inspect.signature(hook).parameters)) for hook in hooks}
        self._is_doomed = False  # a command has been recorded that cannot be executed
        self._node: int | None = None  # the program's number for the file that holds the card's memory

    def answer(self, name: str, arguments: tuple[int, ...]) -> int:
        match name, *arguments:
            case "ioctl", int(request), int(address), *_:
                return self._ioctl(request, address)
            case "describe", int(address), *_:
                self._node = self._node or self._process.give(self._space.storage.fileno())
                self._identity.describe(address, self._node)
                return self._node
            case _:
                return self._hook(name, arguments)

    def _hook(self, name: str, arguments: tuple[int, ...]) -> int:
        """A call of the program's to Vulkan, which the forwarder has passed on."""
        method, count = self._hooks[name]
        try:
            return method(*arguments[:count]) or 0
        except InputError as error:
            self._backend.fault(str(error))
            self._is_doomed = True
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
        if self._is_doomed:
            return False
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
