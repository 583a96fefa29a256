"""Nonparametric regression over Hölder classes, and its maps to white noise and sequences."""

from simstudy._numerics.quadrature import midpoints
from simstudy.regression import local_risks  # noqa: F401  (importing it declares them)
from simstudy.regression.bounds import (
    fixed_design_assouad,
    global_assouad,
    global_fano,
    global_le_cam,
    le_cam_distance_lower,
    le_cam_distance_upper,
    pointwise_le_cam,
)
from simstudy.regression.estimators import (
    LocalFit,
    local_linear,
    local_polynomial,
    nadaraya_watson,
    projection,
    sequence_projection,
    white_noise_projection,
)
from simstudy.regression.functions import Series, Waves
from simstudy.regression.holder import (
    Holder,
    aliased_wave,
    bump,
    cusp,
    frequencies,
    holder_wave,
    wave,
)
from simstudy.regression.losses import (
    absolute_error_at,
    integrated_squared_error,
    series_squared_error,
    squared_error_at,
    sup_error,
)
from simstudy.regression.maps import (
    regression_to_sequence,
    regression_to_white_noise,
    sequence_to_white_noise,
    white_noise_to_regression,
    white_noise_to_sequence,
)
from simstudy.regression.models import (
    Sample,
    fixed_design,
    gaussian_sequence,
    given_design,
    random_design,
    white_noise,
)
from simstudy.regression.series_risks import regression_gap, white_noise_gap

__all__ = [
    "Holder",
    "LocalFit",
    "Sample",
    "Series",
    "Waves",
    "absolute_error_at",
    "aliased_wave",
    "bump",
    "cusp",
    "fixed_design",
    "fixed_design_assouad",
    "frequencies",
    "gaussian_sequence",
    "given_design",
    "global_assouad",
    "global_fano",
    "global_le_cam",
    "holder_wave",
    "integrated_squared_error",
    "le_cam_distance_lower",
    "le_cam_distance_upper",
    "local_linear",
    "local_polynomial",
    "midpoints",
    "nadaraya_watson",
    "pointwise_le_cam",
    "projection",
    "random_design",
    "regression_gap",
    "regression_to_sequence",
    "regression_to_white_noise",
    "sequence_projection",
    "sequence_to_white_noise",
    "series_squared_error",
    "squared_error_at",
    "sup_error",
    "wave",
    "white_noise",
    "white_noise_gap",
    "white_noise_projection",
    "white_noise_to_regression",
    "white_noise_to_sequence",
]
