"""The `sim2real-endo` command."""
