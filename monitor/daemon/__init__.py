"""The long-running process: a source feeds the engine, and an HTTP port serves the results."""
