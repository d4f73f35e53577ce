"""From datasets and videos to batches on the device."""
