"""Numbers to verdicts, under one budget of false findings per model."""
