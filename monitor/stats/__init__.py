"""Pure functions from summed tallies to numbers with intervals. One file per family of statistics."""
