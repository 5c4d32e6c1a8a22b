"""The table in which handlers look guest addresses up.

It has four levels, of 64 GiB, 16 MiB, 4 KiB and one byte an entry. An entry is the number of a region, or, if
negative, minus the number of a node of the next level. The table only finds the region, whose own bounds are exact.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _rdnasim.jit import jit
from emu.codegen.state import ADDRESS_MASK, LEVEL_SHIFTS, NODE_ENTRIES, REGION, TABLE_HEADER

NOWHERE = 0  # the region of all that is not mapped, which is empty


class Tables(NamedTuple):
    nodes: NDArray[np.int64]  # [node, entry]; the first is the root
    regions: NDArray[Any]  # REGION


@jit
def region_at(tables: Tables, address: int) -> int:
    """The only region that may hold `address`."""
    entry = 0
    for shift in LEVEL_SHIFTS:
        entry = tables.nodes[-entry, address >> shift & NODE_ENTRIES - 1]
        if entry >= 0:
            break
    return int(entry)


class PageTable:
    """It may grow while a kernel runs in another thread: the arrays that it outgrows stay where they are."""

    def __init__(self) -> None:
        self._header = np.zeros(1, TABLE_HEADER)
        self.address: int = self._header.ctypes.data  # for handlers
        self._outgrown: list[Tables] = []
        self._node_count, self._region_count = 1, 1
        self._spare_regions: list[int] = []
        self._spare_nodes: list[int] = []
        self._publish(Tables(np.zeros((1, NODE_ENTRIES), np.int64), np.zeros(16, REGION)))

    def copy(self) -> "PageTable":
        other = PageTable()
        other._node_count, other._region_count = self._node_count, self._region_count
        other._spare_regions, other._spare_nodes = self._spare_regions.copy(), self._spare_nodes.copy()
        other._publish(Tables(self.tables.nodes[: self._node_count].copy(), self.tables.regions.copy()))
        return other

    def is_free(self, pages: range) -> bool:
        return not sum(np.count_nonzero(entries) for entries in self._entries(pages))

    def add(self, pages: range, start: int, host: int, readable: int, writable: int) -> int:
        """A new region that owns these addresses."""
        if self._spare_regions:
            region = self._spare_regions.pop()
        else:
            region, self._region_count = self._region_count, self._region_count + 1
            if region == len(self.tables.regions):
                self._publish(self.tables._replace(regions=_doubled(self.tables.regions)))
        self.tables.regions[region] = start & ADDRESS_MASK, host, readable, writable
        for entries in self._entries(pages):
            entries.fill(region)
        return region

    def remove(self, pages: range, region: int) -> None:
        for entries in self._entries(pages):
            entries.fill(NOWHERE)
        self.tables.regions[region] = 0, 0, 0, 0
        self._spare_regions.append(region)

    def _publish(self, tables: Tables) -> None:
        self._outgrown.append(tables)
        self.tables = tables
        self._header[0] = tables.nodes.ctypes.data, tables.regions.ctypes.data

    def _entries(self, pages: range, node: int = 0, level: int = 0) -> Iterator[NDArray[np.int64]]:
        """The fewest entries that stand for exactly these addresses. Use each run before asking for the next.

        Nodes are made on the way down, and dropped on the way up if they are empty.
        """
        shift = LEVEL_SHIFTS[level]
        if shift == LEVEL_SHIFTS[-1]:
            first = pages.start >> shift & NODE_ENTRIES - 1
            yield self.tables.nodes[node, first : first + (len(pages) >> shift)]
            return
        for start in range(pages.start >> shift << shift, pages.stop, 1 << shift):
            part, index = range(max(start, pages.start), min(start + (1 << shift), pages.stop)), start >> shift
            entry = int(self.tables.nodes[node, index := index & NODE_ENTRIES - 1])
            if entry > 0 or (entry == NOWHERE and len(part) == 1 << shift):
                yield self.tables.nodes[node, index : index + 1]
                continue
            if entry == NOWHERE:
                entry = -self._new_node()
                self.tables.nodes[node, index] = entry
            yield from self._entries(part, -entry, level + 1)
            if not np.count_nonzero(self.tables.nodes[-entry]):
                self.tables.nodes[node, index] = NOWHERE
                self._spare_nodes.append(-entry)

    def _new_node(self) -> int:
        if self._spare_nodes:
            return self._spare_nodes.pop()
        if self._node_count == len(self.tables.nodes):
            self._publish(self.tables._replace(nodes=_doubled(self.tables.nodes)))
        self._node_count += 1
        return self._node_count - 1


def _doubled(array: NDArray[Any]) -> NDArray[Any]:
    larger = np.zeros((2 * len(array), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
