"""Frames in, and results out."""

# Before PyAV: both wheels bundle libxcb, and OpenCV's windows hang if PyAV's copy is loaded first.
import cv2  # noqa: F401
