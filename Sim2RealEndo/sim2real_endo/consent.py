"""Nothing is downloaded unless the user has agreed."""

import os
import sys

from sim2real_endo.errors import ConsentNeeded

CONSENT_VARIABLE = "SIM2REAL_ENDO_YES"


def require_consent(download: str) -> None:
    """Return once the user agrees to `download`, such as "the DINOv2-S weights (88 MB) from huggingface.co"."""
    if os.environ.get(CONSENT_VARIABLE) == "1":
        return
    at_terminal = sys.stdin is not None and sys.stdin.isatty()
    if at_terminal:
        # Not input(): its question is lost when the output goes to a file, and it raises at the end of input.
        print(f"Download {download}? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            return
    raise ConsentNeeded(f"This needs to download {download}. To agree, add --yes or set {CONSENT_VARIABLE}=1.")
