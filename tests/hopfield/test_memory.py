import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits, load_sample_images
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.image import extract_patches_2d

from fastnn import BrainStateInABox, Hopfield, MemoryWarning, capacity_curve

from ..reference import hopfield as reference

RULES = ["projection", "hebb", "incremental", "storkey"]
ignoring_faults = pytest.mark.filterwarnings("ignore::fastnn.MemoryWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def flipped(rng, patterns, share):
    return np.where(rng.random(patterns.shape) < share, -patterns, patterns)


def test_projection_holds_ten_digits_and_hebb_says_that_it_holds_none():
    digits = load_digits().images[:10] > 7
    np.testing.assert_array_equal(Hopfield().fit(digits).recall(digits), digits)
    with pytest.warns(MemoryWarning, match="10 of the 10 stored patterns are not stable"):
        assert Hopfield("hebb").fit(digits).unstable_patterns_.tolist() == list(range(10))


@ignoring_faults
def test_fifty_photo_patches_come_back_from_noise(rng):
    photos = load_sample_images().images
    patches = np.concatenate(
        [extract_patches_2d(p.mean(axis=2), (32, 32), max_patches=25, random_state=0) for p in photos]
    )
    patterns = np.where(patches > np.median(patches, axis=(1, 2), keepdims=True), 1, -1)
    memory = Hopfield().fit(patterns)
    assert not len(memory.unstable_patterns_)
    np.testing.assert_array_equal(memory.recall(flipped(rng, patterns, 0.1)), patterns)


@pytest.mark.parametrize("shape", [(90,), (9, 10), (5, 6, 3)])
@pytest.mark.parametrize(
    ("dtype", "low"), [(bool, 0), (np.uint8, 0), (np.int8, -1), (np.int64, 0), (np.float32, -1), (float, 0)]
)
def test_recall_keeps_the_form_of_the_probe(rng, shape, dtype, low):
    signs = rng.choice([-1, 1], (4, *shape))
    patterns, probes = (np.maximum(values, low).astype(dtype) for values in (signs, flipped(rng, signs, 0.05)))
    probes.setflags(write=False)
    memory = Hopfield().fit(patterns)
    np.testing.assert_array_equal(memory.recall(probes), patterns, strict=True)
    np.testing.assert_array_equal(memory.recall(probes[0]), patterns[0], strict=True)
    np.testing.assert_array_equal(memory.recall(probes.reshape(4, 90)), patterns.reshape(4, 90), strict=True)
    np.testing.assert_array_equal(memory.patterns_, signs)


@ignoring_faults
@pytest.mark.parametrize(("n_patterns", "n_neurons"), [(200, 300), (33_000, 20), (3, 40_000)])
def test_nothing_overflows(rng, n_patterns, n_neurons):
    patterns = np.tile(rng.choice(np.array([-1, 1], np.int8), n_neurons), (n_patterns, 1))
    memory = Hopfield("hebb").fit(patterns)
    np.testing.assert_array_equal(memory.recall(flipped(rng, patterns[:1], 0.1)), patterns[:1])
    assert memory.energy(patterns[0]) == pytest.approx(-n_patterns * (n_neurons - 1) / 2)


def test_a_field_of_exactly_zero_gives_minus_one():
    assert Hopfield.from_weights(np.zeros((2, 2))).recall([-1, 1]).tolist() == [-1, -1]
    weights = np.zeros((4, 4))
    weights[0, 1:] = weights[1:, 0] = 0.1, 0.2, 0.3
    assert Hopfield.from_weights(weights).recall([1, 1, 1, -1], clamp=[0, 1, 1, 1])[0] == -1


@pytest.mark.parametrize("rule", RULES)
def test_adding_and_forgetting(rng, rule):
    patterns = rng.choice([-1, 1], (6, 200))
    memory = Hopfield(rule, random_state=0).fit(patterns[:4])
    before = memory.weights_
    assert memory.partial_fit(patterns[4:]).report(patterns).pattern.tolist() == list(range(6))
    np.testing.assert_allclose(memory.forget([4, -1]).weights_, before, atol=1e-12)
    np.testing.assert_array_equal(memory.forget(0).patterns_, patterns[1:4])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(memory)).recall(patterns), memory.recall(patterns))
    assert clone(memory).get_params() == memory.get_params()


def test_hebb_in_one_step_and_by_increments(rng):
    patterns = rng.choice([-1, 1], (3, 80))
    expected = reference.hebb(patterns) / 80
    np.testing.assert_allclose(Hopfield("hebb").fit(patterns).weights_, expected)
    stepwise = Hopfield("incremental", n_increments=30_000, learning_rate=1 / 800_000, random_state=0).fit(patterns)
    np.testing.assert_allclose(stepwise.weights_, expected, atol=1e-3)
    assert not np.array_equal(stepwise.weights_, expected)


@pytest.mark.parametrize(("sign", "message"), [(1, "near-duplicates"), (-1, "near-inverses")])
def test_fit_names_patterns_that_are_alike(rng, sign, message):
    patterns = rng.choice([-1, 1], (4, 300))
    patterns[3] = sign * flipped(rng, patterns[1], 0.03)
    with pytest.warns(MemoryWarning, match=f"{message} of another, such as 1 and 3"):
        Hopfield().fit(patterns)


def test_the_report_tells_patterns_inverses_and_spurious_states_apart(rng):
    patterns = rng.choice([-1, 1], (3, 500))
    probes = np.array([flipped(rng, patterns[2], 0.1), -patterns[1], np.sign(patterns.sum(axis=0))])
    memory = Hopfield("hebb", thresholds=rng.normal(scale=0.01, size=500)).fit(patterns)
    report = memory.report(probes)
    assert report.pattern.tolist() == [2, 1, -1]
    assert (report.inverse.tolist(), report.spurious.tolist()) == ([False, True, False], [False, False, True])
    assert (report.sweeps.tolist(), report.converged.all()) == ([1, 0, 0], True)
    np.testing.assert_allclose(report.energies, reference.energy(memory.weights_, report.states, memory.thresholds_))


def test_a_two_cycle_is_reported():
    report = Hopfield.from_weights([[0, -1], [-1, 0]], update="sync").report([[1, 1], [1, -1]])
    assert (report.cycling.tolist(), report.converged.tolist()) == ([True, False], [False, True])


@ignoring_faults
@pytest.mark.parametrize("rule", RULES)
def test_the_energy_falls_with_every_flip(rng, rule):
    memory, probe = Hopfield(rule, random_state=0).fit(rng.choice([-1, 1], (20, 101))), rng.choice([-1, 1], 101)
    path, states = memory.energy_path(probe), reference.trajectory(memory.weights_, probe, 100)
    assert (np.diff(path) <= 1e-12).all()
    assert len(path) == 1 + np.count_nonzero(np.diff(states, axis=0))
    assert path[[0, -1]] == pytest.approx([memory.energy(probe), memory.energy(memory.recall(probe))])


def test_a_basket_is_completed_from_a_few_known_items(rng):
    baskets = pd.DataFrame(rng.random((5, 120)) < 0.5).add_prefix("item").astype(int)
    memory, partial = Hopfield().fit(baskets), baskets.where(rng.random((5, 120)) < 0.3)
    np.testing.assert_array_equal(memory.recall(partial.iloc[:, ::-1], clamp=True), baskets.iloc[:, ::-1])
    np.testing.assert_array_equal(memory.recall(partial.iloc[2].sort_index()), baskets.iloc[2].sort_index())
    backwards, gaps = partial.fillna(9).iloc[:, ::-1], partial.isna().to_numpy()[:, ::-1]
    np.testing.assert_array_equal(memory.recall(backwards, missing=gaps), baskets.iloc[:, ::-1])
    np.testing.assert_array_equal(
        memory.recall(np.ma.masked_equal(backwards.iloc[0].to_numpy()[::-1], 9)), baskets.iloc[0]
    )
    assert memory.recall(baskets > 0).dtype == bool
    np.testing.assert_array_equal(memory.recall(partial.fillna(1), missing=partial.isna()), baskets)


def test_clamped_neurons_never_change(rng):
    patterns, clamp = rng.choice([-1, 1], (3, 150)), np.arange(150) < 20
    probes = patterns * np.where(np.arange(150) % 9, 1, -1)
    np.testing.assert_array_equal(
        Hopfield().fit(patterns).recall(probes, clamp=clamp), np.where(clamp, probes, patterns)
    )


@ignoring_faults
@pytest.mark.parametrize(
    "options", [{}, {"update": "sync"}, {"temperature": 0.6, "max_sweeps": 5}, {"rule": "storkey"}]
)
def test_a_result_does_not_depend_on_the_batch_or_the_threads(rng, small_work_is_large, options):
    memory, probes = (
        Hopfield(random_state=0, **options).fit(rng.choice([-1, 1], (30, 130))),
        rng.choice([-1, 1], (70, 130)),
    )
    together = memory.set_params(n_threads=3).recall(probes)
    np.testing.assert_array_equal([memory.set_params(n_threads=1).recall(probe) for probe in probes], together)


def test_hebbs_rule_collapses_near_its_capacity():
    curve = capacity_curve(3000, [0.1, 0.12, 0.19], random_state=0)
    assert curve.recalled[:2].min() > 0.95
    assert curve.recalled[2] < 0.1
    assert capacity_curve(200, [0.4], rule="projection", random_state=0).overlaps[0] == 1


@pytest.mark.parametrize("rule", ["projection", "hebb", "storkey"])
def test_brain_state_in_a_box(rng, rule):
    patterns, states = rng.choice([-1, 1], (3, 70)), rng.uniform(-0.3, 0.3, (9, 70))
    box = BrainStateInABox(rule, decay=0.9, gain=0.4, max_steps=4).fit(patterns)
    found = box.recall(states)
    for _ in range(4):
        states = np.clip(0.9 * states + 0.4 * states @ box.memory_.weights_, -1, 1)
    np.testing.assert_allclose(found, states, atol=1e-12)
    faint = 0.5 + 0.1 * flipped(rng, patterns, 0.05)
    np.testing.assert_array_equal(BrainStateInABox(rule).fit(patterns > 0).recall(faint), patterns > 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.recall([1, 10, 1, -1]), "contain 10"),
        (lambda m: m.recall([1, np.inf, 1, -1]), "contain inf"),
        (lambda m: m.recall([1, 0, 1, -1]), "mix 0 and -1"),
        (lambda m: m.recall([1, 1, -1]), "4 neurons"),
        (lambda m: m.recall([1, 1, 1, -1], clamp=[[1, 0, 0, 0]] * 2), "clamp"),
        (lambda m: m.energy([1, np.nan, 1, -1]), "contain nan"),
        (lambda m: m.fit(np.empty((0, 4))), "empty"),
        (lambda m: m.fit([["a", "b"]]), "numbers or booleans"),
        (lambda m: m.partial_fit([[1, 1, 2, 1]]), "contain 2"),
        (lambda m: m.forget(3), "index"),
        (lambda m: m.forget(0), "cannot forget all"),
        (lambda m: m.set_params(rule="oja").fit([[1, -1]]), "rule must be one of"),
        (lambda m: m.set_params(thresholds=[1, 2, 3]).fit([[1, -1]]), "thresholds"),
        (lambda m: m.set_params(rule="storkey").fit(np.ones((1, 40_000))), "limit"),
        (lambda m: m.from_weights([[0, 1], [2, 0]]), "symmetric"),
        (lambda m: m.from_weights([[1, 0], [0, 0]]), "zero diagonal"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, message):
    memory = Hopfield().fit([[1, 1, -1, -1]])
    with pytest.raises(ValueError, match=message):
        call(memory)
    assert memory.recall([1, 1, -1, 1]).tolist() == [1, 1, -1, -1]


def test_not_fitted():
    with pytest.raises(NotFittedError):
        Hopfield().recall([1, -1])
