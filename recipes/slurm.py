"""Run a recipe on SLURM workers, from a login node or a small job:

    pip install dask-jobqueue
    python slurm.py resampling.toml

Set the queue and the network interface to those of your site.
"""

import sys

from dask_jobqueue import SLURMCluster

import cosmoxr as cx

if __name__ == "__main__":
    with (
        SLURMCluster(
            queue="normal",
            walltime="01:00:00",
            # One single-threaded worker for each core.
            cores=8,
            processes=8,
            memory="16GB",
            # Whoever reaches a scheduler can run code on it: use the cluster's private network, with TLS.
            interface="ib0",
            security=True,
            scheduler_options={"dashboard": False},
        ) as cluster,
        cluster.get_client() as client,
    ):
        cluster.scale(jobs=4)
        print(cx.summary(cx.run(sys.argv[1], scheduler=client)))
