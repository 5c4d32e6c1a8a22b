"""How many waves a SIMD holds at once, and what keeps it from holding more."""

from dataclasses import dataclass, replace

from _rdnasim.errors import InputError
from isa.objects.elf import align
from isa.sources import VGPR_COUNT
from isa.targets import LDS_GRANULE, MAX_BLOCK_THREADS, MAX_LDS_BYTES, Target

WAVE_SLOTS = 16  # of a SIMD
SIMDS_PER_CU, BARRIERS_PER_CU, LDS_BYTES_PER_CU = 2, 16, 64 << 10


@dataclass(frozen=True, slots=True)
class Occupancy:
    """What a workgroup needs, and what follows from that. A "unit" is a WGP in WGP mode, and a CU in CU mode."""

    target: Target
    vgprs: int
    lds_bytes: int
    block_threads: int
    wave_size: int
    wgp_mode: bool

    def __post_init__(self) -> None:
        for value, lowest, highest, what in (
            (self.vgprs, 0, VGPR_COUNT, "VGPRs"),
            (self.lds_bytes, 0, MAX_LDS_BYTES, "bytes of LDS"),
            (self.block_threads, 1, MAX_BLOCK_THREADS, "threads in a workgroup"),
        ):
            if not lowest <= value <= highest:
                raise InputError(f"a kernel has {lowest} to {highest:,} {what}, not {value:,}")
        if self.wave_size not in (32, 64):
            raise InputError(f"a wave has 32 or 64 lanes, not {self.wave_size}")

    @property
    def simds(self) -> int:
        """Those of a unit."""
        return SIMDS_PER_CU * self._cus

    @property
    def waves_per_workgroup(self) -> int:
        return -(-self.block_threads // self.wave_size)

    @property
    def limits(self) -> dict[str, int]:
        """The waves per SIMD that each resource allows by itself."""
        by_size = self._workgroups_by_size
        by_lds = self._workgroups_by_lds(granule=1)  # clang overlooks the granule
        spread = (min(-(-count * self.waves_per_workgroup // self.simds), WAVE_SLOTS) for count in (by_lds, by_size))
        return {"vgprs": self._waves_by_vgprs, **dict(zip(("lds", "workgroup size"), spread, strict=True))}

    @property
    def waves_per_simd(self) -> int:
        """On the fullest SIMD, as clang reports it. `resident_waves_per_simd` is lower where workgroups fit badly."""
        return min(self.limits.values())

    @property
    def limiter(self) -> str:
        limits = self.limits
        return "wave slots" if self.waves_per_simd == WAVE_SLOTS else min(limits, key=limits.__getitem__)

    @property
    def workgroups(self) -> int:
        """How many fit a unit at once. Zero means that the kernel cannot be launched."""
        by_vgprs = self._waves_by_vgprs * self.simds // self.waves_per_workgroup
        return min(by_vgprs, self._workgroups_by_lds(LDS_GRANULE), self._workgroups_by_size)

    @property
    def resident_waves_per_simd(self) -> float:
        """The mean over a unit's SIMDs, counting whole workgroups and whole granules of LDS."""
        return self.workgroups * self.waves_per_workgroup / self.simds

    @property
    def next_step(self) -> "Occupancy | None":
        """The least saving of VGPRs and LDS that gives more waves, if any does."""
        wanted, step = self.waves_per_simd + 1, self
        while step.limits["vgprs"] < wanted and step.vgprs > 1:
            step = replace(step, vgprs=step.vgprs - 1)
        while step.limits["lds"] < wanted and step.lds_bytes:
            step = replace(step, lds_bytes=align(step.lds_bytes, LDS_GRANULE) - LDS_GRANULE)
        return step if step.waves_per_simd >= wanted else None

    @property
    def advice(self) -> str:
        """Such as "120 VGPRs give 12 waves; 96 would give 16"."""
        step, waves = self.next_step, f"{self.waves_per_simd} wave{'s' * (self.waves_per_simd != 1)}"
        if step is None and self.waves_per_simd == WAVE_SLOTS:
            return f"all {WAVE_SLOTS} wave slots are filled"
        if step is None:
            return f"workgroups of {self.waves_per_workgroup} waves fill only {self.waves_per_simd} slots"
        amounts = {"VGPRs": (self.vgprs, step.vgprs), "bytes of LDS": (self.lds_bytes, step.lds_bytes)}
        changed = {unit: pair for unit, pair in amounts.items() if pair[0] != pair[1]}
        now = " and ".join(f"{pair[0]:,} {unit}" for unit, pair in changed.items())
        then = " and ".join(f"{pair[1]:,}" for pair in changed.values())
        return f"{now} give {waves}; {then} would give {step.waves_per_simd}"

    @property
    def _cus(self) -> int:
        return 2 if self.wgp_mode else 1

    @property
    def _waves_by_vgprs(self) -> int:
        halves = self.wave_size // 32
        allocated = self.target.rounded_vgprs(self.vgprs, self.wave_size)
        return min(self.target.vgprs_per_simd // halves // allocated, WAVE_SLOTS)

    def _workgroups_by_lds(self, granule: int) -> int:
        return LDS_BYTES_PER_CU * self._cus // max(align(self.lds_bytes, granule), 1)

    @property
    def _workgroups_by_size(self) -> int:
        by_slots = WAVE_SLOTS * self.simds // self.waves_per_workgroup
        return by_slots if self.waves_per_workgroup == 1 else min(by_slots, BARRIERS_PER_CU * self._cus)
