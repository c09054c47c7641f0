"""Runs cross-validation, permutation tests, importance refits and the FPCA bootstrap."""
