"""The logic and the panel of Colon Mesh Builder."""
