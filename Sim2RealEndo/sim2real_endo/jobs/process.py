"""Settings for a process that does one command and ends. They are not for Slicer's process, or a user's script."""

import atexit
import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_process() -> None:
    # Importing PyTorch makes a million lasting objects, which the collector would go through many times.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if platform.libc_ver()[0] == "glibc":
        # Or it returns each frame's arrays to the system, and the next frame waits for new pages.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)
