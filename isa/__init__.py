"""What the bytes mean: RDNA3 and RDNA4 instructions and code objects."""

from _rdnasim.errors import InputError
from isa.instruction import Instruction
from isa.kernel import Kernel
from isa.loader import assemble, compile_source, load
from isa.objects.code_object import CodeObject
from isa.symbols import demangle

__all__ = ["CodeObject", "InputError", "Instruction", "Kernel", "assemble", "compile_source", "demangle", "load"]
