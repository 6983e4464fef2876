"""Immutable, exact data: networks, specifications, certificates and verdicts."""
