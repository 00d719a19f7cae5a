"""Draw the figures of arXiv:2601.16197 and arXiv:2107.14129 from the shipped recipes.

    python scripts/paper_figures.py FOLDER [--format pdf] [--stores stores]

It runs recipes/resampling.toml and recipes/bao.toml, which computes only what their stores lack. The first
recipe has no sampler, so emcee and nested sampling run here, on its data and priors.
"""

import argparse
import json
from pathlib import Path

import cosmoxr as cx

ROOT = Path(__file__).parent.parent
LABELS = {
    "pps": "Pantheon+SH0ES",
    "gls": "GLS",
    "mcmc": "emcee",
    "nested": "nested sampling",
    "importance": "posterior",
    "jackknife_paper": "jackknife (precision)",
    "bootstrap_paper": "bootstrap (precision)",
    "bao": "BAO",
    "theta": "θ",
    "bao_sn": "BAO + Pantheon",
    "theta_sn": "θ + Pantheon",
}


def resampling_figures(tree):
    """Yield the samplers against each other, four methods for each model, and all the models together."""
    data, posteriors = cx.stored_data(tree, "pps"), []
    for model, node in tree["results/pps"].children.items():
        stored = {method: result.to_dataset() for method, result in node.children.items()}
        priors = json.loads(stored["gls"].attrs["settings"])["priors"]

        def sample(sampler, model=model, priors=priors):
            result = sampler(data, model, priors=priors, seed=1)
            return result.assign_attrs(data="pps", label=sampler.name)

        posteriors.append(sample(cx.mcmc))
        if model == "flat_lcdm":
            yield "samplers", cx.plot.corner([posteriors[-1], sample(cx.nested)])
        whitened = [stored[method] for method in ("gls", "jackknife", "bootstrap")]
        paper = [stored[method] for method in ("gls", "jackknife_paper", "bootstrap_paper")]
        yield f"methods.{model}", cx.plot.corner([*whitened, posteriors[-1]])
        yield f"methods-precision.{model}", cx.plot.corner([*paper, posteriors[-1]], centre="estimate")
    yield "models", cx.plot.corner(posteriors)
    references = {"Planck 2018": (0.674, 0.005)}
    yield "h", cx.plot.forest(tree, "h", references=references)


def bao_figures(tree):
    """Yield the four analyses for each model, and the comparison of the models."""
    for model in tree["results/bao"].children:
        yield f"bao.{model}", cx.plot.corner(tree, model=model, method="importance")
    yield "bao-comparison", cx.plot.comparison(tree)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--format", default="pdf")
    parser.add_argument("--stores", type=Path, default=ROOT / "stores")
    options = parser.parse_args()
    for recipe, figures in (("resampling", resampling_figures), ("bao", bao_figures)):
        tree = cx.run(ROOT / "recipes" / f"{recipe}.toml", store=options.stores / f"{recipe}.zarr")
        for name, figure in figures(tree):
            print(figure.relabel(LABELS).save(options.folder / f"{name}.{options.format}"), flush=True)


if __name__ == "__main__":
    main()
