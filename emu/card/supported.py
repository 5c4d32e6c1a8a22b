"""Whether this is the tinygrad that live capture can drive: its AMD runtime changes from release to release."""

import tomllib
from importlib import import_module, metadata
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path

from isa import InputError

VERSION = "0.14"
_REMEDY = (
    'install it by `pip install ".[tinygrad]"` in a clone of rdnasim, or check out the tag v0.14.0 of its repository'
)
_USED = {
    "tinygrad.device": "BufferSpec Device TinyELF",
    "tinygrad.helpers": "DEV Context",
    "tinygrad.runtime.ops_amd": """KFDIface.require_profile_mode AMDProgram.fill_kernargs AMDDevice.next_timeline
        AMDAllocator._copyin AMDAllocator._copyout AMDComputeQueue.sqtt_start AMDComputeQueue.sqtt_stop
        AMDComputeQueue.exec AMDComputeQueue.wreg AMDComputeQueue.submit""",
}


def require_supported_tinygrad() -> None:
    """A checkout keeps the last release's number until the next, so what is used is looked for too."""
    spec = find_spec("tinygrad")
    if spec is None or spec.origin is None:
        raise InputError(f"tracing on a card needs tinygrad {VERSION}, and there is none: {_REMEDY}")
    root = Path(spec.origin).parents[1]
    needs = f"tracing on a card needs tinygrad {VERSION}, and the one in {root}"
    if not f"{(version := _version(root))}.".startswith(f"{VERSION}."):
        raise InputError(f"{needs} is {version}: {_REMEDY}")
    try:
        for module, names in _USED.items():
            attrgetter(*names.split())(import_module(module))
    except (ImportError, AttributeError) as error:
        if isinstance(error, ImportError) and (error.name or "").startswith("test"):
            raise InputError("the mock AMD device is in tinygrad's repository: put v0.14.0 on PYTHONPATH") from None
        raise InputError(f"{needs} has changed since that release ({error}): {_REMEDY}") from None


def _version(root: Path) -> str:
    if (root / "pyproject.toml").is_file():
        project = tomllib.loads((root / "pyproject.toml").read_text("utf-8")).get("project", {})
        if project.get("name") == "tinygrad":
            return str(project.get("version"))
    installed = metadata.distributions(name="tinygrad", path=[str(root)])
    return next((each.version for each in installed), "of no known version")
