"""The trusted part: confirms a certificate without believing anything in it."""
