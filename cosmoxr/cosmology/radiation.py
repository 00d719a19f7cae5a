"""Photons and neutrinos, in units of the critical density for h = 1."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.polynomial.laguerre import laggauss

from cosmoxr.typing import FloatArray

#: K
T_CMB = 2.7255
N_EFF = 3.044
#: eV, of one species. The other two are massless.
NEUTRINO_MASS = 0.06
#: The part of Ω_m h² that is neutrinos, by convention (Mangano et al. 2005).
OMEGA_NU = NEUTRINO_MASS / 93.14

# In SI units, from CODATA 2018.
_C, _G, _STEFAN, _MEGAPARSEC = 299_792_458.0, 6.6743e-11, 5.670374419e-8, 3.085677581491367e22
_EV_PER_KELVIN = 8.617333262e-5
OMEGA_GAMMA = 4 * _STEFAN * T_CMB**4 / _C**3 * 8 * math.pi * _G / (3 * (1e5 / _MEGAPARSEC) ** 2)

# The three species share N_eff by being slightly warmer than (4/11)^(1/3) T_CMB.
_TEMPERATURE_RATIO = (4 / 11) ** (1 / 3) * (N_EFF / 3) ** (1 / 4)
_ONE_SPECIES = OMEGA_GAMMA * 7 / 8 * _TEMPERATURE_RATIO**4
_MASS = NEUTRINO_MASS / (_EV_PER_KELVIN * T_CMB * _TEMPERATURE_RATIO)

# Gauss-Laguerre nodes, crowded towards low momenta, give the Fermi-Dirac integral to 4e-6 at any mass.
_NODES, _WEIGHTS = laggauss(8)
_MOMENTA = _NODES / 1.6
_WEIGHTS *= np.exp(_NODES) * _MOMENTA**2 / (np.exp(_MOMENTA) + 1)
_WEIGHTS *= _ONE_SPECIES / (_WEIGHTS @ _MOMENTA)
_MOST_REMEMBERED = 1024


def _excess(z: FloatArray) -> Any:
    growth = 1 + z
    mass_squared = (_MASS / growth) ** 2
    massive = sum(w * np.sqrt(q**2 + mass_squared) for q, w in zip(_MOMENTA, _WEIGHTS, strict=True))
    return ((OMEGA_GAMMA + 2 * _ONE_SPECIES + massive) * growth - OMEGA_NU) * growth**3


@lru_cache(maxsize=64)
def _remembered(content: bytes, shape: tuple[int, ...]) -> Any:
    density = np.asarray(_excess(np.frombuffer(content).reshape(shape)))
    density.flags.writeable = False
    return density[()]


def excess_density(z: Any) -> Any:
    """Return the density of photons and neutrinos, less the OMEGA_NU (1+z)³ that Ω_m already holds.

    Parameters
    ----------
    z : float or ndarray
        A likelihood asks for the same few redshifts at every call, so short arrays are remembered.
    """
    z = np.asarray(z, dtype=float)
    return _remembered(z.tobytes(), z.shape) if z.size <= _MOST_REMEMBERED else _excess(z)
