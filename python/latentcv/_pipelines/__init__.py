"""Fits scikit-learn pipelines inside the folds, and traces variables through their steps."""
