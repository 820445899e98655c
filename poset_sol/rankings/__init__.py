"""Elections in numpy: the numbering of rankings, the Mallows model and classical consensus."""
