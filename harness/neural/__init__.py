"""What learned methods share: backbones, the training loop, docids and constrained search."""
