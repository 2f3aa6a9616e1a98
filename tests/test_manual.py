"""The code in the manual and the examples runs, and passes its own assertions."""

import inspect
import re
import runpy
from pathlib import Path

import pytest
from matplotlib import pyplot as plt

import fastnn
from fastnn import plot

ROOT = Path(__file__).parent.parent
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)), {"__name__": "manual"})
    plt.close("all")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("tour", r"Restored exactly: 100.*Test accuracy 9[6-9]"),
        ("segment_table", r"flavanoids"),
        ("score_credit", r"AUC 0\.8[4-7]"),
        ("restore_images", r"Hopfield: 50 of 50"),
        ("forecast_sales", r"Backtest.*better than every baseline"),
        ("choose_network", r"chosen.*Pruned to .*x0, x1, x2, x3, x4\n.*better than every baseline"),
        ("readable_rules", r"mask_4 >= 0: label = 'corner'.*LPMaskClassifier: 9[7-9].*with 12 param"),
        ("max_cut", r"Annealing.* cuts 13,3"),
    ],
)
def test_example(name, expected, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))["main"]()
    plt.close("all")
    assert re.search(expected, capsys.readouterr().out, re.DOTALL)
    assert len(list(tmp_path.glob("*.png"))) == (name != "max_cut")


def test_the_api_reference_is_up_to_date():
    assert (ROOT / "docs/api.md").read_text() == runpy.run_path(str(ROOT / "docs/make_api.py"))["page"]()


def public_callables():
    things = [getattr(module, name) for module in (fastnn, plot) for name in module.__all__]
    for thing in filter(callable, things):
        yield thing
        for name, method in inspect.getmembers(thing, inspect.isroutine) if inspect.isclass(thing) else ():
            is_own = (getattr(method, "__module__", None) or "").startswith("fastnn")
            if is_own and not name.startswith(("_", "set_")):
                yield method


def test_docstrings_name_every_argument_and_what_is_returned():
    for thing in public_callables():
        if inspect.isclass(thing) and issubclass(thing, Warning | tuple):
            continue
        docstring = inspect.getdoc(thing)
        signature = inspect.signature(thing)
        heads = " ".join(re.findall(r"^([\w*, ]+?)(?: : .*)?$", docstring, re.M))
        assert set(signature.parameters) - {"self"} <= set(re.findall(r"\w+", heads)), thing
        if not inspect.isclass(thing) and signature.return_annotation is not None:
            assert re.search(r"^(Returns|Yields)$", docstring, re.M), thing


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text()):
            assert (page.parent / path).exists()
            titles = re.findall(r"^#+ (.*)", (page.parent / path).read_text().lower(), re.M) if anchor else [""]
            assert anchor in [re.sub(r"[^\w-]", "", title.replace(" ", "-")) for title in titles]
