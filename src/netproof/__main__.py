"""`python -m netproof` is the `netproof` command."""

from netproof.cli.main import main

if __name__ == "__main__":
    main()
