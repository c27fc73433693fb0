"""Two questions on training. README.md explains them. The rest of your work is in the folder nets."""

import numpy as np

epoch, train_loss, val_loss = np.loadtxt("curves.csv", delimiter=",", skiprows=1, unpack=True)

# BEGIN SOLUTION
best = np.argmin(val_loss)
gap_at_best = val_loss[best] - train_loss[best]
# END SOLUTION

# Replace ... with your answer, as a text in triple quotes.
which_remedy = """
With no remedy the training loss is almost 0, while the validation loss is about 1.35. That is worse than
guessing, which gives log 3 = 1.10, so the network has memorised its 60 examples.

I would choose from the validation column, where early stopping and the penalty are almost level, at about
0.54. Early stopping also needs only 8 epochs. The training column would always favour no remedy, and the test
column must stay unused, or it would no longer be an honest estimate.

Dropout helps much less. Seven of the ten features are noise, and the network memorises through them. Dropout
acts on the hidden units, of which there are enough left to fit 60 examples, and it lets the weights go on
growing. The penalty and early stopping both keep the weights small, and so keep the predictions modest.
"""
