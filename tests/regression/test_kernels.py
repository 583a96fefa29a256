from typing import get_args

import numpy as np
import pytest
from scipy.integrate import quad

from simstudy._numerics.kernels import KERNELS, KernelName, kernel_named

VARIANCES = {
    "epanechnikov": 1 / 5,
    "uniform": 1 / 3,
    "triangular": 1 / 6,
    "biweight": 1 / 7,
    "triweight": 1 / 9,
    "tricube": 35 / 243,
    "cosine": 1 - 8 / np.pi**2,
    "gaussian": 1,
}


@pytest.mark.parametrize("name", get_args(KernelName))
def test_kernel_is_a_density_with_its_known_variance(name):
    kernel = kernel_named(name)
    reach = min(kernel.support, 10) + 1
    moments = [
        quad(lambda u, j=j: u**j * kernel(u), -reach, reach, points=[-1, 0, 1])[0] for j in range(3)
    ]
    assert moments == pytest.approx([1, 0, VARIANCES[name]], abs=1e-10)
    assert kernel(np.linspace(-reach, reach, 4001)).min() >= 0


@pytest.mark.parametrize("name", [name for name in KERNELS if KERNELS[name].coefficients])
def test_coefficients_give_the_kernel(name):
    u = np.linspace(-1, 1, 41)
    polynomial = np.polyval(KERNELS[name].coefficients[::-1], np.abs(u))
    assert polynomial == pytest.approx(KERNELS[name](u), abs=1e-14)


def test_unknown_kernel_lists_the_known_ones():
    with pytest.raises(ValueError, match="no kernel 'normal'; choose from epanechnikov"):
        kernel_named("normal")
