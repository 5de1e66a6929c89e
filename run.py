"""Shortcut for `thinc-humor run`."""

import sys

from thinc_humor.cli.main import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
