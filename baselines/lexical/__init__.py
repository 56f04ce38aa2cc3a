"""The parts of BM25: analysis, term counts and three engines."""
