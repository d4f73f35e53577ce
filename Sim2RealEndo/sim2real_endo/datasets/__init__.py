"""Reading frames from anywhere, and writing datasets and predictions."""
