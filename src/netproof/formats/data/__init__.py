"""Labelled rows in a CSV file, as people save them."""
