"""Proof data for the packed checker, which takes a plain network in the kernel."""
