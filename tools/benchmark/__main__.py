import argparse
import tempfile
from pathlib import Path

from tools import benchmark
from tools.benchmark import report
from tools.benchmark.race import CORES, race
from tools.benchmark.scenarios import SCENARIOS, Setup, jpegs


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.benchmark", description=benchmark.__doc__)
    parser.add_argument("scenarios", nargs="*", help=f"by default all: {', '.join(SCENARIOS)}")
    parser.add_argument("--images", type=Path, required=True, help="a folder of JPEGs")
    parser.add_argument("--large-images", type=Path, help="a folder of camera photos")
    parser.add_argument("--paddleclas", type=Path, help="a PaddleClas checkout to compare with")
    parser.add_argument("--samples", type=int, default=1280 * CORES, help="images in an epoch")
    parser.add_argument("--rounds", type=int, default=3, help="runs to take the median of")
    parser.add_argument("--touch-gb", type=float, default=0, help="memory to use before each run")
    parser.add_argument("--chart", type=Path, help="draw the first three scenarios in this file")
    arguments = parser.parse_args()
    if unknown := set(arguments.scenarios) - set(SCENARIOS):
        parser.error(f"unknown scenarios: {', '.join(unknown)}")
    if not jpegs(arguments.images):
        parser.error(f"no JPEGs under {arguments.images}")
    races = {}
    with tempfile.TemporaryDirectory() as scratch:
        folders = arguments.images, arguments.large_images, arguments.paddleclas
        setup = Setup(*folders, arguments.samples, Path(scratch))
        for name in arguments.scenarios or SCENARIOS:
            if contenders := SCENARIOS[name](setup):
                title = str(SCENARIOS[name].__doc__)
                races[title] = race(contenders, arguments.rounds, arguments.touch_gb)
                print(f"\n### {title}\n\n{report.table(races[title])}", flush=True)
    if arguments.chart:
        report.chart(dict(list(races.items())[:3]), arguments.chart)


if __name__ == "__main__":
    main()
