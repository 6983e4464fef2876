"""The untrusted part: looks for a certificate or a counterexample."""
