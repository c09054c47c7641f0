"""The immutable result objects, and the tables that they derive from the core's output."""
