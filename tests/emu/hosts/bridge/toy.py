"""The service behind toy.c."""

import os
import sys
import threading

from emu.hosts.bridge.process import BadPointer


class Toy:
    def __init__(self, process):
        self.process, self.barrier, self.file = process, threading.Barrier(4), os.memfd_create("toy")
        os.ftruncate(self.file, 4096)

    def answer(self, name, arguments):
        return getattr(self, name)(*arguments)

    def close(self):
        print("closed", file=sys.stderr)

    def toy_sum(self, *words):
        return sum(words)

    def toy_upper(self, text, *_):
        try:
            self.process.write(text, self.process.string(text).upper().encode())
        except BadPointer:
            return -1
        return 0

    def toy_apply(self, function, value, *_):
        return self.process.call(function, value) + 1

    def toy_page(self, *_):
        return self.process.share(self.file, 0, 4096, at=self.process.reserve(8192) + 4096)

    def toy_peek(self, *_):
        return os.pread(self.file, 1, 0)[0]

    def toy_meet(self, *_):
        return self.barrier.wait()

    def toy_server(self, *_):
        return os.getpid()

    def toy_hang(self, *_):
        os.kill(self.process.pid, 11)
        threading.Event().wait()

    def toy_bug(self, *_):
        raise KeyError("a bug")
