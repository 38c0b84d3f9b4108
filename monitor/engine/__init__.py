"""Wires the stages together. Reads no clock: every call is told the time."""
