import bisect

class RunningStats:
    def __init__(self):
        self.items = []

    def add(self, x):
        bisect.insort(self.items, x)

    def mean(self):
        return sum(self.items) / len(self.items)

    def variance(self):
        devs = [i - self.mean() for i in self.items]
        return sum(d * d for d in devs) / len(devs)

    def largest(self):
        return self.items[0]
