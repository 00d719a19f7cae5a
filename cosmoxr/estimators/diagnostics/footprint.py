"""What a result keeps of its data, so that `tension` can judge it with nothing else at hand."""

import json

import numpy as np
import xarray as xr

from cosmoxr.catalogues.layout import as_dataset, take, variable
from cosmoxr.catalogues.source import Source, as_source
from cosmoxr.estimators.diagnostics.tangent import Tangent
from cosmoxr.likelihood.fit import Fit


def footprint(fit: Fit) -> tuple[dict[str, xr.Variable], dict[str, str]]:
    """Return the variables ``z`` and ``observed``, and the attribute ``terms``.

    That lists, for each term of χ², its probe, release, quantities and degrees of freedom: its rows less its
    share of the parameters, which is the χ² that it is expected to have in this fit.
    """
    on_c, terms, sources = Tangent(fit).on_c, [], fit.analysis.sources
    for term, gram, columns in zip(fit.analysis.terms, fit.problem.grams, fit.problem.columns, strict=True):
        share = float(np.vdot(on_c[:, columns] @ gram, on_c[:, columns]))
        terms.append(
            {
                "probe": term.probe,
                "release": term.dataset.attrs.get("release"),
                "quantity": term.quantity.tolist(),
                "dof": round(len(term.value) - share, 6),
            }
        )
    z = np.concatenate([source.z if source.z.size else source.value * np.nan for source in sources])
    observed = np.concatenate([source.value for source in sources])
    return {"z": variable(z), "observed": variable(observed)}, {"terms": json.dumps(terms)}


def traced_sources(result: xr.Dataset) -> list[Source]:
    """Rebuild enough of a result's sources to find what they share with others. Their errors are not real."""
    from cosmoxr.catalogues.matching import releases
    from cosmoxr.catalogues.shipped import load

    ends = np.cumsum(result.attrs["n_source"])[:-1]
    arrays = (np.split(result.variables[name].values, ends) for name in ("z", "observed"))
    sources = []
    for name, term, z, value in zip(
        result["source"].values, json.loads(result.attrs["terms"]), *arrays, strict=False
    ):
        columns = {
            "z": z,
            "mu" if term["probe"] == "supernovae" else "value": value,
            "sigma": np.ones(len(z)),
        }
        columns |= {"quantity": np.array(term["quantity"], dtype=object)} if term["quantity"] else {}
        dataset = as_dataset(columns, {"probe": term["probe"], "name": name})
        # The rows of a shipped catalogue are taken from it again, with their names and covariance blocks.
        for release, positions in releases(as_source(dataset), term["probe"]):
            if (positions >= 0).all():
                dataset = take(
                    load(release, z_min=None if term["probe"] == "gaussian" else 0), np.unique(positions)
                )
                break
        else:
            dataset = dataset.assign_attrs(release=term["release"])
        sources.append(as_source(dataset, name))
    return sources
