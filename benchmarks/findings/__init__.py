"""How often findings are false, and how soon true ones come. Run `python -m benchmarks.findings`."""
