"""The page of `da-tracker annotate`: a front end on the keyframe call."""
