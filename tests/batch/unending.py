"""A batch that never gets past its last two jobs, for test_checkpoint.py to kill."""

import sys
from functools import partial

from batch.jobs import make_job

import csfm
from csfm import fit_many

if __name__ == "__main__":
    endless = csfm.GMM(max_iter=2**31 - 1, tol=0), make_job(0)[1]
    jobs = [*map(make_job, range(6)), endless, endless]
    if sys.argv[2] == "processes":
        jobs = [partial(tuple, job) for job in jobs]
    fit_many(jobs, n_jobs=2, checkpoint=sys.argv[1])
