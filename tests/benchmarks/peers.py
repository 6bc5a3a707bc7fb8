"""Running and timing mixest and its peers.

R peers run under `Rscript`, or under the programs that the environment variables
MIXEST_POLCA_RSCRIPT (for poLCA) and MIXEST_RSCRIPT (for the others) name.
"""

import os
import subprocess
import tempfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from stepmix import StepMix


@dataclass(frozen=True)
class Run:
    seconds: float
    log_likelihood: float
    output: np.ndarray | None = None


def timed(function):
    began = time.perf_counter()
    result = function()
    return time.perf_counter() - began, result


def run_mixest(make, X, seeds=range(5)):
    """The median time and the worst likelihood over seeds. A mash run includes its posterior."""

    def fit(seed):
        model = make(random_state=seed).fit(X)
        if hasattr(model, "posterior"):
            model.posterior(X)
        return model.log_likelihood_

    seconds, log_likelihoods = zip(*(timed(lambda s=seed: fit(s)) for seed in seeds), strict=True)
    return Run(float(np.median(seconds)), min(log_likelihoods))


def as_codes(X):
    """Labels as 0, 1, ..., with NaN for missing, which is what the peers need."""
    codes = pd.DataFrame(X).apply(lambda column: pd.factorize(column, sort=True)[0])
    return codes.where(codes >= 0).to_numpy()


def run_r(task, X, *settings):
    variable = "MIXEST_POLCA_RSCRIPT" if task == "poLCA" else "MIXEST_RSCRIPT"
    script = Path(__file__).with_name("peers.R")
    with tempfile.TemporaryDirectory() as folder:
        table = pd.DataFrame(as_codes(X) if task == "poLCA" else X)
        table.to_csv(Path(folder, "input.csv"), header=False, index=False, na_rep="NA")
        command = [os.environ.get(variable, "Rscript"), script, task, folder, *map(str, settings)]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        seconds, log_likelihood = map(float, printed.splitlines()[-1].split())
        output = Path(folder, "output.csv")
        return Run(
            seconds, log_likelihood, np.loadtxt(output, delimiter=",") if output.exists() else None
        )


def stepmix_for(codes, k, starts):
    """StepMix with the same tolerance as poLCA: 1e-4 on the total log-likelihood."""
    measurement = "binary" if np.nanmax(codes) == 1 else "categorical"
    return StepMix(
        k,
        measurement=measurement + "_nan" * bool(np.isnan(codes).any()),
        n_init=starts,
        abs_tol=1e-4 / len(codes),
        rel_tol=0,
        max_iter=5000,
        random_state=1,
        verbose=0,
        progress_bar=0,
    )


def run_stepmix(X, k, starts):
    codes = as_codes(X)
    with warnings.catch_warnings(action="ignore"):
        seconds, model = timed(lambda: stepmix_for(codes, k, starts).fit(codes))
        return Run(seconds, model.score(codes) * len(codes))


def election():
    return pd.read_csv(Path(os.environ["MIXEST_REFERENCE_DATA"], "election.csv")).iloc[:, :12]


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names):
    print()
    print_row(*names)
    print("|" + "---|" * len(names))
