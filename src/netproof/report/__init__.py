"""Pages and pictures that show results. Nothing here decides a verdict."""
