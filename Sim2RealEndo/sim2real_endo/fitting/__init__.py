"""Fitting the simulator to a user's frames."""
