"""How a search for a program ends."""

DONE = 0
NO_PROGRAM = 1  # None of this kind, or none within the limit on steps.
OUT_OF_TIME = 2
