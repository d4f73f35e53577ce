"""The parts of speed.py. Its own process loads no library, since a child's peak memory starts at its parent's size."""
