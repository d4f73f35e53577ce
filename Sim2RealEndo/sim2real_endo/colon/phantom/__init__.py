"""A synthetic CT colonography whose colon is known exactly."""
