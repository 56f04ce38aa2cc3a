"""Graft 2: a ranker over other methods' pages, which grafts the labels of changed pages onto their heirs.

`retriever.py` is the recipe. docs/graft2.md says why each ingredient is there.
"""
