"""Plumbing for the layers above: arrays, hashing, atomic files, and finding and inspecting users' classes."""
