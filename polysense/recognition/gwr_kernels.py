"""The kernels of a Growing When Required network: Algorithm 1 of Toprak et al. (2018).

Finding the two best matching units is nearly all the work. Each sample caches how far it was from each node, and each
node how far it has travelled since, so by the triangle inequality few distances need working out again.
"""

from typing import NamedTuple

import numpy as np

from polysense.core.arrays import Array, inlined, kernel

L1 = 0
L2 = 1
COSINE = 2

HABITUATION_KAPPA = 1.05  # of the paper's habituation rule, which then settles at 1 - 1 / kappa
INITIAL_CAPACITY = 64  # nodes
SAMPLE_BLOCK = 8  # samples that are compared with each node while it is in the processor's cache
NONE = -1  # the index that ends a linked list

_NODE = np.dtype([("habituation", "f8"), ("label", "i8"), ("first_edge", "i8"), ("alive", "?")], align=True)
# An edge is two half-edges in neighbouring rows, so `row ^ 1` is the other half. The even row, `row & ~1`, holds the
# age. A node's half-edges are a linked list, and so are the even rows of the unused edges.
_HALF_EDGE = np.dtype([("neighbour", "i8"), ("next", "i8"), ("age", "i8")])


class Hyperparameters(NamedTuple):
    """The paper's symbols, all as floats.

    Attributes:
        activity_threshold: a_T.
        habituation_threshold: h_T.
        learning_rate: epsilon_b, of the best matching unit.
        neighbour_learning_rate: epsilon_n.
        habituation_rate: tau_b, of the best matching unit.
        neighbour_habituation_rate: tau_n.
        max_age: Of an edge.
    """

    activity_threshold: float
    habituation_threshold: float
    learning_rate: float
    neighbour_learning_rate: float
    habituation_rate: float
    neighbour_habituation_rate: float
    max_age: float


@inlined
def _measure_distance(sample: Array, weight: Array, metric: int) -> float:
    """Cosine distance is the angle, in degrees."""
    total = 0.0
    if metric == L1:
        for k in range(len(sample)):
            total += abs(sample[k] - weight[k])
        return total
    if metric == L2:
        for k in range(len(sample)):
            total += (sample[k] - weight[k]) ** 2
        return np.sqrt(total)
    sample_squared = 0.0
    weight_squared = 0.0
    for k in range(len(sample)):
        total += sample[k] * weight[k]
        sample_squared += sample[k] * sample[k]
        weight_squared += weight[k] * weight[k]
    cosine = total / (np.sqrt(sample_squared * weight_squared) + 1e-300)
    return np.degrees(np.arccos(min(max(cosine, -1.0), 1.0)))


@inlined
def _move_node(sample: Array, weight: Array, rate: float, metric: int) -> float:
    """Draw a node towards a sample. Returns an upper bound on the distance that it went."""
    step_l1 = 0.0
    step_squared = 0.0
    weight_squared = 0.0
    for k in range(len(sample)):
        step = rate * (sample[k] - weight[k])
        weight[k] += step
        step_l1 += abs(step)
        step_squared += step * step
        weight_squared += weight[k] * weight[k]
    if metric == L1:
        return step_l1
    if metric == L2:
        return np.sqrt(step_squared)
    if step_squared < weight_squared:
        return np.degrees(np.sqrt(step_squared / (weight_squared - step_squared)))  # the tangent bounds the angle
    return 180.0


@inlined
def _habituate(habituation: float, rate: float) -> float:
    return habituation + rate * (HABITUATION_KAPPA * (1 - habituation) - 1)


@inlined
def _initialise_node(nodes: Array, index: int, label: int) -> None:
    node = nodes[index]
    node.habituation = 1.0
    node.label = label
    node.first_edge = NONE
    node.alive = True


@inlined
def _connect(nodes: Array, edges: Array, free_edge: int, a: int, b: int) -> int:
    """Make the first unused edge join two nodes. Returns the next unused one."""
    next_free_edge = edges[free_edge].next
    for row, owner, neighbour in ((free_edge, a, b), (free_edge + 1, b, a)):
        edges[row].neighbour = neighbour
        edges[row].next = nodes[owner].first_edge
        edges[row].age = 0
        nodes[owner].first_edge = row
    return next_free_edge


@inlined
def _disconnect(nodes: Array, edges: Array, free_edge: int, edge: int) -> int:
    """Remove an edge. Returns it, as the new first unused one."""
    for row in (edge, edge ^ 1):
        owner = nodes[edges[row ^ 1].neighbour]
        if owner.first_edge == row:
            owner.first_edge = edges[row].next
        else:
            previous = owner.first_edge
            while edges[previous].next != row:
                previous = edges[previous].next
            edges[previous].next = edges[row].next
    edges[edge & ~1].next = free_edge
    return edge & ~1


@inlined
def _find_best_two(
    sample: Array, weights: Array, count: int, metric: int, bounds: Array, travelled: Array, best_two: Array
) -> float:
    """Update `best_two`, and the sample's `bounds`, among the first `count` nodes. Returns the least distance."""
    best = NONE
    second = NONE
    best_distance = np.inf
    second_distance = np.inf
    for candidate in range(-2, count):
        n = best_two[candidate] if candidate < 0 else candidate  # last time's two go first, and rule out the most
        if bounds[n] - travelled[n] < second_distance and n != best and n != second:
            distance = _measure_distance(sample, weights[n], metric)
            bounds[n] = distance + travelled[n]
            if distance < best_distance:
                second = best
                second_distance = best_distance
                best = n
                best_distance = distance
            elif distance < second_distance:
                second = n
                second_distance = distance
    best_two[0] = best
    best_two[1] = second
    return best_distance


@kernel
def _double_capacity(array: Array) -> Array:
    return np.concatenate((array, array))


@kernel
def grow_network(
    samples: Array, labels: Array, order: Array, metric: int, settings: Hyperparameters, cached: int
) -> tuple[Array, Array]:
    """Train a network.

    Args:
        samples: (samples, features) float64.
        labels: (samples,) class indices.
        order: Indices of the samples to present, for all the epochs. The first two become the first nodes.
        metric: `L1`, `L2` or `COSINE`.
        settings: The paper's.
        cached: The number of samples, from the first, whose distances are cached.

    Returns:
        The nodes' (nodes, features) weights, and their (nodes,) class indices.
    """
    weights = np.zeros((INITIAL_CAPACITY, samples.shape[1]))
    nodes = np.zeros(INITIAL_CAPACITY, _NODE)
    count = 2  # rows of those that have been used
    for n in range(count):
        weights[n] = samples[order[n]]
        _initialise_node(nodes, n, labels[order[n]])
    free_nodes = [0][:0]  # empty lists whose type numba can infer
    maybe_isolated = [0][:0]

    edges = np.zeros(4, _HALF_EDGE)
    edges[0].next = 2
    edges[2].next = NONE
    free_edge = 0

    # bounds[sample, node] - travelled[node] is at most their distance. The last row is for all samples not cached.
    bounds = np.full((cached + 1, INITIAL_CAPACITY), -np.inf)
    travelled = np.zeros(INITIAL_CAPACITY)
    best_two = np.zeros((cached + 1, 2), np.int64)

    for i in order:
        # Make room for one more node, and for the two edges that a step may need.
        if count == len(nodes):
            weights = _double_capacity(weights)
            nodes = _double_capacity(nodes)
            travelled = _double_capacity(travelled)
            bounds = np.hstack((bounds, bounds))
        if free_edge == NONE or edges[free_edge].next == NONE:
            used = len(edges)
            edges = _double_capacity(edges)
            for row in range(used, 2 * used, 2):
                edges[row].next = free_edge
                free_edge = row

        # Find the two best matching units.
        sample = samples[i]
        slot = min(i, cached)
        if i >= cached:
            for n in range(count):
                bounds[slot, n] = -np.inf if nodes[n].alive else np.inf
        distance = _find_best_two(sample, weights, count, metric, bounds[slot], travelled, best_two[slot])
        best = best_two[slot, 0]
        second = best_two[slot, 1]
        winner = nodes[best]

        # Join them by a fresh edge.
        edge = winner.first_edge
        while edge != NONE and edges[edge].neighbour != second:
            edge = edges[edge].next
        if edge == NONE:
            edge = free_edge
            free_edge = _connect(nodes, edges, free_edge, best, second)
        edges[edge & ~1].age = 0

        # Insert a node between them, if a well-trained winner still matches poorly.
        activity = np.exp(-distance)
        insert = activity < settings.activity_threshold and winner.habituation < settings.habituation_threshold
        if insert:
            new = free_nodes.pop() if free_nodes else count
            count = max(count, new + 1)
            weights[new] = (sample + weights[best]) / 2
            bounds[:, new] = -np.inf
            travelled[new] = 0.0
            _initialise_node(nodes, new, labels[i])
            free_edge = _disconnect(nodes, edges, free_edge, edge)
            free_edge = _connect(nodes, edges, free_edge, new, best)
            free_edge = _connect(nodes, edges, free_edge, new, second)

        # Remove the nodes that lost their last edge in the previous step, and have gained none in this.
        while maybe_isolated:
            n = maybe_isolated.pop()
            if nodes[n].alive and nodes[n].first_edge == NONE:
                nodes[n].alive = False
                bounds[:, n] = np.inf
                free_nodes.append(n)
        if insert:
            continue

        # Otherwise adapt the winner and its neighbours, and age its edges.
        travelled[best] += _move_node(sample, weights[best], settings.learning_rate * winner.habituation, metric)
        winner.habituation = _habituate(winner.habituation, settings.habituation_rate)
        winner.label = labels[i]
        edge = winner.first_edge
        while edge != NONE:
            next_edge = edges[edge].next
            n = edges[edge].neighbour
            rate = settings.neighbour_learning_rate * nodes[n].habituation
            travelled[n] += _move_node(sample, weights[n], rate, metric)
            nodes[n].habituation = _habituate(nodes[n].habituation, settings.neighbour_habituation_rate)
            edges[edge & ~1].age += 1
            if edges[edge & ~1].age > settings.max_age:
                free_edge = _disconnect(nodes, edges, free_edge, edge)
                maybe_isolated.append(n)
            edge = next_edge

    alive = np.flatnonzero(nodes["alive"][:count])
    return weights[alive], nodes["label"][alive]


@kernel
def find_best_matching_units(samples: Array, weights: Array, metric: int) -> Array:
    """Find the nearest node to each sample.

    Args:
        samples: (samples, features) float64.
        weights: (nodes, features) float64.
        metric: `L1`, `L2` or `COSINE`.

    Returns:
        (samples,) indices of nodes.
    """
    best = np.zeros(len(samples), np.int64)
    best_distances = np.full(len(samples), np.inf)
    for start in range(0, len(samples), SAMPLE_BLOCK):
        for n in range(len(weights)):
            for i in range(start, min(start + SAMPLE_BLOCK, len(samples))):
                distance = _measure_distance(samples[i], weights[n], metric)
                if distance < best_distances[i]:
                    best[i] = n
                    best_distances[i] = distance
    return best
