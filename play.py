"""Play against the nets: the same as `gobblers play`."""

import sys

from gobblers.cli import main

if __name__ == "__main__":
    sys.exit(main(["play", *sys.argv[1:]]))
