"""What a program calls its pipelines. The layouts are those of vulkan_core.h."""

from emu.hosts.bridge.process import Process

_UNNAMED = "shader"
_PIPELINE_INFO = "<48xQQ"  # VkComputePipelineCreateInfo: the module, and the name of the entry point
_PIPELINE_INFO_BYTES = 96
_NAME_INFO = "<16xI4xQQ"  # VkDebugUtilsObjectNameInfoEXT
_NAMED_TYPES = (15, 19, 1000482000)  # modules, pipelines and shader objects


class Labels:
    """A pipeline's debug name, or else its module's, or else its entry point unless that is `main`."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._labels: dict[int, str] = {}  # by handle

    def of(self, handle: int) -> str:
        return self._labels.get(handle) or _UNNAMED

    def create_module(self, _info: int, handle: int) -> None:
        """It may have the handle of one that is gone."""
        self._labels.pop(handle, None)

    def create_pipelines(self, length: int, infos: int, handles: int) -> None:
        for index, handle in enumerate(self._process.unpack(f"<{length}Q", handles)):
            module, entry_address = self._process.unpack(_PIPELINE_INFO, infos + _PIPELINE_INFO_BYTES * index)
            entry = self._process.string(entry_address)
            self._labels[handle] = self._labels.get(module) or entry * (entry != "main")

    def set_name(self, info: int) -> None:
        type_, handle, name = self._process.unpack(_NAME_INFO, info)
        if type_ in _NAMED_TYPES and name:
            self._labels[handle] = self._process.string(name)
