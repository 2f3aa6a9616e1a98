"""Segment a table with a scaled map, and draw what sets the segments apart.

Usage: python examples/segment_table.py [picture.png] [table.csv]
Without a file it takes scikit-learn's wines, whose columns range from tenths to thousands.
"""

import sys

import pandas as pd
from matplotlib import pyplot as plt
from sklearn.cluster import KMeans
from sklearn.datasets import load_wine

from fastnn import SOM, plot


def main(path="segments.png", table=None):
    X = pd.read_csv(table).select_dtypes("number") if table else load_wine(as_frame=True).data
    som = SOM(topology="hexagonal", scale="standard").fit(X)
    clusters = som.cluster_units(KMeans(3, n_init=10, random_state=0), X)
    segments = pd.Series(som.predict_cluster(X), X.index, name="segment")
    print(f"A map of {som.grid_.shape}: quantization error {som.quantization_error(X):.2f}")

    means = X.groupby(segments).mean()
    telling = (means.std() / X.std()).nlargest(3).index
    print(means[telling].assign(rows=segments.value_counts()).round(2))
    print("The least typical rows:", *pd.Series(som.outlier_score(X), X.index).nlargest(3).index)

    figure, (above, below) = plt.subplots(2, 3, figsize=(11, 7.5), layout="constrained")
    plot.umatrix(som, ax=above[0])
    plot.hits(som, X, ax=above[1])
    plot.labels(som, clusters, ax=above[2]).set_title("Segments")
    plot.component_planes(som, telling, axes=below)
    figure.savefig(path, dpi=90)
    print(f"Saved {path}")


if __name__ == "__main__":
    main(*sys.argv[1:])
