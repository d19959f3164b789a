"""A long record as compressed blocks, of which only those in use are unpacked."""

import json
import zlib
from array import array
from bisect import bisect_right
from collections.abc import Callable, MutableMapping
from functools import lru_cache
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Packed = MutableMapping[float, bytes]  # by the time at which each block starts

IN_USE = 128  # blocks of one record that stay unpacked


class Block(NamedTuple):
    head: Any  # JSON
    table: NDArray[np.float64]  # by column

    def packed(self) -> bytes:
        """Without loss. The differences of the numbers' bits are small, and repeat."""
        steps = np.diff(np.ascontiguousarray(self.table).view("<i8"), prepend=0)
        head = json.dumps([self.head, steps.shape]).encode()
        return zlib.compress(head + b"\n" + steps.tobytes(), 1)

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        first, _, rest = zlib.decompress(packed).partition(b"\n")
        head, shape = json.loads(first)
        return cls(head, np.frombuffer(rest, "<i8").reshape(shape).cumsum(1).view("<f8"))


class Blocks(Generic[T]):
    """Blocks in time order. `opened` makes of each what its owner works with."""

    def __init__(self, packed: Packed, opened: Callable[[Block], T]) -> None:
        self._packed, self._opened, self.starts = packed, opened, array("d", sorted(iter(packed)))
        self._open = lru_cache(IN_USE)(lambda start: opened(Block.unpack(packed[start])))

    def __reduce__(self) -> tuple[Any, ...]:
        return Blocks, (self.packed(), self._opened)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, number: int) -> T:
        return self._open(self.starts[number])

    def packed(self) -> Packed:
        return dict(self._packed)

    def number(self, time: float) -> int:
        """That of the last block to start by a time, or else of the first."""
        return max(bisect_right(self.starts, time) - 1, 0)

    def append(self, start: float, packed: bytes) -> None:
        self.starts.append(start)
        self._packed[start] = packed

    def cut(self, number: int) -> list[bytes]:
        """Take out the blocks from that one on."""
        taken = [self._packed.pop(start) for start in self.starts[number:]]
        del self.starts[number:]
        self._open.cache_clear()
        return taken
