"""Results go to standard output; everything else is said on standard error."""

import sys


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
