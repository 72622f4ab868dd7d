"""The `lineal` command."""

import signal
import sys

from lineal import _lineal


def main() -> int:
    """Runs the command line, and returns its exit status."""
    # Python's handler would only note Ctrl-C, and let the command run to its end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _lineal.command(["lineal", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
