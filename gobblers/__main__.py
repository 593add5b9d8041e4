"""`python -m gobblers`."""

import sys

from gobblers.cli import main

if __name__ == "__main__":
    sys.exit(main())
