"""Images for snippets: their descriptors, with the fields of Mesa's register tables, and a linear layout."""

from dataclasses import dataclass

from tests.emu.semantics.bench import is_rdna4

R32_UINT, RG32_UINT, RG32_FLOAT, RGBA8_UINT, RGBA8_SRGB, SHARED_EXPONENT = 20, 48, 50, 46, 66, 67
TYPES = {"1D": 8, "2D": 9, "3D": 10, "CUBE": 11, "1D_ARRAY": 12, "2D_ARRAY": 13}
MEMORY_BYTES = 16384


@dataclass(frozen=True)
class Surface:
    arch: str
    shape: str = "2D"
    format: int = RG32_UINT
    size: int = 8  # of a texel
    extents: tuple = (8, 4, 1)  # the last counts slices or layers
    levels: int = 3
    first_level: int = 0
    first_layer: int = 0
    selects: tuple = (4, 5, 0, 1)
    swizzle_mode: int = 0

    def extent(self, level):
        """Of the view."""
        width, height, depth = (max(side >> level + self.first_level, 1) for side in self.extents)
        return width, height, depth if self.shape == "3D" else self.extents[2] - self.first_layer

    def offset(self, x, y, z, level):
        """As AMD's addrlib has it: a slice holds its levels, smallest first. None outside the image."""
        places = zip((x, y, z, level), (*self.extent(level), self.levels - self.first_level), strict=True)
        if not all(0 <= place < end for place, end in places):
            return None
        rows, level = [-(-self.extents[1] >> n) for n in range(self.levels)], level + self.first_level
        pitch = 128 if is_rdna4(self.arch) else 256  # no row here is longer
        return 256 * ((z + self.first_layer) * sum(rows) + sum(rows[level + 1 :])) + y * pitch + x * self.size

    def descriptor(self):
        """Puts it in s[48:55], and sets SCC."""
        (width, height, depth), last = (side - 1 for side in self.extents), self.levels - 1
        words = [0, width % 4 << 30, width // 4 | height << 14, 0, depth | self.first_layer << 16, 0, 0, 0]
        words[3] = sum(pick << 3 * n for n, pick in enumerate(self.selects)) | self.swizzle_mode << 20
        words[3] |= TYPES[self.shape] << 28
        if is_rdna4(self.arch):
            words[1] |= last << 12 | self.format << 17 | self.first_level << 25
            words[3] |= last << 15
        else:
            words[1] |= last << 16 | self.format << 20
            words[3] |= self.first_level << 12 | last << 16
        moves = "".join(f"s_mov_b32 s{48 + n}, {word:#x}\n" for n, word in enumerate(words) if n > 1)
        return f"s_lshr_b64 s[48:49], s[40:41], 8\ns_or_b32 s49, s49, {words[1]:#x}\n{moves}"

    def instruction(self, name, data, addresses, modifiers, sampler=None):
        """Its data is in `data` registers from v0, and its addresses in `addresses` from v4."""
        singles = min(addresses - 1, 3 if sampler else 4) if is_rdna4(self.arch) else 0
        parts = [*(_span(4 + n, 1) for n in range(singles)), _span(4 + singles, addresses - singles)]
        operands = [
            _span(0, data),
            f"[{', '.join(parts)}]" if singles else parts[0],
            "s[48:55]",
            *["s[56:59]"] * bool(sampler),
        ]
        moves = "".join(f"s_mov_b32 s{56 + n}, {word:#x}\n" for n, word in enumerate(sampler or ()))
        mask, _, rest = modifiers.partition(" ")
        return f"{self.descriptor()}{moves}{name} {', '.join(operands)} {mask} dim:SQ_RSRC_IMG_{self.shape} {rest}"


def _span(first, count):
    return f"v{first}" if count == 1 else f"v[{first}:{first + count - 1}]"
