import numpy as np


def smoothing_errors(values, level_rate, season_rate, period):
    errors = np.full(len(values), np.nan)
    for time, value in enumerate(values):
        earlier = np.nan_to_num(errors[:time])
        same_phase = earlier[time % period :: period]
        errors[time] = value - level_rate * earlier.sum() - season_rate * same_phase.sum()
    return errors


def autoregression_gains(values, most):
    forward, backward, gains = values, values, [0.0]
    for order in range(1, most + 1):
        forward, backward = forward[1:], backward[:-1]
        seen = ~np.isnan(forward + backward)
        f, b = forward[seen], backward[seen]
        reflection = 2 * f @ b / (f @ f + b @ b) if seen.sum() >= 3 * order else 0.0
        gains.append(gains[-1] - seen.sum() * np.log(1 - reflection**2))
        forward, backward = forward - reflection * backward, backward - reflection * forward
    return gains
