"""What a result keeps of its data, so that `tension` can judge it with nothing else at hand."""

import json

import numpy as np
import xarray as xr

from cosmoxr.catalogues.layout import variable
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
