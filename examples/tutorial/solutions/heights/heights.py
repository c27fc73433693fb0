import numpy as np

heights = np.array([1.5, 2.5, 3.0, 9.0])

gap = heights.mean() - np.median(heights)

why = "One tall plant pulls the mean up, and leaves the median where it was."
