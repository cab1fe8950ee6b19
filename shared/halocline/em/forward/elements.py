"""Gauss-Lobatto elements along one axis, graded away from the places where the field is rough."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import legendre

from halocline.arrays import Floats

# A last element shorter than this share of its full length joins its neighbour.
SLIVER = 0.02


@cache
def _reference(order: int) -> tuple[Floats, Floats, Floats]:
    """On [−1, 1]: the quadrature weights, the stiffness matrix and the basis as Legendre series."""
    highest = legendre.Legendre.basis(order)
    nodes = np.concatenate([[-1.0], highest.deriv().roots().real, [1.0]])
    weights = 2 / (order * (order + 1) * highest(nodes) ** 2)
    basis = np.linalg.inv(legendre.legvander(nodes, order))
    derivatives = legendre.legval(nodes, legendre.legder(basis))
    return weights, (derivatives * weights) @ derivatives.T, basis


@dataclass(frozen=True)
class Grading:
    """Each element ends `ratio` times as far from a rough place as the one before, with the next order."""

    ratio: float
    orders: tuple[int, ...]

    def raised(self, by: int) -> "Grading":
        return Grading(self.ratio, tuple(max(order + by, 2) for order in self.orders))

    def elements(self, first_m: float, length_m: float) -> list[tuple[float, int]]:
        """(length, order) from the rough place outwards.

        Only the last element depends on `length_m`, and it grows from nothing, so that the answer does not
        jump when a moving body needs one more.
        """
        elements: list[tuple[float, int]] = []
        start_m, end_m = 0.0, first_m
        while start_m < length_m:
            order = self.orders[min(len(elements), len(self.orders) - 1)]
            if length_m < end_m * (1 + SLIVER * (self.ratio - 1)):
                share = min((length_m - start_m) / (end_m - start_m), 1.0)
                return [*elements, (length_m - start_m, math.ceil(order * share ** (1 / 3)))]
            elements.append((end_m - start_m, order))
            start_m, end_m = end_m, end_m * self.ratio
        return elements

    def between(self, length_m: float, first_m: float, last_m: float) -> list[tuple[float, int]]:
        """Graded from both ends, which meet where their elements are equally long. An end may be `inf`."""
        split_m = min(max((length_m + last_m - first_m) / 2, 0.0), length_m)
        if not SLIVER < split_m / length_m < 1 - SLIVER:
            split_m = length_m * round(split_m / length_m)
        return self.elements(first_m, split_m) + self.elements(last_m, length_m - split_m)[::-1]


@dataclass(frozen=True)
class ElementRow:
    """A run of (length, order) elements. The mass matrix is diagonal, as the nodes are quadrature points."""

    start_m: float
    elements: list[tuple[float, int]]

    @cached_property
    def size(self) -> int:
        return 1 + sum(order for _, order in self.elements)

    @cached_property
    def matrices(self) -> tuple[Floats, Floats]:
        """The diagonal of ∫φφ, and ∫φ′φ′."""
        mass, stiffness = np.zeros(self.size), np.zeros((self.size, self.size))
        first = 0
        for length_m, order in self.elements:
            weights, unit_stiffness, _ = _reference(order)
            nodes = slice(first, first + order + 1)
            mass[nodes] += weights * (length_m / 2)
            stiffness[nodes, nodes] += unit_stiffness * (2 / length_m)
            first += order
        return mass, stiffness

    def interpolate(self, values: Floats, at_m: Floats) -> Floats:
        """`values` is (nodes, columns). Points beyond an end take its value."""
        ends_m = self.start_m + np.cumsum([length_m for length_m, _ in self.elements])
        holder = np.searchsorted(ends_m[:-1], at_m)
        firsts = np.cumsum([0, *(order for _, order in self.elements)])
        result = np.empty((len(at_m), values.shape[1]))
        for index in np.unique(holder):
            length_m, order = self.elements[index]
            inside = holder == index
            local = np.clip(1 + 2 * (at_m[inside] - ends_m[index]) / length_m, -1, 1)
            shapes = legendre.legvander(local, order) @ _reference(order)[2]
            result[inside] = shapes @ values[firsts[index] : firsts[index + 1] + 1]
        return result
