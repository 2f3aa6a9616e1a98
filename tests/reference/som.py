import itertools

import numpy as np


def distances(X, codebook, metric="euclidean"):
    """Rows by units, over each row's observed columns; NaN for a row without a distance."""
    X, codebook = np.asarray(X, float), np.asarray(codebook, float).reshape(-1, X.shape[1])
    result = np.full((len(X), len(codebook)), np.nan)
    for i, row in enumerate(X):
        seen = ~np.isnan(row)
        x, w = row[seen], codebook[:, seen]
        if metric == "cosine" and x.any():
            lengths = np.linalg.norm(w, axis=1)
            result[i] = 1 - w @ x / np.linalg.norm(x) / np.where(lengths > 0, lengths, 1)
        elif metric == "manhattan" and seen.any():
            result[i] = abs(x - w).sum(axis=1) / seen.mean()
        elif metric == "euclidean" and seen.any():
            result[i] = np.sqrt(((x - w) ** 2).sum(axis=1) / seen.mean())
    return result


def winners(X, codebook, metric="euclidean"):
    table = distances(X, codebook, metric)
    return np.where(np.isnan(table[:, 0]), -1, table.argmin(axis=1))


def grid_offsets(shape, hexagonal, toroidal):
    """For each pair of units, the size of their offset along each axis."""
    places = np.array(list(itertools.product(*map(range, shape))), float)
    periods = np.array(shape, float)
    if hexagonal:
        places = np.column_stack([places[:, 0] * 3**0.5 / 2, places[:, 1] + places[:, 0] % 2 / 2])
        periods[0] *= 3**0.5 / 2
    offsets = places[:, None] - places
    return np.min([abs(offsets + turn * periods) for turn in ((-1, 0, 1) if toroidal else (0,))], axis=0)


def adjacency(shape, hexagonal, toroidal):
    offsets = grid_offsets(shape, hexagonal, toroidal)
    return np.isclose(np.linalg.norm(offsets, axis=2) if hexagonal else offsets.max(axis=2), 1)


def strengths(grid, kind, sigma):
    gaps = np.linalg.norm(grid_offsets(*grid), axis=2)
    height = np.ones_like(gaps) if kind == "bubble" else np.exp(-(gaps**2) / (2 * sigma**2))
    return height if kind == "gaussian" else height * (gaps <= sigma + 1e-10)


def batch_epoch(X, codebook, grid, kind, sigma, metric="euclidean", weights=None):
    won = winners(X, codebook, metric)
    pull = strengths(grid, kind, sigma)[:, won] * (won >= 0) * (1 if weights is None else weights)
    sums, counts = pull @ np.nan_to_num(X).astype(float), pull @ ~np.isnan(X)
    return np.where(counts > 0, sums / np.where(counts > 0, counts, 1), codebook)


def online(X, order, codebook, grid, kind, sigmas, rates, metric="euclidean"):
    codebook = codebook.copy()
    for row, sigma, rate in zip(X[order].astype(float), sigmas, rates, strict=True):
        if (winner := winners(row[None], codebook, metric)[0]) >= 0:
            codebook += rate * strengths(grid, kind, sigma)[winner][:, None] * np.nan_to_num(row - codebook)
    return codebook
