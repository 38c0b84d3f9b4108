"""Drops repeats and joins what follows a prediction to it. Emits rows to add and rows to take back."""
