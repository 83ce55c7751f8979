"""SAM 2.1 with the Hiera-T encoder (Ravi et al., 2024), on a small patch.

The model was trained at 1024 pixels, where one pass takes seconds. It works on a few tokens too, if every table of
positions presents them as the middle of such an image.
"""
