"""Speed beside the peers, and how cost grows. docs/speed.md has the method."""
