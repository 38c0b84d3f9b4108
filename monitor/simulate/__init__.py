"""A simulated model in production, fair until a named fault begins. For the demo, tests and benchmarks."""
