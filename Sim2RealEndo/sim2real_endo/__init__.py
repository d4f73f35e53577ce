"""Ground truth for endoscopy: CT -> colon -> dataset -> run -> predictions -> report."""

__version__ = "0.1.0"
