"""Verdicts and bounds for loops in continuous time."""
