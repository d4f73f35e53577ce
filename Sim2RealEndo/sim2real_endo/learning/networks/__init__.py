"""The networks. Each takes RGB in [0, 1] and gives RGB, depth in millimetres or mask logits."""
