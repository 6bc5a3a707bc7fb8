"""The default fit beside its peers. Usage: python tests/benchmarks/speed.py [WORKLOAD ...]"""

import sys
from functools import partial

from peers import election, print_header, print_row, run_mixest, run_r, run_stepmix
from workloads import WORKLOADS

from mixest import BinomialMixture, MashRhoEM, ProductMixture
from mixest.datasets import load_carcinoma, load_gss82

DATA = WORKLOADS | {
    "election": election,
    "carcinoma": lambda: load_carcinoma().data,
    "gss82": lambda: load_gss82(as_frame=True).data,
}


def polca(k, starts, target="none"):
    return f"poLCA, {starts} starts", lambda X: run_r("poLCA", X, k, starts), target


def stepmix(k, starts, target="none"):
    return f"StepMix, {starts} starts", lambda X: run_stepmix(X, k, starts), target


def r_peer(name, task, *settings, target="none"):
    return name, lambda X: run_r(task, X, *settings), target


FIXED = partial(MashRhoEM, residual_correlation=0.4)
CASES = {
    "election": (partial(ProductMixture, 5), [polca(5, 20, 20), stepmix(5, 20)]),
    "digits": (partial(ProductMixture, 10), [stepmix(10, 20, 8), polca(10, 20)]),
    "tall": (partial(ProductMixture, 4), [stepmix(4, 4, 500)]),
    "registry": (partial(ProductMixture, 8), [stepmix(8, 10, 20)]),
    "carcinoma": (partial(ProductMixture, 3), [polca(3, 10, 1)]),
    "gss82": (partial(ProductMixture, 3), [polca(3, 10, 1)]),
    "coins": (
        partial(BinomialMixture, 4, n_trials="columns"),
        [
            r_peer("mixtools, 1 start", "mixtools", 4, 1, target=5),
            r_peer("flexmix, 1 start", "flexmix", 4),
        ],
    ),
    "mash-common": (FIXED, [r_peer("mashr", "mash", 0.4, target=15)]),
    "mash-varying": (FIXED, [r_peer("mashr", "mash", 0.4, target=10)]),
    "mash-rho": (MashRhoEM, [r_peer("mash_estimate_corr_em", "mash_em", target=15)]),
}

if __name__ == "__main__":
    print_header(
        "Workload", "mixest, s", "mixest LL", "Peer", "Peer, s", "Peer LL", "Ratio", "Target"
    )
    for name in sys.argv[1:] or CASES:
        make, peers = CASES[name]
        X = DATA[name]()
        ours = run_mixest(make, X)
        for peer, run, target in peers:
            theirs = run(X)
            print_row(
                name,
                f"{ours.seconds:.3f}",
                f"{ours.log_likelihood:.3f}",
                peer,
                f"{theirs.seconds:.3f}",
                f"{theirs.log_likelihood:.3f}",
                f"{theirs.seconds / ours.seconds:.1f}",
                target,
            )
