"""What the user configures. Imports nothing heavy, so that `validate` starts quickly."""
