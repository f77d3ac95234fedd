"""Conjugate gradients whose iterates have the same bits on any number of ranks.

Usage: mpirun -n 4 python conjugate_gradients.py

Each rank owns some rows of a CSR matrix, and the same rows of every vector. Only the sums could
depend on that split, and here they are exact.
"""

import hashlib

import numpy as np
from mpi4py import MPI

import warpwright as ww

SIDE = 24
UNKNOWNS = SIDE * SIDE
TOLERANCE = 1e-10

world = MPI.COMM_WORLD
bounds = UNKNOWNS * np.arange(world.size + 1) // world.size
my_rows = np.arange(bounds[world.rank], bounds[world.rank + 1])


def laplacian(rows):
    """These rows of the five-point Laplacian on a square grid: values, columns and row offsets."""
    i, j = np.divmod(rows[:, None], SIDE)
    i, j = i + np.array([-1, 0, 0, 0, 1]), j + np.array([0, -1, 0, 1, 0])
    inside = (i >= 0) & (i < SIDE) & (j >= 0) & (j < SIDE)
    stencil = np.broadcast_to([-1.0, -1.0, 4.0, -1.0, -1.0], inside.shape)
    return stencil[inside], (i * SIDE + j)[inside], np.append(0, inside.sum(1).cumsum())


def whole(mine):
    """A vector from every rank's part of it. A large solver would exchange only the halos."""
    vector = np.empty(UNKNOWNS)
    world.Allgatherv(mine, (vector, np.diff(bounds)))
    return vector


def multiply(matrix, mine):
    values, columns, offsets = matrix
    return ww.dot(values, whole(mine), offsets=offsets, take=columns)


def inner_product(a, b):
    state = ww.dot_state(a, b)
    world.Allreduce(MPI.IN_PLACE, state, MPI.SUM)
    return ww.round_sum(state)


def iterates(matrix, b):
    """This rank's part of each iterate, until the residual is small."""
    x, residual, direction = np.zeros_like(b), b, b
    square = inner_product(residual, residual)
    goal = TOLERANCE**2 * square
    while square > goal:
        image = multiply(matrix, direction)
        step = square / inner_product(direction, image)
        x, residual = x + step * direction, residual - step * image
        square, previous = inner_product(residual, residual), square
        direction = residual + square / previous * direction
        yield x


matrix = laplacian(my_rows)
solution = np.random.default_rng(1).random(UNKNOWNS)
history = np.array([whole(x) for x in iterates(matrix, multiply(matrix, solution[my_rows]))])

assert np.abs(history[-1] - solution).max() < 1e-8
if world.rank == 0:
    print(f"{len(history)} iterates, whose SHA-256 is {hashlib.sha256(history).hexdigest()}")
