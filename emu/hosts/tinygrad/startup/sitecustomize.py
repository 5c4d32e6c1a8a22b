"""`rdnasim exec` puts this folder on PYTHONPATH, so that importing tinygrad brings our device with it."""

import os
import sys
from contextlib import suppress
from importlib import import_module

with suppress(ImportError):  # this may be any Python, not only the one that rdnasim is installed for
    import_module("wrapt").register_post_import_hook(lambda _: import_module("emu.tinygrad"), "tinygrad")

# Make way for the module that this one hides.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]  # noqa: PTH120
_own = sys.modules.pop(__name__)
try:
    import_module(__name__)
except ModuleNotFoundError as error:
    sys.modules[__name__] = _own
    if error.name != __name__:
        raise
