"""The Slicer glue that all three modules use. It loads with nothing installed beyond what Slicer brings."""
