"""The shipped catalogues, written as the peers read them."""

import numpy as np

import cosmoxr as cx


def write_arrays(folder):
    """Write the files of `benchmarks.peer_jobs.arrays`."""
    sn, bao = cx.load("pantheon_plus"), cx.load("desi_dr2")
    np.savez(folder / "sn.npz", z=sn.z, z_hel=sn.z_hel, m=sn.m, covariance=sn.covariance)
    quantity = bao.quantity.values.astype(str)
    np.savez(folder / "bao.npz", z=bao.z, quantity=quantity, value=bao.value, covariance=bao.covariance)


def write_for_cobaya(folder):
    """Make ``folder`` a packages path in which Cobaya finds both likelihoods installed."""
    sn, bao = cx.load("pantheon_plus"), cx.load("desi_dr2")
    sn_folder, bao_folder = folder / "data/sn_data/PantheonPlus", folder / "data/bao_data/desi_bao_dr2"
    for place, version in [(sn_folder, "v1.8"), (bao_folder, "v2.6")]:
        place.mkdir(parents=True)
        (place.parent / "version.dat").write_text(version)

    (sn_folder / "config.dataset").write_text(
        "data_file = PantheonPlus/table.txt\nmag_covmat_file = PantheonPlus/covariance.txt\n"
    )
    table = np.column_stack([sn.z, sn.z_hel, sn.m])
    np.savetxt(sn_folder / "table.txt", table, "%.8g", header="zHD zHEL m_b_corr", comments="")
    np.savetxt(sn_folder / "covariance.txt", sn.covariance.values, "%.8f")

    rows = zip(bao.z.values, bao.value.values, bao.quantity.values, strict=True)
    (bao_folder / "desi_gaussian_bao_ALL_GCcomb_mean.txt").write_text(
        "".join(f"{z} {value} {quantity.replace('_rd', '_rs')}\n" for z, value, quantity in rows)
    )
    np.savetxt(bao_folder / "desi_gaussian_bao_ALL_GCcomb_cov.txt", bao.covariance.values)
