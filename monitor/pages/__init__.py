"""The status page and the report: samples become facts, and facts become HTML or JSON."""
