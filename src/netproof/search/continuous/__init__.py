"""Untrusted help for loops in continuous time: rough runs, and the choice of a discretisation."""
