"""Find the corner seats of a stadium with a few masks, print them as rules, and plot them."""

import numpy as np
import pandas as pd

from fastnn import LPMaskClassifier, MLPClassifier, plot


def main():
    rng = np.random.default_rng(0)
    seats = pd.DataFrame({"east": rng.uniform(-60, 60, 3000), "north": rng.uniform(-40, 40, 3000)})
    seats["price"] = rng.lognormal(3, 0.5, 3000)  # It says nothing of the place.
    kinds = np.where(abs(seats.east) / 60 + abs(seats.north) / 40 > 1.3, "corner", "side")
    recorded = np.where(np.arange(1000) % 100 == 0, "corner", kinds[:1000])  # A few were noted wrongly.

    masks = LPMaskClassifier().fit(seats[:1000], recorded)
    print(masks.rules())
    print("Discarded rows:", *masks.outliers_)
    for model in masks, MLPClassifier(random_state=0).fit(seats[:1000], recorded):
        accuracy = model.score(seats[1000:], kinds[1000:])
        print(f"{type(model).__name__}: {accuracy:.1%} right with {model.n_parameters_:,} parameters")
    plot.boundaries(masks, seats[:1000], recorded).figure.savefig("masks.png")


if __name__ == "__main__":
    main()
