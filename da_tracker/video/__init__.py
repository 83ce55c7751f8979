"""Frames in, and results out."""
