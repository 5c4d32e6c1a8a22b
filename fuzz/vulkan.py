"""Fuzzing of what a Vulkan driver gives the card. Needs atheris.

python -m fuzz.vulkan packets|descriptors CORPUS_DIR -max_total_time=600

Descriptors are read by compiled code, so for them only the faults guide the search.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(
    include=["emu.hosts.amdgpu", "emu.device.shaders", "emu.engine.launch", "emu.engine.faults"]
):
    from tests.emu.hosts.amdgpu import fuzzing

TARGETS = {
    "packets": (fuzzing.PACKET_SEEDS, fuzzing.check_packets, 1024),
    "descriptors": (fuzzing.DESCRIPTOR_SEEDS, fuzzing.check_descriptors, 65),
}


def main(kind: str, corpus: str, *options: str) -> None:
    seeds, check, longest = TARGETS[kind]
    Path(corpus).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        Path(corpus, f"seed{number}").write_bytes(seed)
    atheris.Setup([sys.argv[0], corpus, f"-max_len={longest}", "-timeout=120", *options], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
