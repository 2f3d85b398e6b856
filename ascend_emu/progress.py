"""Lets a front end show how long work is going. Silent unless someone listens."""

from collections.abc import Iterator
from contextlib import contextmanager


class Listener:
    def compiling(self, label: str | None) -> None:
        """Machine code for `label` is being loaded or, the first time, compiled. None when that has ended."""

    def building(self, label: str | None) -> None:
        """Something slow that all C++ programs share is being built. None when that has ended."""

    def running(self, name: str, done: int, total: int) -> None:
        """`done` of the `total` cores of a launch have issued all their instructions."""


listeners: list[Listener] = []


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    listeners.append(listener)
    try:
        yield
    finally:
        listeners.remove(listener)


@contextmanager
def compiling(label: str) -> Iterator[None]:
    for listener in listeners:
        listener.compiling(label)
    try:
        yield
    finally:
        for listener in listeners:
            listener.compiling(None)


@contextmanager
def building(label: str) -> Iterator[None]:
    for listener in listeners:
        listener.building(label)
    try:
        yield
    finally:
        for listener in listeners:
            listener.building(None)
