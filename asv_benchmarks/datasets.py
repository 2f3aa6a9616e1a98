"""The data that the benchmarks run on, all seeded."""

import numpy as np
from scipy import sparse


def clusters(n_rows, n_columns):
    """24 overlapping Gaussian clusters in 8 dimensions, mapped linearly into the columns, plus noise."""
    rng = np.random.default_rng(0)
    centres = rng.normal(scale=2.0, size=(24, 8))
    latent = centres[rng.integers(24, size=n_rows)] + rng.normal(size=(n_rows, 8))
    mixing = rng.normal(size=(8, n_columns)) / np.sqrt(8)
    return (latent @ mixing + rng.normal(scale=0.5, size=(n_rows, n_columns))).astype(np.float32)


def noise(n_rows, n_columns):
    return np.random.default_rng(0).standard_normal((n_rows, n_columns), dtype=np.float32)


def patches(n_rows, n_columns):
    """Square grey patches of the two photographs that scikit-learn ships."""
    from sklearn.datasets import load_sample_images
    from sklearn.feature_extraction.image import extract_patches_2d

    side = round(n_columns**0.5)
    cut = [
        extract_patches_2d(photo.mean(axis=2) / 255, (side, side), max_patches=n_rows // 2, random_state=0)
        for photo in load_sample_images().images
    ]
    rows = np.concatenate(cut).reshape(-1, side * side).astype(np.float32)
    return np.random.default_rng(0).permutation(rows)


def labelled(n_rows, n_columns, n_classes):
    """Standardised clusters, labelled by a random tanh network."""
    rng = np.random.default_rng(1)
    X = clusters(n_rows, n_columns)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    hidden = np.tanh(X @ rng.normal(size=(n_columns, 32)) / np.sqrt(n_columns))
    scores = hidden @ rng.normal(size=(32, n_classes))
    return X, (scores - scores.mean(axis=0)).argmax(axis=1)


def memories(n_neurons, n_patterns, n_probes, flipped=0.15):
    """Random patterns, corrupted copies of them, and the pattern that each copy came from."""
    rng = np.random.default_rng(0)
    patterns = rng.choice(np.array([-1, 1], np.int8), size=(n_patterns, n_neurons))
    sources = patterns[rng.integers(n_patterns, size=n_probes)]
    return patterns, np.where(rng.random(sources.shape) < flipped, -sources, sources), sources


def spin_glass(n_spins, degree, is_real=False):
    """Sparse symmetric couplings of -1 and +1, or Gaussian ones, about `degree` to a spin."""
    rng = np.random.default_rng(0)
    couplings = rng.normal(size=(n_spins, n_spins))
    upper = np.triu(rng.random(couplings.shape) < degree / (n_spins - 1), 1) * (
        couplings if is_real else np.sign(couplings)
    )
    return sparse.csr_array(upper + upper.T)
