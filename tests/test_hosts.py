"""What can only be seen from a fresh process."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import fastnn

ROOT = Path(__file__).parent.parent
GENERIC = {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "1"}


def run(*arguments, cwd=ROOT, timeout=800, **environment):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.parametrize(("layer", "methods"), [("omp", ["fork"]), ("workqueue", ["fork", "spawn"])])
def test_every_model_works_in_child_processes_and_in_threads(layer, methods):
    if layer == "omp":
        pytest.importorskip("numba.np.ufunc.omppool", exc_type=ImportError)
    output = run("-m", "tests.host_program", "pools", *methods, NUMBA_THREADING_LAYER=layer).splitlines()
    assert output == [*(f"{way} True" for way in (*methods, "threads", "shared")), f"layer {layer}", "late thread True"]


def test_a_grid_search_in_processes_gives_the_same_scores():
    assert run("-m", "tests.host_program", "grid_searches").split() == ["1"] * 7


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_ends_every_long_fit():
    expected = ["stopped"] * 2 + ["MLPRegressor"] + ["stopped"] * 8
    assert run("-m", "tests.host_program", "interruptions", timeout=300).split() == expected


def test_nothing_compiles_after_the_cache_is_filled():
    assert run("-m", "tests.host_program", "compiled_after_filling") == "set()\n"


def test_the_kernels_with_bounds_checks_on_a_generic_processor():
    arguments = (
        "-m",
        "pytest",
        "-q",
        "-x",
        "-p",
        "no:cacheprovider",
        "tests/kernels",
        "tests/hopfield/test_dense.py",
        "tests/hopfield/test_minimize.py",
    )
    assert "skipped" not in run(*arguments, **GENERIC)


def test_importing_loads_nothing_heavy():
    code = "import sys, fastnn{}; print(*sorted({{'numba', 'sklearn', 'matplotlib', 'pandas'}} & set(sys.modules)))"
    assert run("-c", code.format("")).split() == []
    assert run("-c", code.format(".kernels.som, fastnn.kernels.mlp, fastnn.kernels.hopfield")).split() == ["numba"]


SHUFFLE = """
import numpy as np
from fastnn.kernels.random import shuffle
shuffle(order := np.arange(20), 0)
print(len(shuffle.stats.cache_hits), *order)
"""


@pytest.fixture
def own_copy(tmp_path):
    return shutil.copytree(
        Path(fastnn.__file__).parent, tmp_path / "fastnn", ignore=shutil.ignore_patterns("__pycache__")
    )


def test_a_change_to_any_kernel_source_outdates_the_cache(own_copy):
    def n_cache_hits():
        return run("-c", SHUFFLE, cwd=own_copy.parent, NUMBA_CACHE_DIR="").split()[0]

    assert [n_cache_hits(), n_cache_hits()] == ["0", "1"]
    with (own_copy / "kernels/simd/lanes.py").open("a") as source:
        source.write("\n")
    assert n_cache_hits() == "0"


def test_code_filed_under_the_wrong_signature_is_not_run(own_copy):
    both = SHUFFLE + "shuffle(order := np.arange(20, dtype=np.int8), 0); print(*order)"
    expected = run("-c", both, cwd=own_copy.parent, NUMBA_CACHE_DIR="")
    first, second = own_copy.glob("kernels/__pycache__/*.nbc")
    codes = first.read_bytes(), second.read_bytes()
    second.write_bytes(codes[0])
    first.write_bytes(codes[1])
    assert run("-c", both, cwd=own_copy.parent, NUMBA_CACHE_DIR="") == expected


def test_a_numba_without_the_private_cache_hook_still_runs_kernels():
    renaming = """
import numba
njit = numba.njit
class Renamed:
    _cache = None
numba.njit = lambda function, cache=False, **options: Renamed() if cache else njit(function, **options)
"""
    n_cache_hits, *order = run("-c", renaming + SHUFFLE).split()
    assert n_cache_hits == "0"
    assert order == run("-c", SHUFFLE).split()[1:]


def test_a_disabled_jit_is_named_as_the_cause():
    code = "import fastnn\ntry: fastnn.SOM\nexcept ImportError as error: print(error)"
    assert "NUMBA_DISABLE_JIT=1" in run("-c", code, NUMBA_DISABLE_JIT="1")


# The cache is the same for all models, so the usual run takes the one that compiles soonest.
USES = [
    "import fastnn; print(fastnn.minimize_energy([[0, 1], [1, 0]], random_state=0).energies.min())",
    pytest.param("from tests.host_program import *; print(sum(fit_all()))", marks=pytest.mark.slow, id="every model"),
]


@pytest.mark.parametrize("code", USES)
def test_a_read_only_install_with_no_writable_cache(own_copy, code):
    for folder in [*own_copy.glob("kernels/**")]:
        if folder.is_dir():
            (blocked := folder / "__pycache__").touch()  # A file, so that not even root can make the folder.
    nowhere = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocked / "below"))
    assert run("-c", code, cwd=own_copy.parent, PYTHONPATH=str(ROOT), **nowhere) == run("-c", code)


@pytest.mark.parametrize("code", USES)
def test_eight_processes_start_on_an_empty_cache_and_an_upgrade_follows(own_copy, code):
    def output(_=None):
        return run("-c", code, cwd=own_copy.parent, PYTHONPATH=str(ROOT), NUMBA_CACHE_DIR="")

    with ThreadPoolExecutor(8) as pool:
        outputs, expected = {*pool.map(output, range(8)), output()}, run("-c", code)
    assert outputs == {expected}
    with (own_copy / "kernels/simd/lanes.py").open("a") as source:
        source.write("\n")
    assert output() == expected


def test_the_example_of_own_kernels_needs_no_scikit_learn():
    code = "import runpy, sys; runpy.run_path('examples/own_kernel.py')['main'](); print('sklearn' in sys.modules)"
    assert run("-c", code).splitlines()[-2:] == ["Alarms at readings [1000 2500 4000]", "False"]


TRAVEL = """
import pickle, sys
import numpy as np
from fastnn import DenseHopfield, Hopfield, MLPClassifier, SOM
X = np.random.default_rng(0).normal(size=(60, 19))
def answers(som, network, memory, dense):
    return [som.predict(X), network.predict_proba(X), memory.recall(X > 0.3), dense.recall(X + 0.1)]
if sys.argv[1] == "write":
    network = MLPClassifier((5, 3), max_iter=2).fit(X, np.arange(60) % 3)
    models = SOM(n_epochs=1).fit(X), network, Hopfield().fit(X[:2] > 0), DenseHopfield(beta=1).fit(X)
    pickle.dump((models, answers(*models)), open(sys.argv[2], "wb"))
else:
    models, expected = pickle.load(open(sys.argv[2], "rb"))
    print(all(np.allclose(*pair, atol=1e-5) for pair in zip(answers(*models), expected)))
"""


def test_a_pickle_travels_to_a_processor_with_wider_vectors(tmp_path):
    run("-c", TRAVEL, "write", tmp_path / "models", **GENERIC)
    assert run("-c", TRAVEL, "read", tmp_path / "models") == "True\n"


@pytest.mark.parametrize(("target", "most"), [("avx512", 24), ("avx2", 12), ("arm", 24)])
def test_the_tile_compiles_to_vector_multiply_adds_without_spills(target, most):
    loops = [
        line.split() for line in run("-m", "tests.kernels.assembly", target, NUMBA_CPU_NAME="generic").splitlines()
    ]
    assert {dtype for dtype, count, _, _ in loops if int(count) == most} == {"float32", "float64"}
    assert {spills for _, _, spills, _ in loops} == {"0"}
