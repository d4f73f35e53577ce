"""Scores, their uncertainty, and reports."""
