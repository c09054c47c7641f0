"""Saves models and results to files without pickle, and loads them."""
