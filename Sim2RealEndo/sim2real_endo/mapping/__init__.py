"""Maps of the colon: which wall a flight sees, and surfaces and camera tracks from depth."""
