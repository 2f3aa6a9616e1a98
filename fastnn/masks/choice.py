"""Choosing one class's form, penalty and number of masks by cross-validation."""

import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..kernels.threads import map_together
from .cover import Plan, cover, refit
from .program import Examples
from .terms import FORMS, Terms

# Penalties, in standard errors of a useless term's pull.
_STRENGTHS = (1.5, 0.75, 0.35, 0.15, 0.05, 0.01, 0.002)
_TRIMS = (0.05, 0.15, 0.3)
_N_FOLDS = 5
_MIN_ROWS = 20
_TRAINING_ROWS = 2000
_VALIDATION_ROWS = 20_000
_ENOUGH_VALIDATED = 1500
_ROWS_PER_MASK = 10
# How many standard errors a simpler trial may lose by. Splits have the most ways to win by luck.
_FORM_TOLERANCE = 0.1
_SPLIT_TOLERANCE = 2.0
_SIZE_TOLERANCE = 0.25


class Choices(NamedTuple):
    """What may be tried."""

    terms: dict[str, Terms]
    penalty: float | None
    max_masks: int
    max_terms: int


@dataclass
class Trial:
    plan: Plan
    masks: list[np.ndarray]  # For each fold.
    losses: np.ndarray  # Of each validated example, times its share of the weight.

    @property
    def loss(self) -> float:
        return float(self.losses.sum())

    @property
    def size(self) -> float:
        return float(np.mean([np.count_nonzero(masks) for masks in self.masks]))

    def error_against(self, other: "Trial") -> float:
        """The standard error of the difference in loss."""
        return float((self.losses - other.losses).std() * np.sqrt(len(self.losses)))


def _about_the_best(trials: list[Trial], tolerance: float) -> list[Trial]:
    """A fiftieth of the loss, or a quarter of an example, is never worth a larger model."""
    best = min(trials, key=lambda trial: trial.loss)
    slack = max(best.loss / 50, 0.25 / len(best.losses))
    return [trial for trial in trials if trial.loss - best.loss <= max(slack, tolerance * trial.error_against(best))]


def simplest_good(trials: list[Trial]) -> Trial:
    """The fewest masks, then the simplest form, then the fewest terms, that do about as well as the best."""

    def shape(trial: Trial) -> tuple[int, int]:
        return trial.plan.n_masks, FORMS.index(trial.plan.form)

    bests = {shape(trial): trial for trial in sorted(trials, key=lambda trial: -trial.loss)}
    leaders = [
        min(_about_the_best([bests[key] for key in bests if key[0] == count], _FORM_TOLERANCE), key=shape)
        for count in sorted({key[0] for key in bests})
    ]
    chosen = shape(_about_the_best(leaders, _SPLIT_TOLERANCE)[0])
    good = _about_the_best([trial for trial in trials if shape(trial) == chosen], _SIZE_TOLERANCE)
    return min(good, key=lambda trial: (trial.size, trial.loss))


class Folds:
    """Stratified folds; on a large table, samples of them. With very few examples, all both train and validate."""

    def __init__(self, classes: np.ndarray, is_own: np.ndarray, is_outlier: np.ndarray, seed: int) -> None:
        order = np.random.default_rng(seed).permutation(len(classes))
        self._ranks = np.argsort(order)
        self._is_own = is_own
        self.is_outlier = is_outlier
        order = order[np.argsort(classes[order], kind="stable")]
        everything = np.arange(len(classes))
        self.sample = self._training(everything)
        self.are_too_few = len(classes) < _MIN_ROWS or min(is_own.sum(), (~is_own).sum()) < _N_FOLDS
        if self.are_too_few:
            self.splits = [(self.sample, everything)]
            return
        n_used = min(_N_FOLDS, -(-_ENOUGH_VALIDATED * _N_FOLDS // len(classes)))
        held = [order[fold::_N_FOLDS] for fold in range(n_used)]
        self.splits = [(self._training(np.setdiff1d(everything, h)), self._some(h, _VALIDATION_ROWS)) for h in held]

    def _some(self, rows: np.ndarray, most: int) -> np.ndarray:
        """Up to `most` of the rows. The rarer side keeps at least a quarter of the places if it can fill them."""
        if len(rows) <= most:
            return rows
        rows = rows[np.argsort(self._ranks[rows])]
        rare, common = sorted((rows[self._is_own[rows]], rows[~self._is_own[rows]]), key=len)
        rare = rare[: max(most // 4, most * len(rare) // len(rows))]
        return np.append(rare, common[: most - len(rare)])

    def _training(self, rows: np.ndarray) -> np.ndarray:
        return self._some(rows[~self.is_outlier[rows]], _TRAINING_ROWS)


def _sampled(examples: Examples, rows: np.ndarray) -> Examples:
    """Some examples, weighted so that each side keeps its share of the whole."""
    some = examples.only(rows)
    sides = (examples.signs > 0).astype(np.intp)
    shares = np.bincount(sides, examples.weights, 2) / np.maximum(np.bincount(sides[rows], some.weights, 2), 1e-300)
    return some._replace(weights=some.weights * shares[sides[rows]] / examples.weights.sum())


class Search:
    """The trials for one class, from the simplest up."""

    def __init__(self, examples: Examples, folds: Folds, choices: Choices, seed: int, n_threads: int) -> None:
        self.choices = choices
        self.seed = seed
        self.n_threads = n_threads
        self.trials = list[Trial]()
        self.splits = [(_sampled(examples, train), _sampled(examples, held)) for train, held in folds.splits]
        self.sample = _sampled(examples, folds.sample)
        self._can_overfit = not folds.are_too_few
        share = self.sample.weights[self.sample.signs > 0].sum()
        weights = self.sample.weights
        unit = max(np.sqrt(2 * min(share, 1 - share) * np.square(weights).sum()), 1e-9)
        self.blind_loss = min(share, 1 - share)
        self.penalties = [unit * s for s in _STRENGTHS] if choices.penalty is None else [choices.penalty]

    @property
    def best(self) -> Trial:
        return min(self.trials, key=lambda trial: trial.loss)

    def _try(self, plan: Plan, earlier: Trial | None = None) -> Trial:
        terms = self.choices.terms[plan.form]

        def on_fold(fold: int) -> tuple[np.ndarray, np.ndarray]:
            train, held = self.splits[fold]
            start = earlier.masks[fold] if earlier else None
            if plan.trim and start is not None:
                masks = refit(terms, train, plan, start)
            else:
                masks = cover(terms, train, plan, self.seed, start)
            # An error that is softened near the boundary varies less from sample to sample.
            losses = np.clip(0.5 - held.signs * terms.values(held.factors, masks).max(axis=0), 0, 1)
            return masks, losses * held.weights / len(self.splits)

        masks, losses = zip(*map_together(on_fold, range(len(self.splits)), self.n_threads), strict=True)
        self.trials.append(Trial(plan, list(masks), np.concatenate(losses)))
        return self.trials[-1]

    def _follow_penalties(self, form: str, n_masks: int, first: int = 0) -> Trial:
        """Lower the penalty for as long as that helps, and return the best trial."""
        path: list[Trial] = []
        for penalty in self.penalties[min(first, len(self.penalties) - 1) :]:
            is_warm = bool(path) and (n_masks == 1 or all(len(masks) == n_masks for masks in path[-1].masks))
            trial = self._try(Plan(form, penalty, n_masks, self.choices.max_terms), path[-1] if is_warm else None)
            path.append(trial)
            best = min(path[:-1], key=lambda trial: trial.loss, default=None)
            # One step without a gain may be luck, unless it is clearly worse or the program is costly.
            has_stalled = self._can_overfit and best is not None and best.size > 1.5 and trial.loss > 0.99 * best.loss
            if has_stalled and best is path[-2] and n_masks == 1 and len(self.splits) == _N_FOLDS:
                has_stalled = trial.loss - best.loss > trial.error_against(best)
            is_hopeless = n_masks > 1 and len(path) > 1 and 2.5 * trial.loss - 1.5 * path[-2].loss > self.best.loss
            if has_stalled or is_hopeless or trial.size >= self.choices.max_terms * n_masks or self._is_solved(trial):
                break
        return min(path, key=lambda trial: trial.loss)

    @staticmethod
    def _is_solved(trial: Trial) -> bool:
        return trial.loss <= 0.1 / len(trial.losses)

    def mirrored(self) -> "Search":
        """The search for the other of two classes, whose single masks are these with the sign changed."""

        def flipped(examples: Examples) -> Examples:
            return examples._replace(signs=-examples.signs)

        other = copy.copy(self)
        other.splits = [(flipped(a), flipped(b)) for a, b in self.splits]
        other.sample = flipped(self.sample)
        other.trials = [Trial(t.plan, [-masks for masks in t.masks], t.losses) for t in self.trials]
        return other

    def try_single_masks(self) -> None:
        for form in self.choices.terms:
            if self._is_solved(self._follow_penalties(form, 1)):
                break

    def try_splits(self) -> None:
        """Twice as many masks at a time, of the simplest form and of the best so far, until that stops helping."""
        most = min(self.choices.max_masks, max(4, int(np.sum(self.sample.signs > 0)) // _ROWS_PER_MASK))
        counts = sorted({min(2**power, most) for power in range(1, most.bit_length() + 1)} - {1})
        for form in dict.fromkeys([next(iter(self.choices.terms)), simplest_good(self.trials).plan.form]):
            for n_masks in counts:
                if self.best.loss <= 3 / len(self.best.losses):  # No gain could be told from luck.
                    return
                fewer = min((t for t in self.trials if t.plan.form == form), key=lambda trial: trial.loss)
                trial = self._follow_penalties(form, n_masks, first=2)
                # Two masks of a class in four regions may gain nothing yet, so a poor cover goes on to four.
                is_poor = n_masks == 2 and fewer.loss > min(1.5 * self.best.loss, 0.8 * self.blind_loss)
                if fewer.loss - trial.loss <= trial.error_against(fewer) and not is_poor:
                    break

    def trimmed(self, chosen: Trial) -> Plan:
        """The plan, without its smallest terms if they are not missed."""
        trials = [self._try(chosen.plan._replace(trim=trim), chosen) for trim in _TRIMS if self.choices.penalty is None]
        return simplest_good([chosen, *trials]).plan

    def final_masks(self, plan: Plan, examples: Examples) -> np.ndarray:
        """The plan, fitted on all these examples. On a large table a sample picks the parts and the terms."""
        terms = self.choices.terms[plan.form]
        if plan.n_masks == 1 and self.choices.penalty is not None:
            return cover(terms, examples, plan, self.seed)
        masks = cover(terms, self.sample, plan, self.seed)
        return refit(terms, examples, plan, masks)


def choose_cover(
    examples: Examples, folds: Folds, choices: Choices, may_mirror: bool, seed: int, n_threads: int
) -> tuple[bool, Plan, np.ndarray]:
    """The plan and its masks, and first whether they cover the other examples instead, which `may_mirror` allows."""
    search = Search(examples, folds, choices, seed, n_threads)
    search.try_single_masks()
    searches = [search, search.mirrored()] if may_mirror else [search]
    for each in searches:
        each.try_splits()
    chosen = simplest_good(search.trials + [t for other in searches[1:] for t in other.trials if t.plan.n_masks > 1])
    is_mirrored = not any(trial is chosen for trial in search.trials)
    if is_mirrored:
        search = searches[1]
        examples = examples._replace(signs=-examples.signs)
    plan = search.trimmed(chosen)
    return (
        is_mirrored,
        plan,
        search.final_masks(plan, examples.only(~folds.is_outlier) if folds.is_outlier.any() else examples),
    )
