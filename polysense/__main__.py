"""`python -m polysense`, which is the `polysense` command."""

import sys

from polysense.cli import main

if __name__ == "__main__":
    sys.exit(main())
