import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad

from simstudy import regression
from simstudy.regression import Series, Waves
from simstudy.regression.integrals import cell_means, energy_above, fourier_coefficients

THETA = Waves(((0, 0.4), (1, 1 - 0.5j), (2, 0.3j), (5, 0.7), (5, 0.1j)))


def basis(x, m):
    waves = [f(2 * np.pi * k * x) for k in range(1, m + 1) for f in (np.cos, np.sin)]
    return np.array([np.ones_like(x), *(np.sqrt(2) * wave for wave in waves)])


def assert_white(draws, mean, variance):
    """Hold every mean and covariance to 4.5 standard errors."""
    standard, count = (draws - mean) / np.sqrt(variance), len(draws)
    assert np.abs(standard.mean(axis=0)).max() < 4.5 / np.sqrt(count)
    identity = np.eye(draws.shape[1])
    errors = (standard.T @ standard / count - identity) / np.sqrt(1 + identity)
    assert np.abs(errors).max() < 4.5 / np.sqrt(count)


@pytest.mark.parametrize("theta", [THETA, Waves(((1.3, 1j),)), np.exp])
def test_integrals_agree_with_quadrature(theta):
    expected = [quad(lambda x, j=j: theta(x) * basis(x, 3)[j], 0, 1)[0] for j in range(7)]
    assert fourier_coefficients(theta, 3) == pytest.approx(expected, abs=1e-10)
    energy = quad(lambda x: theta(x) ** 2, 0, 1)[0]
    assert energy_above(theta, 3) == pytest.approx(energy - np.sum(np.square(expected)))
    means = [7 * quad(theta, i / 7, (i + 1) / 7)[0] for i in range(7)]
    assert cell_means(theta, 7) == pytest.approx(means)


@pytest.mark.parametrize("model", [regression.fixed_design, regression.random_design])
@pytest.mark.parametrize(("n", "m"), [(20, 0), (20, 3), (20, 12), (384, 5), (384, 40)])
def test_projection_follows_its_definition(model, n, m):
    x, y = model(THETA, np.random.default_rng(0), n=n, size=3)
    estimate, points = regression.projection((x, y), m=m), np.array([0.1, 0.77])
    expected = np.array([basis(design, m) @ row / n for design, row in zip(x, y, strict=True)])
    assert estimate.coefficients == pytest.approx(expected)
    assert estimate(points) == pytest.approx(expected @ basis(points, m))


def test_white_noise_maps_to_regression_on_cell_means():
    path = regression.white_noise(
        THETA, np.random.default_rng(0), n=6, sigma=2, refine=3, size=20000
    )
    x, y = regression.white_noise_to_regression(path, n=6)
    assert x[0] == pytest.approx(np.arange(1, 7) / 6)
    assert_white(y, cell_means(THETA, 6), 4)


@pytest.mark.slow
def test_white_noise_and_the_sequence_are_one_experiment():
    rng, mean = np.random.default_rng(0), fourier_coefficients(THETA, 5)
    path = regression.white_noise(THETA, rng, n=4, refine=64, size=10000)
    assert_white(regression.white_noise_to_sequence(path, m=5), mean, 1 / 4)

    sequence = regression.gaussian_sequence(THETA, rng, n=4, highest=5, size=10000)
    assert_white(sequence, mean, 1 / 4)
    path = regression.sequence_to_white_noise(sequence, rng, n=4, refine=64)
    assert regression.white_noise_to_sequence(path, m=5) == pytest.approx(sequence)
    assert_white(path.reshape(-1, 16, 16).sum(axis=2), cell_means(THETA, 16) / 16, 1 / (4 * 16))


def test_regression_maps_to_the_white_noise_of_its_step_function():
    rng = np.random.default_rng(0)
    data = regression.fixed_design(THETA, rng, n=4, sigma=2, size=20000)
    path = regression.regression_to_white_noise(data, rng, refine=3, sigma=2)
    mean = np.repeat(THETA(data.x[0]), 3) / 12
    assert_white(path, mean, 4 / (4 * 12))
    assert regression.white_noise_to_regression(path, n=4).y == pytest.approx(data.y)
    with pytest.raises(AssertionError):
        assert_white(regression.regression_to_white_noise(data, rng, refine=3), mean, 4 / (4 * 12))


@pytest.mark.slow
@pytest.mark.parametrize(("s", "L"), [(0.5, 1), (0.75, 2), (1, 3)])
def test_a_bounded_loss_moves_by_no_more_than_le_cams_distance(s, L):
    """The loss is that of the best test between the true and the mapped white noise."""
    n, refine, count, rng = 8, 32, 20000, np.random.default_rng(0)

    def zigzag(x):
        return L * np.abs(x - np.round(n * x) / n) ** s

    assert regression.Holder(s, L).contains(zigzag)
    drift = cell_means(zigzag, n * refine)
    true = regression.white_noise(zigzag, rng, n=n, refine=refine, size=count)
    data = regression.fixed_design(zigzag, rng, n=n, size=count)
    mapped = regression.regression_to_white_noise(data, rng, refine=refine)
    losses = [path @ drift > np.mean(drift**2) / 2 for path in (true, mapped)]
    moved, se = np.mean(losses[0]) - np.mean(losses[1]), np.hypot(*stats.sem(losses, axis=1))
    assert moved + 4 * se < regression.le_cam_distance_upper(n=n, s=s, L=L)
    # The zigzag is half as far from 0 as from its negative, so it all but attains the lower bound.
    lower = regression.le_cam_distance_lower(n=n, s=s, L=L)
    assert moved == pytest.approx(
        2 * stats.norm.cdf(stats.norm.ppf(lower + 0.5) / 2) - 1, abs=4 * se
    )


@pytest.mark.parametrize(
    "noise", ["normal", "laplace", "uniform", "rademacher", "exponential", "t3", "t5"]
)
def test_noise_has_its_law(noise):
    law = {
        "normal": stats.norm(),
        "laplace": stats.laplace(),
        "uniform": stats.uniform(),
        "rademacher": stats.bernoulli(0.5),
        "exponential": stats.expon(),
        "t3": stats.t(3),
        "t5": stats.t(5),
    }[noise]
    x, y = regression.random_design(np.sin, np.random.default_rng(0), n=40000, sigma=3, noise=noise)
    for cut in (-1.2, 0.3, 0.9, 1.1):
        expected = law.cdf(law.mean() + cut * law.std())
        assert np.mean(y - np.sin(x) < 3 * cut) == pytest.approx(expected, abs=4 * 0.5 / 200)


def test_other_designs(tmp_path):
    rng, law = np.random.default_rng(0), stats.beta(2, 5)
    x = regression.fixed_design(np.sin, rng, n=10, design_a=2, design_b=5).x
    assert law.cdf(x) == pytest.approx(np.arange(1, 11) / 10)
    x = regression.random_design(np.sin, rng, n=2000, design_a=2, design_b=5).x
    assert stats.kstest(x, law.cdf).pvalue > 1e-3
    (tmp_path / "x.txt").write_text("3\n-1.5\n3\n")
    x, y = regression.given_design(np.sin, rng, design=tmp_path / "x.txt", sigma=1e-9)
    assert x.tolist() == [3, -1.5, 3]
    assert y == pytest.approx(np.sin(x))


def test_losses_take_callables_regressors_and_values():
    from sklearn.linear_model import LinearRegression

    line = LinearRegression().fit([[0], [1]], [1, 3])
    for estimate in (line, lambda x: 1 + 2 * x, 1 + 2 * regression.midpoints(512)):
        assert regression.integrated_squared_error(estimate, np.ones_like) == pytest.approx(4 / 3)
        assert regression.sup_error(estimate, np.ones_like) == pytest.approx(2 - 1 / 512)
    for estimate in (line, lambda x: 1 + 2 * x, 2.0, [2.0]):
        assert regression.squared_error_at(estimate, np.square, x0=0.5) == pytest.approx(1.75**2)
        assert regression.absolute_error_at(estimate, np.square, x0=0.5) == pytest.approx(1.75)
    series = Series(np.array([0.1, 0.2, 0.3]))
    exact = quad(lambda x: (series(x) - THETA(x)) ** 2, 0, 1)[0]
    assert regression.series_squared_error(series, THETA) == pytest.approx(exact)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rng: regression.integrated_squared_error(0.0, THETA), "loss has 512 point"),
        (lambda rng: regression.squared_error_at(np.zeros(3), THETA, x0=0), "loss has 1 point"),
        (lambda rng: regression.series_squared_error(np.sin, THETA), "needs a regression.Series"),
        (lambda rng: regression.fixed_design(np.zeros(5), rng, n=5), "must be callable"),
        (lambda rng: regression.fixed_design(THETA, rng, n=5, noise="t1"), "no noise 't1'"),
        (lambda rng: regression.sequence_projection(np.zeros(5), m=3), "from 0 to 2"),
        (lambda rng: regression.white_noise_to_regression(np.zeros(5), n=2), "do not divide"),
        (
            lambda rng: regression.regression_to_white_noise(([0, 1], [0, 1]), rng),
            "needs the design",
        ),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.random.default_rng(0))
