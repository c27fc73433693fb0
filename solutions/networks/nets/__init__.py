"""A small neural network, built from layers. README.md explains each exercise."""
