"""Kernel descriptors from the settings of an `.amdhsa_kernel` block."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from isa.encodings import Field
from isa.kernel import VGPR_BLOCK, Descriptor
from isa.targets import Target


class Setting(NamedTuple):
    field: Field  # in the descriptor, read as one little-endian number
    default: int


# By byte offset, then by the directive's name without `.amdhsa_`: bits[=default][@the one generation that has it]
_SETTINGS = {
    0: "group_segment_fixed_size 31:0",
    4: "private_segment_fixed_size 31:0",
    8: "kernarg_size 31:0",
    44: "shared_vgpr_count 3:0@11, inst_pref_size 9:4@11, inst_pref_size 11:4@12",
    48: """float_round_mode_32 13:12, float_round_mode_16_64 15:14, float_denorm_mode_32 17:16,
        float_denorm_mode_16_64 19:18=3, dx10_clamp 21=1@11, round_robin_scheduling 21@12, ieee_mode 23=1@11,
        fp16_overflow 26, workgroup_processor_mode 29=1, memory_ordered 30=1, forward_progress 31=1""",
    52: """enable_private_segment 0, user_sgpr_count 5:1, system_sgpr_workgroup_id_x 7=1,
        system_sgpr_workgroup_id_y 8, system_sgpr_workgroup_id_z 9, system_sgpr_workgroup_info 10,
        system_vgpr_workitem_id 12:11, exception_fp_ieee_invalid_op 24, exception_fp_denorm_src 25,
        exception_fp_ieee_div_zero 26, exception_fp_ieee_overflow 27, exception_fp_ieee_underflow 28,
        exception_fp_ieee_inexact 29, exception_int_div_zero 30""",
    56: """user_sgpr_dispatch_ptr 1, user_sgpr_queue_ptr 2, user_sgpr_kernarg_segment_ptr 3, user_sgpr_dispatch_id 4,
        user_sgpr_private_segment_size 6, wavefront_size32 10=1, uses_dynamic_stack 11""",
}
_VGPR_BLOCKS = Field.parse("389:384")
_USER_SGPRS = {"dispatch_ptr": 2, "queue_ptr": 2, "kernarg_segment_ptr": 2, "dispatch_id": 2, "private_segment_size": 1}


@cache
def settings(generation: int) -> dict[str, Setting]:
    found = {}
    for offset, text in _SETTINGS.items():
        for name, rest in map(str.split, text.split(",")):
            rest, _, only = rest.partition("@")
            bits, _, default = rest.partition("=")
            if int(only or generation) == generation:
                field = Field.parse(":".join(str(8 * offset + int(bit)) for bit in bits.split(":")))
                found[name] = Setting(field, int(default or 0))
    return found


def implied_user_sgprs(values: Mapping[str, int]) -> int:
    return sum(count * values.get(f"user_sgpr_{name}", 0) for name, count in _USER_SGPRS.items())


def descriptor_from(target: Target, values: Mapping[str, int], vgprs: int) -> Descriptor:
    values = {"user_sgpr_count": implied_user_sgprs(values), **values}
    bits = 0
    for name, (field, default) in settings(target.generation).items():
        bits = field.put(bits, values.get(name, default))
    granule = VGPR_BLOCK[32 if values.get("wavefront_size32", 1) else 64]
    bits = _VGPR_BLOCKS.put(bits, (max(vgprs, 1) - 1) // granule)
    return Descriptor.from_bytes(bits.to_bytes(Descriptor.SIZE, "little"))
