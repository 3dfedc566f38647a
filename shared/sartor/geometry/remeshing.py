"""An even triangulation of a surface, as the dual of a relaxed Voronoi partition."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from sartor.geometry.cutting import largest_pieces
from sartor.geometry.mesh import Faces, Indices, Points, adjacency, compacted, unique_edges, vertex_areas
from sartor.geometry.subdividing import subdivision

SUBDIVISIONS = 3
RELAXATIONS = 12


def remesh(vertices: Points, faces: Faces, spacing: float) -> tuple[sparse.csr_array, Faces]:
    """Returns the matrix that makes the new vertices from the old, so they follow any change of shape, and faces."""
    used, faces = compacted(faces)
    blend = sparse.eye_array(len(vertices), format="csr")[used]
    for _ in range(SUBDIVISIONS):
        finer = subdivision(faces)
        blend, faces = finer.linear @ blend, finer.faces
    points = blend @ vertices
    edges, areas = unique_edges(faces)[0], vertex_areas(points, faces)
    graph = adjacency(edges, len(points), np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1))
    tree = KDTree(points)
    seeds = _scattered(tree, 0.78 * spacing)
    for _ in range(RELAXATIONS):
        cell = np.searchsorted(seeds, dijkstra(graph, indices=seeds, min_only=True, return_predecessors=True)[2])
        membership = sparse.csr_array((areas, (cell, np.arange(len(points)))))
        centroids = sparse.diags_array(1 / membership.sum(1)) @ membership
        seeds = np.unique(tree.query(centroids @ points)[1])
    corners = cell[faces]
    used, dual = compacted(largest_pieces(corners[(corners != np.roll(corners, 1, axis=1)).all(1)]))
    return sparse.csr_array(centroids @ blend)[used], dual


def _scattered(tree: KDTree, radius: float) -> Indices:
    free, seeds = np.ones(tree.n, bool), []
    for candidate in np.random.default_rng(0).permutation(tree.n):
        if free[candidate]:
            seeds.append(candidate)
            free[tree.query_ball_point(tree.data[candidate], radius)] = False
    return np.sort(seeds)
