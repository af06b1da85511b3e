"""The appendix's statements, copied out of the paper a second time, for one side at a time."""

from types import SimpleNamespace

import numpy as np
from numpy import exp, sqrt


def transcribe(values, constants, x):
    """By id: (claims, failure at C = values["C"]). Each claim is (observed, relation, bound)."""
    y = "b" if x == "a" else "a"
    every = values | constants
    v = SimpleNamespace(**every)
    o = SimpleNamespace(**{name[:-2]: every[name] for name in every if name.endswith(f"_{x}")})
    p = SimpleNamespace(**{name[:-2]: every[name] for name in every if name.endswith(f"_{y}")})
    n, m = (v.n, v.m) if x == "a" else (v.m, v.n)
    k, s, D, DN, C, d32 = v.k, o.s, v.delta, v.delta_n, v.C, v.count_slack
    second, second_p = (
        (z.amp_max**3 - z.amp_min**3) / (3 * (z.amp_max - z.amp_min)) for z in (o, p)
    )
    mu, var = o.mean, second - o.mean**2
    found = {}

    def put(id, claims, failure=None):
        found[id.format(x)] = claims, failure

    def both(id, lower, upper, failure=None):
        put(id.replace("PART", "lower"), [lower])
        put(id.replace("PART", "upper"), [upper])
        put(id.replace("PART", "both"), [lower, upper], failure)

    M = s * o.amp_max**2
    t = D * sqrt(o.moment_norm) / sqrt(M / n)
    gamma, strays = t * sqrt(M / n), k * exp(-C * t**2)
    bound = max(o.moment_norm**0.5 * gamma, gamma**2)
    put("theorem28.deviation.{}", [(o.moment_deviation, "<", bound)], strays)
    bound = o.moment_norm**0.5 * sqrt(n) + t * sqrt(M)
    put("theorem28.norm.{}", [(o.sigma_max, "<", bound)], strays)
    p31 = k * exp(-C * n / (k * s))
    put("lemma31.{}", [(o.support_norm, "<", 2 * s * sqrt(n / k))], p31)
    mean = s * n / k
    counts = (o.atom_uses_min, ">", (1 - d32) * mean), (o.atom_uses_max, "<", (1 + d32) * mean)
    both("lemma32.PART.{}", *counts, 2 * k * exp(-(d32**2) * n * s / (4 * k)))
    both("lemma32.PART.{}.corrected", *counts, 2 * k * exp(-mean * d32**2 / (2 + d32)))

    top = (s**2 * mu**2 + s * var) / k
    rest = s * (mu**2 + var) / k - s * (s - 1) * mu**2 / (k * (k - 1))
    first = o.sigma_max**2 / n
    put(
        "lemma39.{}",
        [
            (first, ">", (1 - D) * top),
            (first, "<", (1 + D) * top),
            (o.sigma_second**2 / n, "<", (1 + D) * rest),
            (o.sigma_min**2 / n, ">", (1 - D) * rest),
        ],
    )
    c_l, c_u = p.f_norm_min / sqrt(n * m), p.f_norm_max / sqrt(n * m)
    shrink = 1 + (s - 1) * k * mu**2 / ((s * mu**2 + var) * (k - 1))
    lower = o.x_moment_min, ">", c_l**2 * rest / shrink
    both("lemma41.PART.{}", lower, (o.x_moment_max, "<", c_u**2 * top))

    theta, uneven = k * exp(-C * (mean / 2 - 1) / (k * s)), 2 * k * exp(-n * s / (16 * k))
    bound = 2 * sqrt(1.5 * mean * s**2 / k)
    put("lemma45.support.{}", [(o.atom_support_norm, "<", bound)], theta + uneven)
    put("lemma45.support.{}.corrected", [(o.atom_support_rest, "<", bound)], k * theta + uneven)
    scale = v.u_s * sqrt(second * second_p * (1 + D) * (1 + v.delta_x)) * max(s, p.s)
    rows = scale * sqrt(1.5 * s / k**3)
    put("lemma45.coefficients.{}", [(o.atom_rows_norm, "<", rows)])
    put("lemma45.coefficients.{}.corrected", [(o.atom_rows_rest, "<", rows)])
    put("lemma44.{}", [(o.cross_ratio, "<", o.gap_entry * bound)], p31 + theta + uneven)
    put("lemma46.{}", [(o.overlap_ratio, "<", o.gap_entry * bound + rows)])

    put("theorem33.isometry.{}", [(o.double_isometry_low, "<", 0.2)])
    put("theorem33.error.{}", [(o.lasso_error, "<", 8.5 * o.lasso_noise)])
    inverse, top, gap = o.estimate_sigma_min**-2, o.estimate_sigma_max, o.gap_norm
    mixed = o.eq91_leak * o.truth_d_norm
    put("lemma34.distance.{}", [(o.eq91_distance, "<", mixed / (1 - inverse * top * gap - mixed))])
    bound = inverse * o.eq92_cross + top * gap * inverse**2 * o.eq92_overlap
    put("lemma34.leak.{}", [(o.eq92_leak, "<", bound)])
    put("lemma34.norm.{}", [(top, "<", o.truth_sigma_max + gap)])
    bound = o.truth_sigma_min**2 - gap * (gap + 2 * o.truth_sigma_max)
    put("lemma34.inverse.{}", [(1 / inverse, ">", bound)])
    put("lemma42.support.{}", [(o.coding_wrong, "<", 0)])
    epsilon = o.coding_shift * sqrt(o.coding_order)
    bound = 8.5 * sqrt(o.coding_order) * o.coding_greatest * epsilon
    put("lemma42.error.{}", [(o.coding_error, "<", bound)])
    delta, e, r = (
        np.linspace(o.isometry_low, o.isometry_high, 10**5),
        o.isometry_shift,
        o.isometry_order,
    )
    printed = delta + 2 * e * sqrt(2 * r * (1 - delta)) - 2 * r * e**2
    put("lemma43.{}", [(o.estimate_isometry_low, "<", printed.max())])
    repaired = (sqrt(1 + delta) + sqrt(r) * e) ** 2 - 1
    put("lemma43.{}.corrected", [(o.estimate_isometry_low, "<", repaired.max())])

    both("assumption36.PART.{}", (o.product_one_min, ">", o.rho), (o.product_none_max, "<", o.rho))
    for name, claim, pairs, N in (
        ("unique", (o.unique_score_min, ">", 0.96875), o.unique_pairs, o.unique_neighbours),
        ("other", (o.other_score_max, "<", 0.953125), o.other_pairs, o.other_neighbours),
    ):
        put(f"lemma37.{name}.{{}}", [claim], pairs * 2 * exp(-N * (N - 1) / 4096))
        put(f"lemma37.{name}.{{}}.corrected", [claim], pairs * 2 * exp(-(N - 1) / 4096))
    for id in ("lemma38.{}", "lemma38.{}.corrected"):
        failure = o.unique_pairs * exp(-2 * DN**2 * o.unique_neighbours)
        put(id, [(o.unique_share_min, ">", 1 - s**3 / k - DN)], failure)
    noise = o.amp_max**2 * v.u_s**2 * second_p * (1 + D) * v.mu_d * p.s * s**2 / (n * k)
    signal = o.amp_min**2 * v.l_s**2 * second_p * (1 - D) * p.s / (n * k)
    both(
        "lemma47.PART.{}",
        (o.product_one_min, ">", signal - noise),
        (o.product_none_max, "<", noise),
        k * exp(-C * D**2 * second_p * m / (k * p.amp_max**2)),
    )
    below = o.amp_min**2 * v.l_s**2 * (1 - D) * (1 - s**3 / k - DN) / sqrt(s / k)
    above = 12 * o.amp_max * v.u_s**2 * second * v.gamma_hat * (1 + 4 * v.gamma_hat)
    put("lemma48.{}", [(o.unique_error_max, "<", above / below)])
    g = (1 + v.delta_y) * v.u_s * sqrt(second * second_p * (1 + D) * (1 + v.mu_d * (k - 1)))
    above = (12 * o.amp_max * v.u_s * sqrt(second_p) * g + 4 * g**2) / second_p
    put("lemma48.{}.corrected", [(o.unique_error_max, "<", above / below)])
    return found
