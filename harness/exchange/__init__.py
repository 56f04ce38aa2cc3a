"""Rankings to and from other tools: KILT predictions, and TREC runs and qrels."""
