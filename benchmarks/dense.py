"""The baseline: a dense χ² in plain NumPy, minimised by Py-BOBYQA, as in arXiv:2601.16197."""

import numpy as np
import pybobyqa

C = 299_792.458
DEFAULTS = {"Omega_m": 0.3, "Omega_de": 0.7, "w0": -1.0, "wa": 0.0, "h": 0.7, "M": -19.3, "h_rd": 100.0}
BOUNDS = {"Omega_m": (0.01, 0.99), "w0": (-3, 1), "wa": (-3, 2), "M": (-20, -18), "h_rd": (80, 120)}
FREE = {
    "flat_lcdm": ["Omega_m"],
    "lcdm": ["Omega_m", "Omega_de"],
    "flat_wcdm": ["Omega_m", "w0"],
    "wcdm": ["Omega_m", "Omega_de", "w0"],
    "flat_w0wacdm": ["Omega_m", "w0", "wa"],
}


class Dense:
    """χ² of supernovae and BAO with every nuisance free. ``names`` gives the order of the parameters."""

    def __init__(self, data, model, bounds=None):
        data = data if isinstance(data, list) else [data]
        self.sources = [{name: array.values for name, array in d.data_vars.items()} for d in data]
        for source in self.sources:
            source["precision"] = np.linalg.inv(source["covariance"])
        self.flat = model.startswith("flat_")
        nuisances = {"h": "mu_cepheid", "M": "z_hel", "h_rd": "quantity"}
        self.names = FREE[model] + [n for n, column in nuisances.items() if any(column in d for d in data)]
        self.bounds = np.array([{**BOUNDS, **(bounds or {})}[name] for name in self.names], dtype=float).T
        self.start = np.clip([DEFAULTS[name] for name in self.names], *self.bounds)
        self.grid = np.expm1(np.linspace(0, np.log1p(max(s["z"].max() for s in self.sources)), 1000))

    def __call__(self, x):
        p = {**DEFAULTS, **dict(zip(self.names, x, strict=True))}
        dark = 1 - p["Omega_m"] if self.flat else p["Omega_de"]
        curvature, a = 1 - p["Omega_m"] - dark, 1 + self.grid
        density = a ** (3 * (1 + p["w0"] + p["wa"])) * np.exp(-3 * p["wa"] * self.grid / a)
        squared = p["Omega_m"] * a**3 + curvature * a**2 + dark * density
        if squared.min() <= 0:
            return np.inf
        radial = squared**-0.5
        distance = np.concatenate([[0], np.cumsum((radial[1:] + radial[:-1]) / 2 * np.diff(self.grid))])
        if abs(curvature) > 1e-12:
            root = abs(curvature) ** 0.5
            distance = (np.sinh if curvature > 0 else np.sin)(root * distance) / root
        if distance[1:].min() <= 0:
            return np.inf
        residuals = [self._residual(source, p, distance, radial) for source in self.sources]
        return sum(r @ source["precision"] @ r for r, source in zip(residuals, self.sources, strict=True))

    def _residual(self, source, p, distance, radial):
        z = source["z"]
        d_m = z * np.interp(z, self.grid, np.concatenate([[1], distance[1:] / self.grid[1:]]))
        if "quantity" in source:
            d_h, quantity = np.interp(z, self.grid, radial), source["quantity"]
            shape = np.where(quantity == "DH_over_rd", d_h, d_m)
            shape = np.where(quantity == "DV_over_rd", np.cbrt(z * d_m**2 * d_h), shape)
            shape = np.where(quantity == "DA_over_rd", d_m / (1 + z), shape)
            return source["value"] - shape * C / (100 * p["h_rd"])
        mu = 5 * np.log10((1 + source["z_hel"]) * d_m * C / (100 * p["h"])) + 25
        if "mu_cepheid" in source:
            mu = np.where(np.isnan(source["mu_cepheid"]), mu, source["mu_cepheid"])
        return (source["m"] if "m" in source else source["mu"] - 19.3) - mu - p["M"]

    def resampled(self, rows):
        """Return the χ² of some rows of the last source, with those rows and columns of its inverse."""
        other = object.__new__(Dense)
        last = {
            k: v[np.ix_(rows, rows)] if v.ndim == 2 else v[rows]
            for k, v in self.sources[-1].items()
            if k != "covariance"
        }
        vars(other).update(vars(self), sources=[*self.sources[:-1], last])
        return other

    def fit(self, start=None):
        """Return the best fit and its χ²."""
        start = self.start if start is None else start
        ceiling = self(start) + 1e3
        result = pybobyqa.solve(
            lambda x: min(self(x), ceiling), start, bounds=tuple(self.bounds), scaling_within_bounds=True
        )
        return result.x, result.f
