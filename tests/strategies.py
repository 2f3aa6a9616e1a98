import numpy as np
from hypothesis import strategies as st

rngs = st.integers(0, 2**32).map(np.random.default_rng)
floats = st.sampled_from([np.float32, np.float64])
threads = st.integers(1, 3)


def sizes(most):
    """Any size, and often one at or beside the edge of a vector or a tile."""
    edges = [n + step for n in (2, 4, 6, 8, 16, 24, 32, 48, 64, 128) for step in (-1, 0, 1) if n + step <= most]
    return st.integers(1, most) | st.sampled_from(edges)


@st.composite
def grids(draw):
    """(shape, hexagonal, toroidal)"""
    hexagonal, toroidal = draw(st.booleans()), draw(st.booleans())
    shape = draw(
        st.lists(st.integers(1, 11), min_size=2, max_size=2)
        if hexagonal
        else st.one_of(
            st.lists(st.integers(1, 40), min_size=1, max_size=1), st.lists(st.integers(1, 6), min_size=2, max_size=3)
        )
    )
    shape[0] += hexagonal and toroidal and shape[0] % 2
    return tuple(shape), hexagonal, toroidal
