"""Forecast simulated monthly sales that depend on promotions, test the forecaster on the past, and plot."""

import numpy as np
import pandas as pd

from fastnn import MLPForecaster, backtest, judge, plot


def main():
    rng, months = np.random.default_rng(0), pd.date_range("2001-01", periods=312, freq="MS")
    plans = pd.DataFrame({"promotion": rng.random(312) < 0.15}, months)
    growth = rng.normal(0.005, 0.01, 312).cumsum()
    season = 0.2 * np.sin(months.month * np.pi / 6) + 0.3 * (months.month == 12)
    sales = 1000 * np.exp(growth + season + 0.2 * plans.promotion + rng.normal(0, 0.03, 312))
    sales = sales.rename("Sales")[:300].drop(months[[250, 251]])  # Two months were never recorded.

    model = MLPForecaster(random_state=0).fit(sales, plans)
    lower, upper = model.predict_interval(12, plans)
    print(pd.DataFrame({"lower": lower, "forecast": model.predict(12, plans), "upper": upper}).round())
    plot.forecast(model, 12, plans).figure.savefig("forecast.png")

    past = backtest(model, sales, plans, horizon=12, n_test=96, level=0.9)
    print(f"Backtest: mean absolute error {past.mean_absolute_error:.0f}, coverage {past.coverage:.0%}")
    print(judge(model, X=plans, y=sales, test_size=96, horizon=3))


if __name__ == "__main__":
    main()
