"""Random changes to whole batches, made on the device with no value read by the host."""
