"""A benchmark harness for retrieval over a corpus that keeps growing."""

__version__ = "0.1.0"
