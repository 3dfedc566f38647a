from itertools import permutations

import numpy as np

from sartor.geometry.mesh import unique_edges


def grid(count):
    """Nodes from -0.5 to 0.5, and six tetrahedra in each cube."""
    cells = np.indices((count,) * 3).reshape(3, -1).T
    nodes, strides = cells / (count - 1) - 0.5, (count**2, count, 1)
    paths = np.array([np.cumsum([0, *order]) for order in permutations(strides)])
    tetrahedra = (np.flatnonzero((cells < count - 1).all(1))[:, None, None] + paths).reshape(-1, 4)
    return nodes, np.where(volumes(nodes, tetrahedra)[:, None] > 0, tetrahedra, tetrahedra[:, [1, 0, 2, 3]]).astype(
        np.int32
    )


def volumes(nodes, tetrahedra):
    return np.linalg.det(nodes[tetrahedra[:, 1:]] - nodes[tetrahedra[:, :1]]) / 6


def euler_number(faces):
    return len(np.unique(faces)) - len(unique_edges(faces)[0]) + len(faces)
