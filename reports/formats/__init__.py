"""A table as LaTeX, Markdown, CSV, HTML or terminal output. In each, users' text stays text."""
