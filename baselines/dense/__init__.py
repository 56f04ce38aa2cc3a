"""Dense retrieval: `dpr`, `two_tower` and `murr`, which train one `retriever`, and the untrained `embedding`."""
