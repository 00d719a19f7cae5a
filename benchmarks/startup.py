"""How long the package and the command line take to start."""

import sys

from benchmarks.harness import COSMOXR, duration, figure, process


def main():
    def fastest(command):
        return min(process(command)[0] for _ in range(7))

    xarray = fastest([sys.executable, "-c", "import xarray"])
    commands = {
        "import cosmoxr": [sys.executable, "-c", "import cosmoxr"],
        "cosmoxr --help": [*COSMOXR, "--help"],
    }
    for name, command in commands.items():
        ours = fastest(command)
        figure(f"{name} over import xarray", ours / xarray, at_most=0.5, note=duration(ours))


if __name__ == "__main__":
    main()
