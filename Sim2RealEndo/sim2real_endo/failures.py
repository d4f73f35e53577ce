"""Any exception as one message with a cause and a remedy."""

import errno

from sim2real_endo.errors import UserError
from sim2real_endo.requirements import install_advice

DEBUG_VARIABLE = "SIM2REAL_ENDO_DEBUG"


def explain(error: BaseException) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and error.name and not error.name.startswith("sim2real_endo"):
        package = error.name.partition(".")[0]
        return f"The Python package {package} is not installed. {install_advice(package)}"
    if isinstance(error, MemoryError):
        return "The computer ran out of memory. Close other programs, or use a smaller input or size."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full. Make room, then resume the job or run the command again."
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}. Check the path and its permissions."
    detail = " ".join(str(error).split())
    return (
        f"Unexpected {type(error).__name__}: {detail} "
        f"This is a fault in Sim2RealEndo; please report it with the job's log, or the output under {DEBUG_VARIABLE}=1."
    )
