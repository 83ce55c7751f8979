"""Runs the frozen networks: export, cache, weights, devices and threads."""
