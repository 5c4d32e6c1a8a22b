"""Whether the `tinygrad` extra is there."""

from importlib.util import find_spec

_REMEDY = 'install the one that rdnasim works with by `pip install ".[tinygrad]"` in a clone of rdnasim'


def require_tinygrad() -> None:
    if find_spec("tinygrad") is None:
        raise ModuleNotFoundError(f"tinygrad is not installed: {_REMEDY}", name="tinygrad")
    # A checkout has no version to ask for, so look for what the device is built on.
    try:
        from tinygrad.device import Program, TinyELF  # noqa: F401
        from tinygrad.helpers import DEV, NUM_CPU_THREADS  # noqa: F401
    except ImportError as error:
        raise ImportError(f"this tinygrad is not 0.14 ({error}): {_REMEDY}", name="tinygrad") from None
