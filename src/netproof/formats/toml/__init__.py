"""netproof's own specifications, which state what must be true."""
