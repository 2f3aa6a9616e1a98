import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt

from fastnn import SOM, Hopfield, LPMaskClassifier, MLPForecaster, MLPRegressor, NetworkSearch, capacity_curve, plot

NAMES = [r"$\notacommand$", "_hidden"]
TABLE = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=NAMES)


@pytest.fixture(autouse=True)
def figures_are_drawn_and_closed():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


@pytest.mark.parametrize(("topology", "n_sides"), [("hexagonal", 6), ("rectangular", 4)])
@pytest.mark.parametrize("shape", [(11, 7), (4, 4), (1, 9)])
def test_cells_are_regular_and_tile_the_map(topology, n_sides, shape):
    som = SOM(shape, topology=topology).fit(TABLE)
    ax = plot.umatrix(som, np.arange(som.grid_.n_units))
    cells, borders = ax.collections
    corners = np.array([path.vertices[:n_sides] for path in cells.get_paths()])
    np.testing.assert_allclose(corners.mean(axis=1), som.grid_.positions[:, ::-1], atol=1e-12)
    np.testing.assert_allclose(np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2), np.tan(np.pi / n_sides))
    np.testing.assert_array_equal(cells.get_array(), som.umatrix().ravel())
    # Each end of a border is a corner of at least two cells.
    ends = np.reshape(borders.get_segments(), (-1, 1, 2))
    assert ((np.linalg.norm(ends - corners.reshape(-1, 2), axis=2) < 1e-9).sum(axis=1) >= 2).all()


def test_users_text_stays_text():
    som, y = SOM((4, 3)).fit(TABLE), np.array(NAMES)[np.arange(200) % 2]
    assert [ax.get_title() for ax in plot.component_planes(som)] == NAMES
    for ax in plot.class_shares(som, TABLE, y), plot.labels(som, y[:12]):
        assert [text.get_text() for text in ax.get_legend().get_texts()] == NAMES


def test_hits_on_given_axes():
    som, ax = SOM(9).fit(TABLE), plt.gca()
    assert plot.hits(som, TABLE, ax=ax).collections[0].get_array().sum() == 200
    with pytest.raises(ValueError, match="one or two dimensions"):
        plot.hits(SOM((2, 2, 2)).fit(TABLE), TABLE)


def test_curves():
    som, network = SOM().fit(TABLE), MLPRegressor(early_stopping=True).fit(TABLE, TABLE[NAMES[0]])
    np.testing.assert_array_equal(plot.training_curve(som).lines[0].get_ydata(), som.training_curve_)
    np.testing.assert_array_equal(plot.training_curve(network).lines[1].get_ydata(), network.validation_loss_curve_)
    curve = capacity_curve(100, [0.05, 0.3], random_state=0)
    np.testing.assert_array_equal(plot.capacity(curve).lines[0].get_ydata(), curve.overlaps)


def test_restoration_and_energy():
    images = np.random.default_rng(0).random((3, 8, 9)) < 0.5
    memory, probes = Hopfield().fit(images), images ^ np.eye(8, 9, dtype=bool)
    axes = plot.restoration(images, probes, memory.recall(probes))
    np.testing.assert_array_equal([[ax.images[0].get_array() for ax in row] for row in axes], [images, probes, images])
    assert len(plot.energy_path(memory, probes[0]).lines[0].get_ydata()) == 9


@pytest.mark.parametrize("horizon", [1, 6])
def test_forecast(horizon):
    model = MLPForecaster(random_state=0).fit(TABLE[NAMES[0]].set_axis(pd.period_range("2001", periods=200, freq="M")))
    ax = plot.forecast(model, horizon)
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), model.predict(horizon))
    assert ax.get_ylabel() == NAMES[0]


def test_search():
    grid = {"columns": [NAMES[:1], NAMES[1:]], "hidden_layer_sizes": [2]}
    search = NetworkSearch(MLPRegressor(), grid, cv=2, random_state=0).fit(TABLE, TABLE[NAMES[0]])
    np.testing.assert_array_equal(plot.search(search).lines[0].get_ydata(), search.results_["loss"])


def test_boundaries():
    X, y = TABLE.assign(kind=["a", "b"] * 100), np.where(TABLE.sum(axis=1) > 1, *NAMES)
    model = LPMaskClassifier("linear").fit(X, y)
    ax = plot.boundaries(model, X, y)
    assert [ax.get_xlabel(), ax.get_ylabel()] == [text.get_text() for text in ax.get_legend().get_texts()] == NAMES
    np.testing.assert_allclose(ax.collections[0].get_paths()[0].vertices.sum(axis=1), 1, atol=0.1)
    with pytest.raises(ValueError, match="two numeric columns"):
        plot.boundaries(model, X, y, ["kind", NAMES[0]])
