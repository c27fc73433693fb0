import torch
from torch import nn


def cross_entropy(logits, labels):
    """Return the mean cross-entropy of logits (n, classes) and integer labels (n,), as a tensor."""
    log_probabilities = logits - logits.logsumexp(dim=1, keepdim=True)
    return -log_probabilities[torch.arange(len(labels)), labels].mean()


class Classifier(nn.Module):
    """A linear layer, a ReLU and another linear layer. It returns logits."""

    def __init__(self, features, hidden, classes):
        super().__init__()
        # BEGIN SOLUTION
        self.hidden = nn.Linear(features, hidden)
        self.output = nn.Linear(hidden, classes)
        # END SOLUTION

    def forward(self, x):
        # BEGIN SOLUTION
        return self.output(torch.relu(self.hidden(x)))
        # END SOLUTION


def train_step(model, x, labels, rate):
    """Take one step of gradient descent on the model's cross-entropy. Return the loss before it."""
    model.zero_grad()
    loss = nn.functional.cross_entropy(model(x), labels)
    loss.backward()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter -= rate * parameter.grad
    return loss.item()
