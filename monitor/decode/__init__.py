"""Bytes and tables to typed columns, a batch at a time. Bad events are set aside with a reason."""
