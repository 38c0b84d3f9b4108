"""Each peer's side of a row. NAME.py runs in an environment of its own, with the pins in NAME.txt."""
