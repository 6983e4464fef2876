"""VNN-LIB 1.0 and 2.0. A file asserts the unsafe set."""
