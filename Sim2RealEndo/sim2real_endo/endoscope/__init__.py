"""The virtual endoscope: lenses, paths, ray casting, appearance and instruments. It takes a mesh as arrays."""
