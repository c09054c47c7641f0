"""Checks the arguments of a cross-validation, and turns them into a plan for the core."""
