"""The text of the warnings about a run's data, scores, selection and fits."""
