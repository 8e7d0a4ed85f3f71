"""The kernels of a Growing When Required network: Algorithm 1 of Toprak et al. (2018).

Finding the two nearest nodes is nearly all the work. Each sample remembers how far it was from each node, and each
node how far it has travelled since, so by the triangle inequality few distances need working out again.
"""

import numpy as np

from polysense.core.arrays import Array, inlined, kernel

L1, L2, COSINE = range(3)
NODE = np.dtype([("habit", "f8"), ("label", "i8"), ("edge", "i8"), ("alive", "?")], align=True)
# Each edge is two neighbouring rows, one for each end, and a node's rows are a linked list.
END = np.dtype([("node", "i8"), ("next", "i8"), ("age", "i8")])


@inlined
def distance(x: Array, w: Array, metric: int) -> float:
    total = 0.0
    if metric == L1:
        for k in range(len(x)):
            total += abs(x[k] - w[k])
        return total
    if metric == L2:
        for k in range(len(x)):
            total += (x[k] - w[k]) ** 2
        return np.sqrt(total)
    first = second = 0.0
    for k in range(len(x)):
        total, first, second = total + x[k] * w[k], first + x[k] * x[k], second + w[k] * w[k]
    return np.degrees(np.arccos(min(max(total / (np.sqrt(first * second) + 1e-300), -1.0), 1.0)))


@inlined
def _move(x: Array, w: Array, rate: float, metric: int) -> float:
    """Draw a node towards a sample. Gives at least the distance that it went."""
    along = squares = size = 0.0
    for k in range(len(x)):
        step = rate * (x[k] - w[k])
        w[k] += step
        along, squares, size = along + abs(step), squares + step * step, size + w[k] * w[k]
    if metric == COSINE:
        return np.degrees(np.sqrt(squares / (size - squares))) if squares < size else 180.0
    return along if metric == L1 else np.sqrt(squares)


@inlined
def _link(nodes: Array, ends: Array, spare: int, a: int, b: int) -> int:
    """Make the spare edge join two nodes. Gives the next spare one."""
    following = ends[spare].next
    for row, own, other in ((spare, a, b), (spare + 1, b, a)):
        ends[row].node, ends[row].next, ends[row].age, nodes[own].edge = other, nodes[own].edge, 0, row
    return following


@inlined
def _unlink(nodes: Array, ends: Array, spare: int, edge: int) -> int:
    for row in (edge, edge ^ 1):
        node = nodes[ends[row ^ 1].node]
        if node.edge == row:
            node.edge = ends[row].next
        else:
            before = node.edge
            while ends[before].next != row:
                before = ends[before].next
            ends[before].next = ends[row].next
    ends[edge & ~1].next = spare
    return edge & ~1


@kernel
def _doubled(array: Array) -> Array:
    return np.concatenate((array, array))


@kernel
def grow(samples: Array, labels: Array, order: Array, metric: int, settings: Array, rows: int) -> tuple[Array, Array]:
    """The nodes' weights and labels, after seeing the samples in `order`. The first two are the first nodes.
    Distances are remembered for the first `rows` samples."""
    least_activity, least_habit, rate, neighbour_rate, tiring, neighbour_tiring, oldest = settings
    weights, nodes, ends = np.zeros((64, samples.shape[1])), np.zeros(64, NODE), np.zeros(4, END)
    # known[sample, node] - travelled[node] is no more than their distance. The last row is for those past the limit.
    known, travelled = np.full((rows + 1, 64), -np.inf), np.zeros(64)
    last = np.zeros((rows + 1, 2), np.int64)
    ends[0].next, ends[2].next, spare, count = 2, -1, 0, 2
    free, lonely = [0][:0], [0][:0]
    for i in range(2):
        weights[i], nodes[i].habit, nodes[i].label, nodes[i].edge, nodes[i].alive = (
            samples[order[i]],
            1,
            labels[order[i]],
            -1,
            True,
        )
    for i in order:
        if count == len(nodes):
            weights, nodes, travelled, known = (
                _doubled(weights),
                _doubled(nodes),
                _doubled(travelled),
                np.hstack((known, known)),
            )
        if spare < 0 or ends[spare].next < 0:  # a step may need two
            size, ends = len(ends), _doubled(ends)
            for row in range(size, 2 * size, 2):
                ends[row].next, spare = spare, row
        x, bounds, usual = samples[i], known[min(i, rows)], last[min(i, rows)]
        if i >= rows:
            for n in range(count):
                bounds[n] = -np.inf if nodes[n].alive else np.inf
        best, second, nearest, next_nearest = -1, -1, np.inf, np.inf
        for turn in range(-2, count):  # last time's two go first, since they rule out the most
            n = usual[turn] if turn < 0 else turn
            if bounds[n] - travelled[n] < next_nearest and n != best and n != second:
                apart = distance(x, weights[n], metric)
                bounds[n] = apart + travelled[n]
                if apart < nearest:
                    best, second, nearest, next_nearest = n, best, apart, nearest
                elif apart < next_nearest:
                    second, next_nearest = n, apart
        usual[0], usual[1], winner = best, second, nodes[best]
        edge = winner.edge
        while edge >= 0 and ends[edge].node != second:
            edge = ends[edge].next
        if edge < 0:
            edge, spare = spare, _link(nodes, ends, spare, best, second)
        ends[edge & ~1].age = 0
        grows = np.exp(-nearest) < least_activity and winner.habit < least_habit
        if grows:
            new = free.pop() if free else count
            count, node = max(count, new + 1), nodes[new]
            weights[new], known[:, new], travelled[new] = (x + weights[best]) / 2, -np.inf, 0.0
            node.habit, node.label, node.edge, node.alive = 1.0, labels[i], -1, True
            spare = _link(nodes, ends, _link(nodes, ends, _unlink(nodes, ends, spare, edge), new, best), new, second)
        while lonely:
            n = lonely.pop()
            if nodes[n].alive and nodes[n].edge < 0:
                nodes[n].alive, known[:, n] = False, np.inf
                free.append(n)
        if grows:
            continue
        travelled[best] += _move(x, weights[best], rate * winner.habit, metric)
        winner.habit += tiring * (1.05 * (1 - winner.habit) - 1)
        winner.label, edge = labels[i], winner.edge
        while edge >= 0:
            n, following = ends[edge].node, ends[edge].next
            travelled[n] += _move(x, weights[n], neighbour_rate * nodes[n].habit, metric)
            nodes[n].habit += neighbour_tiring * (1.05 * (1 - nodes[n].habit) - 1)
            ends[edge & ~1].age += 1
            if ends[edge & ~1].age > oldest:
                spare = _unlink(nodes, ends, spare, edge)
                lonely.append(n)
            edge = following
    kept = np.flatnonzero(nodes["alive"][:count])
    return weights[kept], nodes["label"][kept]


@kernel
def winners(samples: Array, weights: Array, metric: int) -> Array:
    """The nearest node to each sample."""
    found, nearest = np.zeros(len(samples), np.int64), np.full(len(samples), np.inf)
    for first in range(0, len(samples), 8):  # a few at a time, so that each node is fetched from memory less often
        for n in range(len(weights)):
            for i in range(first, min(first + 8, len(samples))):
                apart = distance(samples[i], weights[n], metric)
                if apart < nearest[i]:
                    found[i], nearest[i] = n, apart
    return found
