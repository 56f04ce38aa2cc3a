"""Our speed and memory against the usual stack's, in one process. Run each as `python -m benchmarks.NAME`."""
