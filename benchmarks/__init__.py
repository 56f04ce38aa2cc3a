"""Measures of our speed and memory against the usual libraries'. Run each as `python -m benchmarks.NAME`.

`publish` and `pictures` rebuild the tables and images of the docs. A "peer" is what we measure ourselves against.
"""
