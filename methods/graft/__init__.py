"""Graft: real queries of R0, with the names of new pages grafted into them."""
