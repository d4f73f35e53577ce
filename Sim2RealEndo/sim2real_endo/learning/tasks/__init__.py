"""What each task computes from a batch. The loop that drives them is the same for all."""
