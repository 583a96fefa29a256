"""Textbook cases with known rates, on which the rule's constants were chosen.

A case draws R losses with the generator g: from the estimator's exact law, from a Gaussian or
binned approximation of it, or, through `noisy`, as a known risk times noise of a realistic spread.
"""

import numpy as np
from numpy import exp, log, pi, sqrt
from scipy import optimize, special

from benchmarks.verdicts.cases import Case

Phi = special.ndtr


def phi(x):
    return exp(-x * x / 2) / sqrt(2 * pi)


def Z(g, R, *k):
    return g.standard_normal((R, *k))


def noisy(g, R, risk, df):
    return risk * g.chisquare(df, R) / df


def order(g, R, n, p):
    k = int(np.ceil(n * p))
    return g.beta(k, n + 1 - k, R)


def max_abs(g, R, m):
    return -special.ndtri(-np.expm1(log(g.random(R)) / m) / 2)


def max_z(g, R, m):
    return -special.ndtri(-np.expm1(log(g.random(R)) / m))


def soft(x, t):
    return np.sign(x) * np.maximum(abs(x) - t, 0)


def wishart(g, R, n, p):
    a = np.tril(Z(g, R, p, p), -1)
    a[:, range(p), range(p)] = sqrt(g.chisquare(n - np.arange(p), (R, p)))
    return a @ a.transpose(0, 2, 1) / n


def op_norm(g, R, n, p):
    return abs(np.linalg.eigvalsh(wishart(g, R, n, p)) - 1).max(1)


def ols(g, R, n, p):
    return g.chisquare(p, R) / g.chisquare(n - p + 1, R)


def tv(g, R, n, k):
    return abs(g.multinomial(n, np.full(k, 1 / k), R) / n - 1 / k).sum(1) / 2


def correlation(g, R, n, rho=0.9):
    t = (rho / sqrt(1 - rho**2) * sqrt(g.chisquare(n - 1, R)) + Z(g, R)) / sqrt(
        g.chisquare(n - 2, R)
    )
    return (t / sqrt(1 + t * t) - rho) ** 2


def james_stein(g, R, n, d=10, theta=0.1):
    x = theta + Z(g, R, d) / sqrt(n)
    return (((1 - (d - 2) / n / (x * x).sum(1, keepdims=True)).clip(0) * x - theta) ** 2).sum(1)


ZIPF = 1 / np.arange(1, 51) / (1 / np.arange(1, 51)).sum()


def entropy(g, R, n):
    return (special.entr(g.multinomial(n, ZIPF, R) / n).sum(1) - special.entr(ZIPF).sum()) ** 2


def add_one(g, R, n):
    return (ZIPF * log(ZIPF * (n + 50) / (g.multinomial(n, ZIPF, R) + 1))).sum(1)


def logit(g, R, n, p=0.02):
    x = g.binomial(n, p, R)
    return (log((x + 0.5) / (n - x + 0.5)) - log(p / (1 - p))) ** 2


def unit_root(g, R, n):
    m = min(n, 100)
    e = Z(g, R, m)
    y = e.cumsum(1) - e
    return ((y * e).sum(1) / (y * y).sum(1) * m / n) ** 2


def hill(g, R, n):  # Frechet, k = n^(2/3): bias k/(4n), variance 1/k
    k = round(n ** (2 / 3))
    return (g.gamma(k, 1 / k, R) * (1 + k / (4 * n)) - 1) ** 2


def stable_mean(g, R, n, a=1.5):
    u, w = g.uniform(-pi / 2, pi / 2, R), g.exponential(size=R)
    return abs(
        np.sin(a * u) / np.cos(u) ** (1 / a) * (np.cos(u - a * u) / w) ** (1 / a - 1)
    ) * n ** (1 / a - 1)


def mise(n, h, w, mu, sd):  # Marron and Wand (1992): Gaussian kernel, normal mixture
    w, mu, sd = map(np.array, (w, mu, sd))

    def om(a):
        s = sqrt(a * h * h + sd[:, None] ** 2 + sd**2)
        return w @ (phi((mu[:, None] - mu) / s) / s) @ w

    return 1 / (2 * sqrt(pi) * n * h) + (1 - 1 / n) * om(2) - 2 * om(1) + om(0)


NORMAL, BIMODAL = ([1.0], [0.0], [1.0]), ([0.5, 0.5], [-1.0, 1.0], [2 / 3, 2 / 3])
CLAW = ([0.5] + [0.1] * 5, [0, -1, -0.5, 0, 0.5, 1], [1] + [0.1] * 5)


def kde(mix, c, a):
    return lambda g, R, n: noisy(g, R, mise(n, c * n**-a, *mix), 2 * n**a / c)


def kde_best(mix):
    def draw(g, R, n):
        hs = np.geomspace(2e-3, 1, 80)
        v = [mise(n, h, *mix) for h in hs]
        return noisy(g, R, min(v), 2 / hs[np.argmin(v)])

    return draw


def kde_d(d):
    def draw(g, R, n):
        h = (4 / (d + 2) / n) ** (1 / (d + 4))
        risk = (
            h**-d / n + (1 - 1 / n) * (1 + h * h) ** (-d / 2) - 2 * (1 + h * h / 2) ** (-d / 2) + 1
        )
        return noisy(g, R, risk, 2 * d / h**d)

    return draw


def kde_point(g, R, n):
    h = 1.06 * n**-0.2
    m = phi(0) / sqrt(1 + h * h)
    v = (phi(0) / sqrt(1 + h * h / 2) / (2 * sqrt(pi) * h) - m * m) / n
    return (m - phi(0) + sqrt(v) * Z(g, R)) ** 2


def kde_fourier(kernel, f2, c, a):  # the exact MISE by Parseval; f2 is |characteristic function|^2
    def draw(g, R, n):
        h = c * n**-a
        t = np.geomspace(1e-5, 1e6, 3000)
        k = kernel(h * t)
        return noisy(
            g, R, np.trapezoid((1 - k) ** 2 * f2(t) + k * k * (1 - f2(t)) / n, t) / pi, 2 / h
        )

    return draw


def histogram(bins, sup=False):  # of the Beta(2, 2) density
    def draw(g, R, n):
        m = max(2, int(np.ceil(bins(n))))
        e = np.linspace(0, 1, m + 1)
        p = np.diff(3 * e**2 - 2 * e**3)
        if m > 150 and not sup:
            return 1.2 - m * p @ p + noisy(g, R, m * (1 - p @ p) / n, m / 1.2)
        fhat, f = g.multinomial(n, p, R) * m / n, 6 * e * (1 - e)
        if sup:
            return np.maximum(abs(fhat - f[1:]), abs(fhat - f[:-1])).max(1)
        return 1.2 - m * p @ p + ((fhat - m * p) ** 2).mean(1)

    return draw


def knn_point(g, R, n):  # f = 4 x^2 at 0, X uniform on [-1, 1], k = n^0.8 / 2
    k = round(n**0.8 / 2)
    r = g.beta(k + 1, n - k, R)
    return (4 * r * r / 3 + sqrt((1 + 64 * r**4 / 45) / k) * Z(g, R)) ** 2


def isotonic(point):  # f(x) = x, unit noise; binned in the interior only, as the ends spike
    def draw(g, R, n):
        half, widest = [0], max(1, int(n ** (2 / 3) / 20))
        while half[-1] < n // 2:
            half.append(min(n // 2, half[-1] + min(widest, max(1, half[-1] // 10))))
        e = np.unique(np.r_[half, n - np.array(half)])
        w = np.diff(e)
        x = (e[1:] + e[:-1]) / (2 * n)
        y, lift = x + Z(g, R, w.size) / sqrt(w), 100.0 * np.arange(R)[:, None]
        fit = (
            optimize.isotonic_regression((y + lift).ravel(), weights=np.tile(w, R)).x.reshape(R, -1)
            - lift
        )
        return (fit - x)[:, w.size // 2] ** 2 if point else (fit - x) ** 2 @ w / n

    return draw


def isotonic_flat(g, R, n):  # chi-square on the number of cycles of a random permutation, over n
    i = np.arange(1, min(n, 30) + 1)
    k = (g.random((R, i.size)) < 1 / i).sum(1) + g.poisson(
        special.digamma(n + 1) - special.digamma(i[-1] + 1), R
    )
    return g.chisquare(k) / n


J = np.arange(1.0, 20001)


def linear(weights, theta):  # Gaussian sequence model
    def draw(g, R, n):
        w = weights(n)
        v, b = w * w / n, (1 - w) * theta
        m = 40
        head = ((w[:m] * Z(g, R, m) / sqrt(n) - b[:m]) ** 2).sum(1) + b[m:] @ b[m:]
        rest = v[m:].sum()
        return head + (noisy(g, R, rest, rest**2 / (v[m:] @ v[m:])) if rest > 1e-100 else 0)

    return draw


def pinsker(s):  # the linear minimax risk on sum j^(2s) theta^2 <= 1
    def draw(g, R, n):
        j = J[:1000]
        a = j**s
        k = optimize.brentq(lambda k: (a * (1 - k * a).clip(0)).sum() / (k * n) - 1, 1e-9, 1)
        w = (1 - k * a).clip(0)
        return noisy(g, R, w.sum() / n, 1.5 * w.sum())

    return draw


def local_linear(g, R, n):  # m'' = 2 with the Epanechnikov kernel; both boundaries add variance
    h = 0.8 * n**-0.2
    return noisy(g, R, 0.04 * h**4 + 0.25 * 0.6 / (n * h) * (1 + 1.4 * h), 1 + 1 / h)


def quadratic(g, R, n, s=0.15):
    m = round(n ** (2 / (1 + 4 * s)))
    return ((g.chisquare(m, R) - m) / n - m ** (-2 * s)) ** 2


def false_alarms(g, R, count, t, hard):  # the loss on `count` null coordinates, in units of sigma^2
    k = g.binomial(count, 2 * Phi(-t), R)
    z = -special.ndtri(g.random(k.sum()) * Phi(-t))
    return np.bincount(np.repeat(np.arange(R), k), (z if hard else z - t) ** 2, R)


def threshold(hard, s, height, p=None):
    def draw(g, R, n, s=s):
        t = sqrt(2 * log(p or n))
        mu = height(n, t)
        x = mu + Z(g, R, s)
        e = (x * (abs(x) > t) if hard else soft(x, t)) - mu
        return ((e * e).sum(1) + false_alarms(g, R, (p or n) - s, t, hard)) / n

    return draw


def haar_step(g, R, n):  # one coefficient a level, soft threshold
    t = sqrt(2 * log(n))
    mu = sqrt(n) * 2 ** (-np.arange(int(np.log2(n))) / 2)
    return (
        ((soft(mu + Z(g, R, mu.size), t) - mu) ** 2).sum(1)
        + false_alarms(g, R, n - mu.size, t, False)
    ) / n


def hodges(g, R, n):
    t = n**-0.25
    x = t + Z(g, R) / sqrt(n)
    return (x * (abs(x) > t) - t) ** 2


def bridge(g, R, m=64):
    w = Z(g, R, m).cumsum(1) / sqrt(m)
    return w - w[:, -1:] * np.arange(1, m + 1) / m


def lepski(c):  # keep the 1/n estimator unless it strays from a safe one of variance 1/sqrt(n)
    def draw(g, R, n):
        fast = Z(g, R) / sqrt(n)
        gap = Z(g, R)
        return (fast + gap * sqrt(n**-0.5 - 1 / n) * (abs(gap) > sqrt(c * log(n)))) ** 2

    return draw


def iv(k, strength):  # 2SLS with k instruments, endogeneity 0.5
    def draw(g, R, n):
        v = Z(g, R, k)
        u = 0.5 * v + sqrt(0.75) * Z(g, R, k)
        x = strength * sqrt(n / k) + v
        return ((x * u).sum(1) / (x * x).sum(1)) ** 2

    return draw


def inverse_mean(mu, floor=None):
    def draw(g, R, n):
        x = mu + Z(g, R) / sqrt(n)
        return (1 / (x if floor is None else np.maximum(x, floor)) - 1 / mu) ** 2

    return draw


def blunder(prob):
    return lambda g, R, n: np.where(g.random(R) < prob(n), 1.0, (g.exponential(size=R) / n) ** 2)


CASES = [
    Case("mean_mse", "1/n", lambda g, R, n: Z(g, R) ** 2 / n),
    Case("mean_mae", "n^(-1/2)", lambda g, R, n: abs(Z(g, R)) / sqrt(n)),
    Case("variance_mle", "1/n", lambda g, R, n: (g.chisquare(n - 1, R) / n - 1) ** 2),
    Case("exp_rate_mle", "1/n", lambda g, R, n: (n / g.gamma(n, size=R) - 1) ** 2),
    Case("logit_p02", "1/n", logit),
    Case("poisson_zero", "1/n", lambda g, R, n: (exp(-g.poisson(3 * n, R) / n) - exp(-3)) ** 2),
    Case("correlation", "1/n", correlation),
    Case("ols_p20", "1/n", lambda g, R, n: ols(g, R, n, 20)),
    Case("ols_p40", "1/n", lambda g, R, n: ols(g, R, n, 40)),
    Case("square_mu01", "1/n", lambda g, R, n: ((0.1 + Z(g, R) / sqrt(n)) ** 2 - 0.01) ** 2),
    Case("square_mu0", "n^(-2)", lambda g, R, n: Z(g, R) ** 4 / n**2),
    Case("wrong_prior", "1/n", lambda g, R, n: ((sqrt(n) * Z(g, R) + 20) / (n + 20)) ** 2),
    Case("james_stein", "1/n", james_stein),
    Case("entropy_zipf", "1/n", entropy),
    Case("add_one_kl", "1/n", add_one),
    Case("cov_opnorm_p5", "n^(-1/2)", lambda g, R, n: op_norm(g, R, n, 5)),
    Case("unit_root", "n^(-2)", unit_root),
    Case("median_normal", "1/n", lambda g, R, n: special.ndtri(order(g, R, n, 0.5)) ** 2),
    Case("median_cauchy", "1/n", lambda g, R, n: np.tan(pi * (order(g, R, n, 0.5) - 0.5)) ** 2),
    Case("median_laplace", "1/n", lambda g, R, n: log(1 - abs(2 * order(g, R, n, 0.5) - 1)) ** 2),
    Case("median_no_density", "n^(-1/2)", lambda g, R, n: abs(2 * order(g, R, n, 0.5) - 1)),
    Case("quantile_99", "1/n", lambda g, R, n: (log(1 - order(g, R, n, 0.99)) - log(0.01)) ** 2),
    Case("uniform_max", "n^(-2)", lambda g, R, n: g.beta(1, n, R) ** 2),
    Case("triangle_max", "1/n", lambda g, R, n: g.beta(1, n, R)),
    Case(
        "midrange_normal",
        "1/log(n)",
        lambda g, R, n: (max_z(g, R, n) - max_z(g, R, n)) ** 2 / 4,
        "n^0",
    ),
    Case("hill", "n^(-2/3)", hill),
    Case(
        "max_spacing",
        "log(n)/n",
        lambda g, R, n: -log(-np.expm1(log(g.random(R)) / (n + 1))) / (n + 1),
        "1/n",
    ),
    Case("stable_mean_mae", "n^(-1/3)", stable_mean),
    Case("kde_normal", "n^(-4/5)", kde(NORMAL, 1.06, 0.2)),
    Case("kde_bimodal", "n^(-4/5)", kde(BIMODAL, 1.06 * 1.2, 0.2)),
    Case("kde_claw_best_h", "n^(-4/5)", kde_best(CLAW)),
    Case("kde_undersmoothed", "n^(-2/3)", kde(NORMAL, 1, 1 / 3)),
    Case("kde_point", "n^(-4/5)", kde_point),
    Case("kde_d2", "n^(-2/3)", kde_d(2)),
    Case("kde_d5", "n^(-4/9)", kde_d(5)),
    Case(
        "kde_order4",
        "n^(-8/9)",
        kde_fourier(
            lambda u: exp(-u * u / 2) * (1 + u * u / 2), lambda t: exp(-t * t), 1.08, 1 / 9
        ),
    ),
    Case(
        "kde_exponential",
        "n^(-1/5)",
        kde_fourier(lambda u: exp(-u * u / 2), lambda t: 1 / (1 + t * t), 1.06, 0.2),
    ),
    Case("hist_scott", "n^(-2/3)", histogram(lambda n: n ** (1 / 3) / 0.78)),
    Case("hist_sqrt", "n^(-1/2)", histogram(sqrt)),
    Case("hist_sturges", "1/log(n)^2", histogram(lambda n: np.log2(n) + 1), "1/log(n)"),
    Case("knn_point", "n^(-4/5)", knn_point),
    Case("nn_distance_d3", "n^(-1/3)", lambda g, R, n: g.beta(1, n, R) ** (1 / 3)),
    Case("isotonic_global", "n^(-2/3)", isotonic(False)),
    Case("isotonic_point", "n^(-2/3)", isotonic(True)),
    Case("isotonic_flat", "log(n)/n", isotonic_flat, "1/n"),
    Case("spline", "n^(-4/5)", linear(lambda n: 1 / (1 + n**-0.8 * J**4), J**-2.5)),
    Case("projection_s1", "n^(-2/3)", linear(lambda n: 1.0 * (int(n ** (1 / 3)) >= J), J**-1.5)),
    Case("projection_s2", "n^(-4/5)", linear(lambda n: 1.0 * (round(n**0.2) >= J), J**-2.5)),
    Case("pinsker_s4", "n^(-8/9)", pinsker(4)),
    Case("local_linear", "n^(-4/5)", local_linear),
    Case("quadratic_s015", "n^(-3/4)", quadratic),
    Case("hard_at_threshold", "log(n)/n", threshold(True, 1, lambda n, t: t), "1/n"),
    Case("soft_strong", "log(n)/n", threshold(False, 5, lambda n, t: sqrt(n)), "1/n"),
    Case("soft_weak", "log(n)/n", threshold(False, 5, lambda n, t: 0.2 * sqrt(n)), "1/n"),
    Case("haar_step", "log(n)^2/n", haar_step, "log(n)/n"),
    Case("hodges_worst", "n^(-1/2)", hodges),
    Case("w1_uniform", "n^(-1/2)", lambda g, R, n: abs(bridge(g, R)).mean(1) / sqrt(n)),
    Case(
        "w2_normal",
        "log(log(n))/n",
        lambda g, R, n: noisy(g, R, (log(log(n)) + log(2) + 0.577) / n, 6),
        "1/n",
    ),
    Case(
        "w2_square_akt",
        "log(n)/n",
        lambda g, R, n: noisy(g, R, (log(n) / (2 * pi) + 0.29) / n, 30),
        "1/n",
    ),
    Case(
        "w1_cube",
        "n^(-1/3)",
        lambda g, R, n: noisy(
            g, R, 0.71 * n ** (-1 / 3) * (1 + 0.6 * n ** (-1 / 3)), 8 * n ** (2 / 3)
        ),
    ),
    Case(
        "kolmogorov",
        "n^(-1/2)",
        lambda g, R, n: special.kolmogi(g.random(R)) / sqrt(n) - 1 / (6 * n),
    ),
    Case("max_of_means", "sqrt(log(n)/n)", lambda g, R, n: max_abs(g, R, n) / sqrt(n), "n^(-1/2)"),
    Case(
        "hist_sup",
        "(log(n)/n)^(1/3)",
        histogram(lambda n: 2 * (n / log(n)) ** (1 / 3), True),
        "n^(-1/3)",
    ),
    Case(
        "kernel_sup",
        "(log(n)/n)^(2/5)",
        lambda g, R, n: (h := 0.3 * (log(n) / n) ** 0.2) ** 2 + max_abs(g, R, 2 / h) / sqrt(n * h),
        "n^(-2/5)",
    ),
    Case("inverse_mean_floored", "1/n", inverse_mean(0.5, 0.1)),
    Case("tsls_k8", "1/n", iv(8, 0.4)),
    Case("lepski_safe", "1/n", lepski(2)),
    Case("inverse_mean_1", None, inverse_mean(1), naive="1/n"),
    Case("inverse_mean_03", None, inverse_mean(0.3), naive="1/n"),
    Case("iv_just_identified", None, iv(1, 0.7), naive="1/n"),
    Case("lepski_low", "sqrt(log(n))*n^(-3/4)", lepski(0.5), naive="1/n"),
    Case("blunder_1_over_n", "1/n", blunder(lambda n: 1 / n), naive="n^(-2)"),
    Case("blunder_001_over_n", "1/n", blunder(lambda n: 0.01 / n), naive="n^(-2)"),
    Case("joint_mean", "d/n", lambda g, R, n, d: g.chisquare(d, R) / n, second=("d", (2, 8, 32))),
    Case("joint_ols", "p/n", ols, second=("p", (5, 10, 20))),
    Case("joint_opnorm", "sqrt(p/n)", op_norm, second=("p", (3, 6, 12))),
    Case("joint_tv", "sqrt(k/n)", tv, second=("k", (4, 16, 48))),
    Case(
        "joint_soft",
        "s*log(n)/n",
        threshold(False, 1, lambda n, t: sqrt(n)),
        "s/n",
        second=("s", (2, 5, 10)),
    ),
    Case(
        "joint_max",
        "sqrt(log(p)/n)",
        lambda g, R, n, p: max_abs(g, R, p) / sqrt(n),
        "n^(-1/2)",
        second=("p", (10, 100, 1000)),
    ),
]
