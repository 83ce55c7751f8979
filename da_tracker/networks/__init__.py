"""The frozen networks as torch modules. Each takes RGB patches (N, H, W, 3) on a scale of 0 to 255."""
