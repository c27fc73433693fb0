import operator

OPS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


class Stack:
    def __init__(self):
        self._items = []

    def push(self, item):
        self._items.append(item)

    def pop(self):
        return self._items.pop(0)


def evaluate_postfix(expression):
    pending = Stack()
    for word in expression.split():
        if word in OPS:
            b = pending.pop()
            a = pending.pop()
            pending.push(OPS[word](a, b))
        else:
            pending.push(int(word))
    return pending.pop()
