"""From keyframes to whole tracks, and from tracks to the formats of labelling tools."""
