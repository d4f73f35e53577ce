"""Phrases for messages."""


def counted(count: int, noun: str, plural: str = "") -> str:
    """Such as "1 frame" or "1,200 frames". Give `plural` where it is not the noun with an s."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
