"""A plain dense likelihood, which shares no code with the package. Tests take expected values from it."""

import numpy as np
from scipy import linalg, optimize

C = 299_792.458
PAPER_MODELS = ("flat_lcdm", "lcdm", "flat_wcdm", "wcdm", "flat_w0wacdm")
PAPER_PRIORS = {
    "Omega_m": (0.01, 0.9),
    "Omega_de": (-2, 2),
    "h": (0.55, 0.91),
    "w0": (-4, 4),
    "wa": (-4, 4),
    "M": (-20, -18),
}
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)


def cpl(z, p):
    w0, wa = p.get("w0", -1), p.get("wa", 0)
    return (1 + z) ** (3 * (1 + w0 + wa)) * np.exp(-3 * wa * z / (1 + z))


def stepped(edges, levels):
    """Return the density for a w that is levels[i] between edges[i] and edges[i + 1], and -1 outside."""
    pieces = list(zip(edges, edges[1:], levels, strict=False))
    return lambda z: np.prod(
        [((1 + np.clip(z, a, b)) / (1 + a)) ** (3 * (1 + w)) for a, b, w in pieces], axis=0
    )


def distances(z, p, density=cpl, breaks=()):
    """Return D_M and D_H in c/H0, by Gauss-Legendre rules between neighbouring redshifts."""
    matter = p["Omega_m"]
    dark = p.get("Omega_de", 1 - matter - p.get("Omega_k", 0))
    curvature = 1 - matter - dark

    def radial(z):
        return (matter * (1 + z) ** 3 + curvature * (1 + z) ** 2 + dark * density(z, p)) ** -0.5

    edges = np.unique([*z, *np.linspace(0, z.max(), 60), *(b for b in breaks if b < z.max())])
    half = np.diff(edges)[:, None] / 2
    comoving = np.cumsum([0, *(half * radial(edges[:-1, None] + half * (1 + _NODES))) @ _WEIGHTS])
    comoving = comoving[np.searchsorted(edges, z)] + 0 * comoving[-1]
    if abs(curvature) > 1e-14:
        root = np.sqrt(abs(curvature))
        comoving = (np.sinh if curvature > 0 else np.sin)(root * comoving) / root
    return comoving, radial(z)


def covariance_of(source):
    if "covariance" in source:
        return source.covariance.sel(observation_2=source.observation.values).values
    modes = source.modes.values if "modes" in source else np.zeros((source.sizes["observation"], 0))
    return np.diag(source.sigma.values**2) + modes @ modes.T


def symmetric_root(covariance):
    """Return W = R^(-1/2) D^(-1)."""
    sigma = np.sqrt(np.diag(covariance))
    values, vectors = np.linalg.eigh(covariance / np.outer(sigma, sigma))
    return (vectors / np.sqrt(values)) @ vectors.T / sigma


class Dense:
    """Residuals and χ² of one or more sources, as functions of a dict of every parameter.

    Supernovae take ``M`` and ``h``, or ``offset``; BAO take ``h_rd``; a template takes its own name.
    ``density(z, p)`` is the dark-energy law, and ``breaks(p)`` lists its corners.
    """

    def __init__(self, data, density=cpl, breaks=lambda p: ()):
        data = data if isinstance(data, list) else [data]
        self.sources = [{name: array.values for name, array in source.data_vars.items()} for source in data]
        self.density, self.breaks = density, breaks
        self.covariance = linalg.block_diag(*map(covariance_of, data))
        self.precision = np.linalg.inv(self.covariance)

    def residual(self, p):
        with np.errstate(all="ignore"):
            return np.concatenate([self._residual(source, p) for source in self.sources])

    def _residual(self, source, p):
        shift = sum(p[name[9:]] * column for name, column in source.items() if name.startswith("template_"))
        if "z" not in source:
            return source["value"] - [p[name] for name in source["quantity"]]
        z = source["z"]
        d_m, d_h = distances(z, p, self.density, self.breaks(p))
        if "m" in source or "mu" in source:
            mu = 5 * np.log10((1 + source.get("z_hel", z)) * d_m * C / (100 * p.get("h", 0.7))) + 25
            cepheid = source.get("mu_cepheid", np.nan * z)
            mu = np.where(np.isnan(cepheid), mu, cepheid)
            return source.get("m", source.get("mu")) - mu - p.get("M", p.get("offset")) - shift
        if "quantity" not in source or source["quantity"][0] == "H":
            return source["value"] - 100 * p["h"] / d_h - shift
        d_m, d_h = (d * C / (100 * p["h_rd"]) for d in (d_m, d_h))
        table = {
            "DM_over_rd": d_m,
            "DH_over_rd": d_h,
            "DA_over_rd": d_m / (1 + z),
            "DV_over_rd": np.cbrt(z * d_m**2 * d_h),
            "theta_deg": np.degrees(1 / d_m),
        }
        return source["value"] - [table[name][row] for row, name in enumerate(source["quantity"])] - shift

    def chi2(self, p, precision=None):
        residual = self.residual(p)
        value = residual @ (self.precision if precision is None else precision) @ residual
        return value if np.isfinite(value) else np.inf

    def fit(self, starts, bounds=None, precision=None, fixed=None):
        """Return the best parameters and χ² from a dict, or a list of dicts, of starting values.

        ``precision`` replaces C⁻¹: every treatment of a resample is another such matrix.
        """
        precision = self.precision if precision is None else precision
        starts = [starts] if isinstance(starts, dict) else starts
        names = list(starts[0])
        box = np.array([(bounds or {}).get(name, (-np.inf, np.inf)) for name in names], dtype=float).T
        fits = [
            self._descend(names, [start[n] for n in names], box, precision, fixed or {}) for start in starts
        ]
        x, chi2 = min(fits, key=lambda pair: pair[1])
        return dict(zip(names, x, strict=True)), chi2

    def _descend(self, names, start, box, precision, fixed):
        def residual(x):
            return self.residual({**fixed, **dict(zip(names, x, strict=True))})

        def jacobian(x):
            return np.array([(residual(x + d) - residual(x - d)) / 2e-5 for d in 1e-5 * np.eye(len(x))]).T

        start = np.clip(start, *box)
        first = jacobian(start)
        if not np.isfinite(first).all():
            return start, np.inf
        unit = np.minimum(np.diag(first.T @ precision @ first) ** -0.5, 1)

        def objective(u):
            r, slopes = residual(u * unit), jacobian(u * unit)
            if not np.isfinite(slopes).all():
                return 1e8, 0 * u
            pull = precision @ r
            return r @ pull, 2 * unit * (pull @ slopes)

        found = optimize.minimize(
            objective,
            start / unit,
            jac=True,
            method="SLSQP",
            bounds=(box / unit).T,
            options={"ftol": 1e-12, "maxiter": 300},
        )
        return found.x * unit, found.fun

    def sigma(self, best, fixed=None):
        """Return each parameter's σ from a finite-difference Hessian."""
        x, names = np.array(list(best.values())), list(best)

        def chi2(x):
            return self.chi2({**(fixed or {}), **dict(zip(names, x, strict=True))})

        steps = np.diag(5e-4 * np.maximum(np.abs(x), 0.3))
        hessian = np.array(
            [
                [chi2(x + a + b) - chi2(x + a - b) - chi2(x - a + b) + chi2(x - a - b) for a in steps]
                for b in steps
            ]
        ) / (4 * np.outer(steps.diagonal(), steps.diagonal()))
        return dict(zip(names, np.sqrt(np.diag(np.linalg.inv(hessian / 2))), strict=True))


def fitted(result, variable="best_fit"):
    """Return a result's values of its free and solved parameters, as a dict."""
    array = result[variable] if isinstance(variable, str) else variable
    varied = result.role.isin(["free", "solved"]).values
    return dict(zip(result.parameter.values[varied], array.values[varied], strict=True))
