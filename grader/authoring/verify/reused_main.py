"""The entry point of the process that `Reusing` lends out. An empty message ends each loan."""

import sys
import time

from grader.execution import interpreter
from grader.execution.capture import Capture
from grader.execution.channel import Channel, ChannelError


class _Loan(Channel):
    """To the runner, the end of a loan looks as if the judge had gone."""

    returned = False

    def send(self, message: bytes) -> None:
        if self.returned:
            raise ChannelError
        super().send(message)

    def receive(self, limit: int = 2**32) -> bytes:
        if self.returned or not (message := super().receive(limit)):
            self.returned = True
            raise ChannelError
        return message


def _serve(read_fd: int, write_fd: int) -> None:
    from grader.execution.worker import Runner, seed_generators

    capture = Capture()
    sys.stdout = sys.stderr = capture.stream
    while True:
        loan, started = _Loan(read_fd, write_fd), time.process_time()
        seed_generators()
        Runner(loan, capture).serve()
        if not loan.returned:
            return
        Channel(read_fd, write_fd).send(f"{time.process_time() - started:.6f}".encode())


def main() -> None:
    interpreter.main(_serve)
