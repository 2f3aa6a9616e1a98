"""The code in the manual and the examples runs, and passes its own assertions."""

import re
import runpy
from pathlib import Path

import pytest
from matplotlib import pyplot as plt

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


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text()):
            assert (page.parent / path).exists()
            titles = re.findall(r"^#+ (.*)", (page.parent / path).read_text().lower(), re.M) if anchor else [""]
            assert anchor in [re.sub(r"[^\w-]", "", title.replace(" ", "-")) for title in titles]
