"""Time fastnn beside the installed peers, and print the ratios as a Markdown table.

Each contender runs in its own process; its time is the best of several runs after a warm-up.
"""

import argparse
import multiprocessing
import re
import time
import timeit
from concurrent.futures import ProcessPoolExecutor

from .races import RACES as CPU_RACES
from .races.som import CARD_RACES

RACES = CPU_RACES | CARD_RACES


def measure(race_name, contender, repeats):
    """A contender's seconds and quality, or None if it is not installed."""
    race = RACES[race_name]
    problem = race.problem()
    try:
        run = race.contenders[contender](problem)
    except ModuleNotFoundError:
        return None
    # BLAS threads spin for a moment after making the data, and would take a core from whoever runs next.
    time.sleep(0.3)
    result = run()
    return min(timeit.repeat(run, number=1, repeat=repeats)), race.quality(problem, result)


def table_row(race_name, results):
    race = RACES[race_name]
    cells = {name: f"{seconds * 1000:,.2f} ({quality:.4g})" for name, (seconds, quality) in results.items()}
    ours, ratio = cells.pop("fastnn", ""), ""
    rival = min(results.keys() & race.rivals, key=results.get, default=None)
    if ours and rival:
        ratio = f"**{results[rival][0] / results['fastnn'][0]:.1f}x** {rival}"
    peers = ", ".join(f"{name} {cell}" for name, cell in cells.items())
    return f"| {race_name} | {ratio} | {race.goal}x | {race.measure} | {ours} | {peers} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("races", nargs="?", default="^(?!card)", help="a regular expression for the races to run")
    parser.add_argument("--contenders", default="", help="a regular expression for the contenders to run")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print("| Race | Ratio | Goal | Quality | fastnn: ms (quality) | Peers: ms (quality) |\n" + "|---" * 6 + "|")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
        for name in filter(re.compile(arguments.races).search, RACES):
            results = {
                contender: result
                for contender in filter(re.compile(arguments.contenders).search, RACES[name].contenders)
                if (result := fresh.submit(measure, name, contender, arguments.repeats).result())
            }
            print(table_row(name, results), flush=True)


if __name__ == "__main__":
    main()
