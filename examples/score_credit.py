"""Score credit applications straight from a raw table, with text, booleans and empty cells.

Usage: python examples/score_credit.py [picture.png] [table.csv]
A file needs a `target` column of two classes. Without one, the applications are simulated.
"""

import sys

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from sklearn.calibration import CalibrationDisplay
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import train_test_split

from fastnn import MLPClassifier, plot


def simulated_applications(n=8000):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": rng.integers(19, 75, n),
            "income": rng.lognormal(10.4, 0.6, n).round(-2),
            "amount": rng.lognormal(9, 0.8, n).round(-2),
            "purpose": rng.choice(["car", "home", "business", "study"], n),
            "owns_home": rng.random(n) < 0.4,
        }
    )
    hides_income = rng.random(n) < 0.1
    risk = 1.5 * np.log(table.amount / table.income) + ((table.age - 45) / 20) ** 2 + hides_income - 0.5
    risk += np.where(table.purpose == "business", 1.5 * ~table.owns_home, -0.5)
    return table.assign(
        income=table.income.mask(hides_income), target=np.where(rng.logistic(size=n) < risk, "unpaid", "paid")
    )


def main(path="credit.png", table=None):
    X = pd.read_csv(table) if table else simulated_applications()
    y = X.pop("target")
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    model = MLPClassifier(random_state=0, verbose=True).fit(X_train, y_train)
    risk, outcome = model.predict_proba(X_test)[:, 1], y_test == model.classes_[1]
    print("Inputs:", ", ".join(model.input_names_))
    print(f"On unseen rows: AUC {roc_auc_score(outcome, risk):.3f}, log loss {log_loss(outcome, risk):.3f}")

    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    plot.training_curve(model, left)
    CalibrationDisplay.from_predictions(outcome, risk, n_bins=10, strategy="quantile", name="Test rows", ax=right)
    right.set(xlabel="Predicted probability", ylabel="Observed share")
    figure.savefig(path, dpi=90)
    print(f"Saved {path}")


if __name__ == "__main__":
    main(*sys.argv[1:])
