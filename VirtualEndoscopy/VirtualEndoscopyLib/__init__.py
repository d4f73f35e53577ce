"""The logic and the panel of Virtual Endoscopy."""
