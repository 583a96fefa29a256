"""Cases that played no part in choosing the rule's constants, and sums of rates."""

import numpy as np
from numpy import exp, log, sqrt
from scipy import special

from benchmarks.verdicts.cases import Case
from benchmarks.verdicts.corpus import J, Z, linear, max_abs, max_z, noisy, order, wishart

HALVES = 0.5 ** np.arange(1, 41)
SQUARES = J[:5000] ** -2 / (J[:5000] ** -2).sum()


def odds_ratio(g, R, n):
    a, b = g.binomial(n, 0.1, R) + 0.5, g.binomial(n, 0.05, R) + 0.5
    return (log(a * (n + 1 - b) / (b * (n + 1 - a))) - log(0.1 * 0.95 / (0.05 * 0.9))) ** 2


def ridge(g, R, n, p=10, penalty=30):
    return (((sqrt(n) * Z(g, R, p) - penalty * 0.3) / (n + penalty)) ** 2).sum(1)


def stein_loss(g, R, n, p=8):
    values = np.linalg.eigvalsh(wishart(g, R, n, p))
    return (values - log(values) - 1).sum(1)


def eigenvector(g, R, n, p=10):
    root = sqrt(np.r_[2.5, np.ones(p - 1)])
    return 1 - np.linalg.eigh(wishart(g, R, n, p) * root * root[:, None])[1][:, 0, -1] ** 2


def hellinger(g, R, n, k=30):
    return ((sqrt(g.multinomial(n, np.full(k, 1 / k), R) / n) - k**-0.5) ** 2).sum(1)


def missing_mass(g, R, n):
    """Of a law with masses j^-2, of which about sqrt(n) symbols are seen."""
    unseen = SQUARES @ exp(-n * SQUARES) + SQUARES[0] / len(SQUARES)
    return noisy(g, R, unseen, 2 * sqrt(n))


def dyadic_projection(g, R, n):
    m = 2 ** round(np.log2(n) / 3)
    return g.chisquare(m, R) / n + 0.5 / (m + 0.5) ** 2


def deconvolution(g, R, n):
    """A mildly ill-posed sequence model: coordinate j has variance j^2 / n."""
    j = np.arange(1, round(1.5 * n**0.2) + 1)
    return ((j * Z(g, R, j.size)) ** 2).sum(1) / n + 1.5 / (j[-1] + 0.5) ** 2


def sgd_last(g, R, n):
    """The last iterate with steps t^-0.7, by the recursion for its variance in its last steps."""
    t = np.arange(max(1, n - int(20 * n**0.7)), n + 1.0)
    kept = np.r_[np.cumprod(((1 - t**-0.7) ** 2)[:0:-1])[::-1], 1]
    return noisy(g, R, kept @ t**-1.4, 1)


def commit(g, R, n):
    m, gap = int(np.ceil(n ** (2 / 3) / 5)), 2.5 * n ** (-1 / 3)
    return gap * (m + (n - 2 * m) * (Z(g, R) > gap * sqrt(m / 2)))


def change_point(g, R, n, reach=25):
    walks = (Z(g, R, 2, reach) - 0.75).cumsum(2)
    best = walks.reshape(R, -1).argmax(1) % reach + 1
    return best * (walks.max((1, 2)) > 0) / n


def records(g, R, n):
    first = (g.random((R, 50)) < 1 / np.arange(1, 51)).sum(1)
    return first + g.poisson(special.digamma(n + 1) - special.digamma(51), R)


def shifted(bias, spread):
    return lambda g, R, n, *more: (bias(n, *more) + spread(n, *more) * Z(g, R)) ** 2


def two_parts(first, second, df):
    return lambda g, R, n, *more: noisy(g, R, first(n, *more) + second(n, *more), df)


CASES = [
    Case("odds_ratio", "1/n", odds_ratio),
    Case("ridge", "1/n", ridge),
    Case("stein_loss", "1/n", stein_loss),
    Case("eigenvector", "1/n", eigenvector),
    Case("hellinger", "1/n", hellinger),
    Case("fourth_power", "n^(-2)", lambda g, R, n: (g.gamma(n, 1 / n, R) - 1) ** 4),
    Case("lognormal_mean", "1/n", lambda g, R, n: np.expm1(
        1.5 * Z(g, R) / sqrt(n) + 1.125 * (g.chisquare(n - 1, R) / n - 1)) ** 2),
    Case("pareto_index", "n^(-1/2)", lambda g, R, n: abs(n / g.gamma(n - 1, size=R) - 1)),
    Case("quantile_95", "n^(-1/2)", lambda g, R, n: abs(
        special.ndtri(order(g, R, n, 0.95)) - special.ndtri(0.95))),
    Case("weibull_minimum", "n^(-2/3)", lambda g, R, n: (g.exponential(size=R) / n) ** (2 / 3)),
    Case("normal_maximum", "sqrt(log(n))", max_z, "n^0"),
    Case("coupons", "n*log(n)", lambda g, R, n: n * (log(n) + g.gumbel(size=R)), "n"),
    Case("records", "log(n)", records, "n^0"),
    Case("random_walk", "sqrt(n)", lambda g, R, n: abs(2 * g.binomial(n, 0.5, R) - n)),
    Case("commit", "n^(2/3)", commit),
    Case("change_point", "1/n", change_point),
    Case("missing_mass", "n^(-1/2)", missing_mass),
    Case("geometric_spectrum", "log(n)/n", lambda g, R, n: noisy(
        g, R, (HALVES / (1 + n * HALVES)).sum(), np.log2(n)), "1/n"),
    Case("dyadic_projection", "n^(-2/3)", dyadic_projection),
    Case("deconvolution", "n^(-2/5)", deconvolution),
    Case("tikhonov", "n^(-2/3)", linear(lambda n: 1 / (1 + n ** (-2 / 3) * J**2), J**-1.5)),
    Case("sgd_last", "n^(-0.7)", sgd_last),
    Case("slow_bias", "1/n", shifted(lambda n: 2 * n**-0.75, lambda n: n**-0.5)),
    Case("finite_difference", "n^(-2/3)", shifted(
        lambda n: np.sinh(2 * n ** (-1 / 6)) * n ** (1 / 6) / 2 - 1, lambda n: n ** (-1 / 3) / 2)),
    Case("sup_of_cells", "sqrt(log(n))*n^(-1/4)", lambda g, R, n: max_abs(
        g, R, round(sqrt(n))) * n**-0.25, "n^(-1/4)"),
    Case("joint_hellinger", "k/n", hellinger, second=("k", (5, 10, 20))),
    Case("joint_stein", "p^2/n", stein_loss, second=("p", (4, 8, 12))),
    Case("joint_norm", "sqrt(d/n)", lambda g, R, n, d: sqrt(g.chisquare(d, R) / n),
         second=("d", (4, 16, 64))),
]  # fmt: skip

SUMS = [
    Case("bias_early", ["n^(-2)", "1/n"], shifted(lambda n: 15 / n, lambda n: n**-0.5)),
    Case("bias_late", ["n^(-2)", "1/n"], shifted(lambda n: 35 / n, lambda n: n**-0.5)),
    Case("square_of_mean", ["n^(-2)", "1/n"], lambda g, R, n: (
        (0.04 + Z(g, R) / sqrt(n)) ** 2 - 0.0016) ** 2),
    Case("bernstein", ["1/n", "n^(-1/2)"], two_parts(lambda n: 20 / n, lambda n: n**-0.5, 4)),
    Case("floor", ["1/n", "1"], shifted(lambda n: 0.04, lambda n: n**-0.5)),
    Case("two_smoothers", ["1/n", "n^(-2/5)"], two_parts(lambda n: 50 / n, lambda n: n**-0.4, 10)),
    Case("regret", ["log(n)", "sqrt(n)"], two_parts(lambda n: 4 * log(n), sqrt, 6)),
    Case("joint_entropy", ["(k/n)^2", "1/n"], shifted(lambda n, k: k / n, lambda n, k: n**-0.5),
         second=("k", (5, 15, 45))),
    Case("joint_covariance", ["p/n", "sqrt(p/n)"], lambda g, R, n, p: (
        1 + sqrt(g.chisquare(4 * p, R) / n)) ** 2 - 1, second=("p", (5, 15, 45))),
]  # fmt: skip
