"""Where state is kept: two ordered key-value tables that commit in one atomic write."""
