"""CSV, JSON Lines and Parquet files to tables and events."""
