"""Loops in continuous time, reduced to the one graph. docs/continuous-time.md has the argument."""
