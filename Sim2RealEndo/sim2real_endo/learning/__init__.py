"""Networks, losses, augmentation, the training loop, its three tasks, and inference."""
