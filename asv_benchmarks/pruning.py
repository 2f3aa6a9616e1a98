"""A network on a table with planted useless columns, before and after pruning."""

import timeit

from sklearn.datasets import make_friedman1

from fastnn import MLPRegressor, PrunedMLP

if __name__ == "__main__":
    X, y = make_friedman1(205_000, n_features=25, noise=1, random_state=0)  # Only five columns matter.
    whole = MLPRegressor(n_networks=1, random_state=0).fit(X[:5000], y[:5000])
    pruned = PrunedMLP(MLPRegressor(), random_state=0).fit(X[:5000], y[:5000])
    print("Columns kept:", *pruned.columns_)
    for model in whole, pruned:
        seconds = min(timeit.repeat(lambda model=model: model.predict(X[5000:]), number=1, repeat=5))
        score = model.score(X[5000:], y[5000:])
        print(f"{type(model).__name__}: {model.n_parameters_} parameters, R2 {score:.3f}, {1000 * seconds:.1f} ms")
