"""Work that runs in a process of its own and reports through a folder."""
