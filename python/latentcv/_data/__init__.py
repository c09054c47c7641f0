"""Reads and checks the user's X, y, labels and names, and hands them to the core."""
