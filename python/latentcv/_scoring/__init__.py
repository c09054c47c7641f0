"""Metrics, p-values and the rules that choose among candidates."""
