"""What a user may say about an input that does not say it itself."""

from dataclasses import dataclass

from _rdnasim.errors import InputError
from isa.targets import MAX_LDS_BYTES, Target, target_named


@dataclass(frozen=True, slots=True)
class Options:
    """None stands for "not said"."""

    arch: str | None = None
    wave_size: int | None = None
    wgp_mode: bool | None = None
    lds_bytes: int | None = None
    flags: tuple[str, ...] = ()  # for clang

    def __post_init__(self) -> None:
        if self.arch is not None:
            target_named(self.arch)
        if self.wave_size not in (None, 32, 64):
            raise InputError(f"a wave has 32 or 64 lanes, not {self.wave_size}")
        if not 0 <= (self.lds_bytes or 0) <= MAX_LDS_BYTES:
            raise InputError(f"a workgroup has 0 to {MAX_LDS_BYTES:,} bytes of LDS, not {self.lds_bytes:,}")

    @property
    def target(self) -> Target | None:
        return None if self.arch is None else target_named(self.arch)
