"""What is derived from run records. Nothing here imports torch."""
