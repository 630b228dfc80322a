"""The `ndcast` command."""

import os
import signal
import sys

from . import _native


def main() -> int:
    """Sets the process up as a Rust program finds it, and runs the command."""
    # The command's handler calls the one before it, which would raise KeyboardInterrupt.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # If a standard stream is closed, no output file may get its number.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    return _native.run(["ndcast", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
