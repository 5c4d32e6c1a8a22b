"""The HIP headers that Triton's wheel lacks, taken out of hiprtc's, which is all of them in one file.

That file starts with clang's wrapper, preprocessed. Headers follow as they are, each under its licence. It has
neither `hip_bf16.h` nor `hip_fp8.h`, so those are our own.
"""

import re
from pathlib import Path

from _rdnasim.errors import InputError
from _rdnasim.files import read_file

_LICENCE = re.compile(r"^/\*\nCopyright", re.MULTILINE)
_NEIGHBOUR = re.compile(r'#include "(\w+\.h)"')
_GUARDED = {  # by a part of their include guards
    "hip/hip_complex.h": "HIP_AMD_DETAIL_HIP_COMPLEX_H",
    "hip/hip_math_constants.h": "AMD_HIP_MATH_CONSTANTS_H",
    "hip/hip_fp16.h": "HIP_AMD_DETAIL_HIP_FP16_H",
    "hip/hip_cooperative_groups.h": "HIP_AMD_DETAIL_HIP_COOPERATIVE_GROUPS_H",
    "hip/amd_detail/hip_cooperative_groups_helper.h": "HIP_AMD_DETAIL_HIP_COOPERATIVE_GROUPS_HELPER_H",
}
OWN_HEADERS = tuple(Path(__file__).with_name(name) for name in ("hip_bf16.h", "hip_fp8.h"))
_ALIASES = {
    "hip/amd_detail/amd_hip_bf16.h": "hip/hip_bf16.h",
    "hip/amd_detail/amd_hip_fp8.h": "hip/hip_fp8.h",
    "hip/amd_detail/amd_hip_fp16.h": "hip/hip_fp16.h",
    "hip/amd_detail/amd_hip_bfloat16.h": "hip/hip_bfloat16.h",
    "hip/device_functions.h": "hip/hip_runtime.h",
    "hip/math_functions.h": "hip/hip_runtime.h",
}
# An instruction of a function without debug information counts for the line that calls it.
WITHOUT_LINES = """#pragma clang attribute push(__attribute__((nodebug)), apply_to = hasType(functionType))
{}
#pragma clang attribute pop
"""


def missing_headers(hiprtc_header: Path) -> dict[str, bytes]:
    text = read_file(hiprtc_header).decode()
    pieces = _LICENCE.split(text)

    def between(start: str, stop: str) -> str:
        found = re.search(f"(?ms)^{start}.*?(?=^{stop})", pieces[0])
        if not found:
            raise InputError(f'{hiprtc_header} is of a version that rdnasim cannot use; `pip install ".[hip]"` again')
        return found[0]

    headers = {
        name: f"/*{piece}"
        for name, guard in _GUARDED.items()
        for piece in pieces
        if re.search(f"ifndef \\w*{guard}\n", piece)
    }
    headers = {name: _NEIGHBOUR.sub(r"#include <hip/amd_detail/\1>", text) for name, text in headers.items()}
    bfloat16 = between("struct hip_bfloat16 ", "#define").replace("#pragma clang diagnostic pop", "")
    headers["hip/hip_bfloat16.h"] = bfloat16.replace("((device))", "((host, device))")
    headers |= {f"hip/{path.name}": path.read_text(encoding="ascii") for path in OWN_HEADERS}
    headers = {name: "#include <hip/hip_runtime.h>\n" + WITHOUT_LINES.format(text) for name, text in headers.items()}
    headers |= {name: f"#include <{other}>\n" for name, other in _ALIASES.items()}
    headers["hip/hip_runtime.h"] = "#include_next <hip/hip_runtime.h>\n#undef __local\n"  # libc++ has a use for it
    headers["device_maths.h"] = between('extern "C" {', "#pragma clang diagnostic")
    return {f"include/{name}": f"#pragma once\n{text}".encode() for name, text in headers.items()}
