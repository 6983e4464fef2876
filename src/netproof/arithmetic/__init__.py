"""Exact and binary32 evaluation, and the rounding budget."""
