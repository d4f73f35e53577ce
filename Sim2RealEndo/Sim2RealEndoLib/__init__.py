"""The Sim2RealEndo module: set-up, training and review."""
