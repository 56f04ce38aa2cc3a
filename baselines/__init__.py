"""Other people's systems, each behind `ContinualRetriever`."""
