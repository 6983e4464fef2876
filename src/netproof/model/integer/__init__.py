"""The integer arithmetic of a quantised model, bit for bit, as each runtime computes it."""
