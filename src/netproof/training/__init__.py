"""Training and repairing dense networks against the bound that proves them."""
