"""Prints this Python's minor version and its path, if it can build and install a wheel of the stable ABI."""

import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

has_stable_abi = sys.implementation.name == "cpython" and not sysconfig.get_config_var("Py_GIL_DISABLED")
is_whole = Path(sysconfig.get_path("include"), "Python.h").exists() and find_spec("ensurepip") is not None
if sys.version_info >= (3, 12) and has_stable_abi and is_whole:
    print(sys.version_info.minor, sys.executable)
