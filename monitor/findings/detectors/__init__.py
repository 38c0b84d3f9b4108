"""One file per way of finding something. Each takes a look, and yields claims."""
