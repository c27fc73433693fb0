def root(got, expected, c):
    return abs(abs(got) - expected) < 1e-3
