"""The retriever that DPR and the two-tower model both are."""
