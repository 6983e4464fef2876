"""Training problems, optimisers, trials and their statistics."""
