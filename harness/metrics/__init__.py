"""Measures of one ranking, and of a method across sessions."""
