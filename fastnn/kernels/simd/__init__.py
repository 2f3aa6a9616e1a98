"""Vector primitives for use inside `@njit` functions."""

from .arithmetic import (
    absolute,
    bits_mask,
    convert,
    count_bits,
    floor,
    height,
    lane_numbers,
    largest,
    largest_row,
    lowest_bit,
    mask_bits,
    maximum,
    minimum,
    smallest,
    smallest_row,
    sqrt,
    total,
    total_row,
    where,
    width,
    zero_row,
    zeros,
)
from .functions import exp, log, tanh
from .lanes import Lanes
from .memory import (
    flat,
    load,
    load_column,
    load_part,
    load_rows,
    load_square,
    prefetch,
    store,
    store_part,
    store_rows,
    transpose,
)
from .processor import TILE_ROWS, TILE_VECTORS, VECTOR_BYTES
from .product import add_paired_rows, add_paired_steps, add_product, even_lanes, odd_lanes, tile_loop
from .tiles import Vectors, lanewise
