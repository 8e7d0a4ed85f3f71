"""Making triangles fewer or smaller, and telling inside from outside."""

import numpy as np

from polysense.core.arrays import Array


def merge_vertices(vertices: Array) -> tuple[Array, Array]:
    """The distinct points among `vertices`, which texture seams repeat, and which one each vertex is."""
    rounded = np.round((vertices - vertices.min(0)) / np.ptp(vertices, axis=0).max() * 2**20).astype(np.int64)
    _, first, index = np.unique(rounded @ [2**42, 2**21, 1], return_index=True, return_inverse=True)
    return vertices[first], index


def weld(vertices: Array, faces: Array) -> tuple[Array, Array]:
    """The mesh with coincident vertices joined and empty triangles dropped."""
    points, index = merge_vertices(vertices)
    faces = index[faces]
    return drop_unused_vertices(points, faces[(faces != np.roll(faces, 1, axis=1)).all(1)])


def drop_unused_vertices(vertices: Array, faces: Array) -> tuple[Array, Array]:
    """The mesh without vertices that no triangle has."""
    kept, renumbered = np.unique(faces, return_inverse=True)
    return vertices[kept], renumbered.reshape(-1, 3)


def area_vectors(vertices: Array, faces: Array) -> Array:
    """Each triangle's normal times its area."""
    corners = vertices[faces]
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def face_areas(vertices: Array, faces: Array) -> Array:
    """Each triangle's area."""
    return np.linalg.norm(area_vectors(vertices, faces), axis=1)


def find_edges(faces: Array) -> tuple[Array, Array]:
    """Each edge's two vertices, lower first, and for each triangle the edge opposite each corner."""
    ends = np.sort(np.stack([np.roll(faces, -1, axis=1), np.roll(faces, -2, axis=1)], axis=2), axis=2)
    codes, index = np.unique(ends[..., 0].astype(np.int64) << 32 | ends[..., 1], return_inverse=True)
    return np.column_stack([codes >> 32, codes & 0xFFFFFFFF]), index.reshape(-1, 3)


def is_closed(faces: Array) -> bool:
    """Whether the mesh has no hole and its triangles all wind the same way."""
    direction = np.where(np.roll(faces, -1, axis=1) < np.roll(faces, -2, axis=1), 1, -1)
    return not np.bincount(find_edges(faces)[1].ravel(), direction.ravel()).any()


def contains_points(vertices: Array, faces: Array, points: Array) -> Array:
    """Which points the mesh encloses. The winding number makes sense of holes and overlaps too."""
    import point_cloud_utils as pcu

    return np.abs(pcu.triangle_soup_fast_winding_number(vertices, faces, np.ascontiguousarray(points))) > 0.5


def simplify(vertices: Array, faces: Array, most_faces: int) -> tuple[Array, Array]:
    """The mesh with about `most_faces` triangles, if it has more."""
    if len(faces) <= most_faces:
        return vertices, faces
    import fast_simplification

    return weld(*fast_simplification.simplify(vertices, faces, target_count=most_faces))


def refine(vertices: Array, faces: Array, longest: float) -> tuple[Array, Array]:
    """The same surface with no edge longer than `longest`, and no vertex in the middle of an edge."""
    while True:
        edges, opposite = find_edges(faces)
        lengths = np.linalg.norm(vertices[edges[:, 0]] - vertices[edges[:, 1]], axis=1)
        if lengths.max() <= longest:
            return vertices, faces
        # Halve each edge that is the longest of every triangle on it: no triangle is then cut twice.
        rank = np.argsort(np.argsort(lengths, kind="stable"))
        corner = rank[opposite].argmax(1)
        own = opposite[np.arange(len(faces)), corner]
        split = (np.bincount(own, minlength=len(edges)) == np.bincount(opposite.ravel())) & (lengths > longest)
        middle = len(vertices) + np.cumsum(split) - 1
        vertices = np.concatenate([vertices, vertices[edges[split]].mean(1)])
        cut = split[own]
        a, b, c = (faces[cut, (corner[cut] + turn) % 3] for turn in range(3))
        new = middle[own[cut]]
        faces = np.concatenate([faces[~cut], np.column_stack([a, b, new]), np.column_stack([a, new, c])])


def make_grid(low: Array, step: Array | float, counts: Array) -> Array:
    """The points of a regular grid, (n, 3), with z running fastest."""
    return np.ascontiguousarray(low + np.indices(tuple(counts)).reshape(3, -1).T * step)


def cluster_points(points: Array, size: int) -> Array:
    """Indices of compact groups of `size` points, a row each. A short last row is padded with -1."""

    def halves(members: Array) -> list[Array]:
        if len(members) <= size:
            return [members]
        chosen = points[members]
        members = members[np.argsort(chosen[:, np.ptp(chosen, axis=0).argmax()], kind="stable")]
        cut = size * max(1, round(len(members) / size / 2))
        return halves(members[:cut]) + halves(members[cut:])

    order = np.concatenate(halves(np.arange(len(points))))
    return np.pad(order, (0, -len(order) % size), constant_values=-1).reshape(-1, size)
