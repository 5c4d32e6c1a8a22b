"""tinygrad's `profile.pkl`: a list of events, among them one for each shader engine of each traced dispatch."""

from pathlib import Path
from typing import Any

from _rdnasim.errors import InputError
from sqtt.folder import MAX_ENGINES
from sqtt.importers.dispatches import Code, arch_of, check_count, imported
from sqtt.importers.pickles import Instance, read_pickle
from sqtt.launch import last_launch
from sqtt.manifest import MAX_ADDRESS, known_arch, printable
from sqtt.stored import StoredCapture

# An attribute of the events that `rdnasim export` writes, so that a synthetic trace never comes back as a real one.
SYNTHETIC_MARK = "synthetic"


def read_profile(data: bytes, path: Path, arch: str | None) -> list[StoredCapture]:
    events = read_pickle(data, path)
    if not isinstance(events, list):
        raise InputError(f"{path}: the pickle is not a tinygrad profile, which is a list of events")
    versions: dict[str, int] = {}
    programs: dict[tuple[str, int | str], dict[str, Any]] = {}
    runs: list[tuple[tuple[str, int | str, int], dict[int, bytes], bool]] = []
    for event in events:
        if not isinstance(event, Instance) or not isinstance(event.state, dict):
            continue
        state, device = event.state, _entry(event.state, "device", str) or ""
        if event.class_name == "ProfileDeviceEvent":
            versions[device] = _entry(_entry(state, "props", dict) or {}, "gfx_target_version", int) or 0
        elif event.class_name == "ProfileProgramEvent":
            # Traces name their program by its tag, and by its name in older profiles.
            programs[device, _entry(state, "tag", int)] = programs[device, _entry(state, "name", str)] = state
        elif event.class_name == "ProfileSQTTEvent":
            engine, blob = _entry(state, "se", int), _entry(state, "blob", bytes)
            if engine is None or engine >= MAX_ENGINES or blob is None:
                raise InputError(f"{path}: an SQTT event of dispatch {len(runs)} lacks its shader engine or its stream")
            key = device, _entry(state, "kern", str) or _entry(state, "kern", int), _entry(state, "exec_tag", int)
            if not runs or runs[-1][0] != key or engine in runs[-1][1]:
                runs.append((key, {}, state.get(SYNTHETIC_MARK) is True))
            runs[-1][1][engine] = blob
    if not runs:
        raise InputError(f"{path}: the profile holds no SQTT trace; tinygrad records one with PROFILE=1 SQTT=1")
    check_count(len(runs), sum(len(blob) for _, streams, _ in runs for blob in streams.values()), path)
    captures: list[StoredCapture] = []
    for (device, tag, _), streams, synthetic in runs:
        program, version = programs.get((device, tag), {}), versions.get(device)
        code = Code(
            _entry(program, "lib", bytes) or b"",
            printable(_entry(program, "name", str) or "kernel"),
            known_arch(_arch_name(version), path) if version else arch or arch_of(streams, path),
            _entry(program, "base", int),
        )
        captures.append(imported(streams, last_launch(streams.values()), code, path, len(captures), synthetic))
    return captures


def _entry(state: dict[str, Any], name: str, kind: type) -> Any:
    """An event's attribute, or None if it is missing or not what it should be."""
    value = state.get(name)
    return value if isinstance(value, kind) and not (isinstance(value, int) and not 0 <= value <= MAX_ADDRESS) else None


def _arch_name(version: int) -> str:
    return f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
