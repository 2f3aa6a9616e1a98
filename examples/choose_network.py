"""Search for a network's size, prune it, and judge the whole procedure against linear regression."""

import pandas as pd
from sklearn.datasets import make_friedman1

from fastnn import MLPRegressor, NetworkSearch, PrunedMLP, judge, plot


def main():
    X, y = make_friedman1(1500, n_features=12, noise=1, random_state=0)  # Only the first five columns matter.
    table = pd.DataFrame(X).add_prefix("x")

    # The search runs inside `judge`, so it never sees the test rows.
    judgement = judge(NetworkSearch(MLPRegressor(), random_state=0), table, y)
    print(judgement.model.table())
    plot.search(judgement.model).figure.savefig("search.png")

    judgement = judge(PrunedMLP(MLPRegressor(**judgement.model.best_params_), random_state=0), table, y)
    pruned = judgement.model
    print(f"\nPruned to {pruned.n_parameters_} parameters on {', '.join(pruned.columns_)}\n\n{judgement}")


if __name__ == "__main__":
    main()
