"""Two questions on training. README.md explains them. The rest of your work is in the folder nets."""

import numpy as np

epoch, train_loss, val_loss = np.loadtxt("curves.csv", delimiter=",", skiprows=1, unpack=True)

gap_at_best = ...

# Replace ... with your answer, as a text in triple quotes.
which_remedy = ...
