"""Relabel: a purely generative method, which goes on training on the base session's queries as their pages change.

`retriever.py` is the recipe. docs/relabel.md says why each ingredient is there.
"""
