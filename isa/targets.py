"""The GPUs that rdnasim knows, as a compiler sees them."""

from dataclasses import dataclass, replace

from _rdnasim.errors import InputError


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    generation: int  # 11 for RDNA3 and RDNA3.5, 12 for RDNA4
    instruction_set: str  # which opcodes exist: "rdna3", "rdna3.5" or "rdna4"
    elf_machine: int  # EF_AMDGPU_MACH in the ELF header's flags
    vgprs_per_simd: int  # in wave32; wave64 has half as many
    vgpr_granule: int  # likewise

    @property
    def names_halves(self) -> bool:
        """Whether LLVM 22 writes and reads 16-bit operands as `v0.l` and `v0.h` without being asked to."""
        return self.generation == 11

    def rounded_vgprs(self, count: int, wave_size: int) -> int:
        """What a wave that asks for `count` takes of the register file."""
        granule = self.vgpr_granule * 32 // wave_size
        return -(-max(count, 1) // granule) * granule


_GFX1100 = Target("gfx1100", 11, "rdna3", 0x41, 1536, 24)
_GFX1102 = Target("gfx1102", 11, "rdna3", 0x47, 1024, 16)
_GFX1200 = Target("gfx1200", 12, "rdna4", 0x48, 1536, 24)

TARGETS = {
    target.name: target
    for target in (
        _GFX1100,
        replace(_GFX1100, name="gfx1101", elf_machine=0x46),
        _GFX1102,
        replace(_GFX1102, name="gfx1103", elf_machine=0x44),
        replace(_GFX1102, name="gfx1150", instruction_set="rdna3.5", elf_machine=0x43),
        replace(_GFX1100, name="gfx1151", instruction_set="rdna3.5", elf_machine=0x4A),
        replace(_GFX1102, name="gfx1152", instruction_set="rdna3.5", elf_machine=0x55),
        replace(_GFX1102, name="gfx1153", instruction_set="rdna3.5", elf_machine=0x58),
        _GFX1200,
        replace(_GFX1200, name="gfx1201", elf_machine=0x4E),
    )
}
DEFAULT_TARGET = _GFX1100
MAX_LDS_BYTES = 64 << 10  # of one workgroup
LDS_GRANULE = 1024
MAX_BLOCK_THREADS = 1024

# Code for a generic target runs on every chip of its generation: its EF_AMDGPU_MACH, and the chip that we take.
GENERIC_TARGETS = {"gfx11-generic": (0x54, _GFX1100), "gfx12-generic": (0x59, _GFX1200)}


def target_named(name: str) -> Target:
    if name.lower() not in TARGETS:
        raise InputError(f"{name} is not an RDNA3 or RDNA4 target; the known ones are {', '.join(TARGETS)}")
    return TARGETS[name.lower()]


def target_for(elf_machine: int, processor: str | None, asked: Target | None) -> Target:
    """The target that runs code built for `elf_machine` or, where that is zero, for `processor`."""
    known = {target.name: (target.elf_machine, target) for target in TARGETS.values()} | GENERIC_TARGETS
    name = next((name for name, (machine, _) in known.items() if machine == elf_machine), processor)
    if name is None and not elf_machine:
        if asked is None:
            raise InputError("it does not say which GPU it is for; name one, as in --arch gfx1100")
        return asked
    if name not in known:
        other = name or f"another GPU (EF_AMDGPU_MACH {elf_machine:#x})"
        raise InputError(f"the code is for {other}; rdnasim knows RDNA3 and RDNA4: {', '.join(TARGETS)}")
    built = known[name][1]
    if asked and asked.generation != built.generation:
        raise InputError(f"the code is for {name}, so it cannot run on {asked.name}")
    return asked or built
