"""``python -m cosmoxr`` is the command line."""

from cosmoxr.cli import main

if __name__ == "__main__":
    main()
