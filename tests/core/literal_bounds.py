"""Table 1 and every bound, copied out of the paper a second time with both sides spelt out."""

from types import SimpleNamespace

from numpy import sqrt


def transcribe(values):
    """(constants, bounds): each bound is a list of (observed, relation, bound)."""
    v = SimpleNamespace(**values)
    n, m, k, d, sA, sB, ls, us = v.n, v.m, v.k, v.rank_s, v.s_a, v.s_b, v.l_s, v.u_s
    D, DX, DY, DN, eta, T = v.delta, v.delta_x, v.delta_y, v.delta_n, v.eta, v.iterations
    loA, hiA, loB, hiB = v.amp_min_a, v.amp_max_a, v.amp_min_b, v.amp_max_b
    gA, gB = (sqrt((hi**3 - lo**3) / (3 * (hi - lo))) for lo, hi in ((loA, hiA), (loB, hiB)))
    small, large = min(sA, sB), max(sA, sB)
    rho, mu = small / large, 2 * D / (1 - D) + v.coherence_s
    gap = rho - (1 + D) * us * DX / ((1 - D) * ls)
    hat = (1 + DY) * sqrt((1 + D) * (1 + mu * (d - 1)))
    hat_k = (1 + DY) * sqrt((1 + D) * (1 + mu * (k - 1)))
    kappa = us / ls * sqrt((1 + D) / (1 - D))
    loose, tight = us * gA * gB * sqrt(1 + 1.1 * D) + 2, 2 + us * gA * gB * sqrt((1 + D) * (1 + DX))
    c = {
        "rho_ab": rho,
        "mu_d": mu,
        "gamma": (1 + DY) * us * gA * gB * sqrt((1 + D) * (1 + mu * (d - 1))),
        "gamma_hat": hat,
        "sigma_x": us * gA * gB * sqrt((1 + D) * (1 + DX)) * large / k,
        "theta0": rho**2 * ls**2 * gA**2 * gB**2 * (1 - D) * gap,
        "theta1": us * sqrt(1 + DX) / (rho * ls * gap**0.5) * sqrt((1 + D) / (1 - D)),
        "theta4": 1.3 * loose * tight,
    }
    sides = {"a": (n, m, sA, sB, loA, hiA, gA, gB), "b": (m, n, sB, sA, loB, hiB, gB, gA)}
    for x, (rows, _, _, s_other, lo, hi, g, g_other) in sides.items():
        t = {
            2: 8.5 * hi * us / (rho * ls * g * gap**0.5) * sqrt((1 + D) / (1 - D)),
            3: 21 * loose * hi * us * g_other * sqrt(1 + D),
            5: 17 * tight * sqrt(1 + D) * hi * us * g_other,
            10: lo * ls / (17.2 * hi * us) * sqrt((1 - D) / (1 + D)),
            11: 8.5 * hi * us * g_other * sqrt(1 + D),
            14: 12 * hi * us**2 * g**2 * hat * (1 + 4 * hat) / (lo**2 * ls**2 * (1 - D)),
        }
        t[6], t[7] = 2 * t[5] / c["theta0"], 2 * t[3] / c["theta0"]
        t[8] = 4 * c["theta4"] * t[5] / c["theta0"] ** 2
        t[9] = sqrt(1 + mu * (d - 1)) * (t[7] + t[8])
        t[12] = min(1 / (4 * t[2]), 1 / (16 * c["theta1"] * t[2]), 1 / (5 * t[6]))
        t[13] = 0.18 / (t[7] + t[8]) ** 2
        c |= {f"theta{number}_{x}": value for number, value in t.items()}
        c[f"entry_upper_{x}"] = hi * us * g_other * sqrt((1 + D) * s_other / (rows * k))
        c[f"entry_lower_{x}"] = lo * ls * g_other * sqrt((1 - D) * s_other / (rows * k))
        c[f"distortion_{x}"] = (
            (us**2 - ls**2 + (us**2 + ls**2) * D) * hi**2 / (ls**2 * (1 - D) * lo**2)
        )

    least13 = min(c["theta13_a"], c["theta13_b"])
    decay = max(
        (eta * sqrt(sB)) ** T * v.start_error_max_a, (eta * sqrt(sA)) ** T * v.start_error_max_b
    )
    b = {
        "corollary10": [(v.rank_a, ">", k), (v.rank_b, ">", k), (v.rank_r, ">", d)],
        "theorem21.support": [(v.support_changes, "<", 0)],
        "theorem21.condition": [
            (v.condition_shift, ">", 1 / kappa),
            (v.condition_shift, "<", kappa),
        ],
        "theorem19.sparsity": [
            (large, "<", min(0.05 / mu, (least13 * eta**2 * k / (1 + mu * (d - 1))) ** (1 / 3)))
        ],
        "theorem19.latent": [(v.s_error_max, "<", 3 * decay / v.sigma_min_r)],
    }
    for (x, (rows, columns, s, s_other, lo, hi, g, g_other)), y in zip(
        sides.items(), "ba", strict=True
    ):
        o = SimpleNamespace(
            **{name[:-2]: value for name, value in (values | c).items() if name.endswith(f"_{x}")}
        )
        other = SimpleNamespace(
            **{name[:-2]: value for name, value in (values | c).items() if name.endswith(f"_{y}")}
        )
        low, high = g * sqrt((1 - D) * rows * s / k), g * sqrt((1 + D) * rows * s / k)
        energy = gA**2 * gB**2 * sA * sB / k**2
        two_sided = {
            "lemma9": (o.sigma_min, low, o.sigma_max, high),
            "lemma11": (o.f_norm_min, ls * low, o.f_norm_max, us * high),
            "corollary12": (
                o.f_norm_min / sqrt(n * m), ls * g * sqrt((1 - D) * s / (columns * k)),
                o.f_norm_max / sqrt(n * m), us * g * sqrt((1 + D) * s / (columns * k)),
            ),
            "entries": (o.x_entry_min, o.entry_lower, o.x_entry_max, o.entry_upper),
            "lemma13": (
                o.x_sigma_min, ls * gA * gB * sqrt(1 - D) * gap**0.5 * small / k,
                o.x_sigma_max, c["sigma_x"],
            ),
            "lemma14": (
                o.x_column_min, ls**2 * (1 - D) * energy - v.column_slack,
                o.x_column_max, us**2 * (1 + D) * energy + v.column_slack,
            ),
        }  # fmt: skip
        for name, (least, floor, greatest, ceiling) in two_sided.items():
            lower, upper = [(least, ">", floor)], [(greatest, "<", ceiling)]
            for twin in ["", ".corrected"][: 1 + (name in ("lemma11", "corollary12", "lemma14"))]:
                b |= {f"{name}.lower.{x}{twin}": lower, f"{name}.upper.{x}{twin}": upper}
                b[f"{name}.both.{x}{twin}"] = lower + upper
        block = sqrt(v.rows * sA * sB / (rows * k**2))
        wielandt = 2 * (kappa - 1) / (kappa + 1)
        start = min(
            1 / (40 * sqrt(s_other)), other.theta10 / s_other, other.theta12 / sqrt(s_other**3),
            1 / (other.theta11 * sqrt(s * s_other**2)), sqrt(k) / (5 * other.theta9 * large**2),
        )  # fmt: skip
        eq54 = (
            8.5
            * (eta * sqrt(s)) ** (T - 1)
            * other.start_error_max
            * hi
            * us
            * g_other
            * sqrt((1 + D) * s_other / (rows * k))
        )
        eq63 = [(s, "<", lo * ls / (hi * us) * sqrt((1 - D) / (2 * mu * (1 + D))))]
        eq64 = hi**2 * us**2 * g_other**2 * (1 + D) * mu * s_other * s**2 / (rows * k)
        shortfall = 1 - s_other**3 / k - DN
        gamma_k = us * gA * gB * hat_k
        eq291 = (12 * other.amp_max * us * g * gamma_k + 4 * gamma_k**2) / (
            other.amp_min**2 * ls**2 * g**2 * (1 - D) * shortfall
        )
        b |= {
            f"lemma15.{x}": [(o.d_coherence, "<", mu)],
            f"lemma15.{x}.corrected": [(o.d_coherence, "<", mu)],
            f"lemma16.{x}": [(o.d_norm, "<", sqrt(1 + mu * (d - 1)))],
            f"lemma16.{x}.corrected": [(o.d_norm, "<", sqrt(1 + mu * (k - 1)))],
            f"lemma17.{x}": [
                (
                    o.y_row_norm,
                    "<",
                    us * hi * g_other * sqrt((1 + D) * (1 + s * mu) * sA * sB / (rows * k)),
                )
            ],
            f"lemma18.{x}": [(o.y_submatrix_norm, "<", c["gamma"] * block)],
            f"lemma18.{x}.corrected": [(o.y_submatrix_norm, "<", gamma_k * block)],
            f"theorem21.norm.{x}": [(o.norm_shift, ">", 1 / kappa), (o.norm_shift, "<", kappa)],
            f"theorem21.angle.{x}": [
                (o.angle_shift_acute, "<", s * o.distortion / k),
                (o.angle_shift_obtuse, "<", 2 * s * o.distortion / k),
            ],
            f"theorem21.angle.{x}.corrected": [
                (o.angle_shift_acute, "<", wielandt),
                (o.angle_shift_obtuse, "<", wielandt),
            ],
            f"theorem19.start.{x}": [(o.start_error_max, "<", start)],
            f"theorem19.feasible.{x}": [
                (o.start_residual, "<", o.entry_upper * other.start_error_max)
            ],
            f"theorem19.feasible.{x}.corrected": [
                (o.start_residual, "<", s * o.entry_upper * other.start_error_max)
            ],
            f"theorem19.support.{x}": [(o.wrong_supports, "<", 0)],
            f"theorem19.coefficients.{x}": [(o.x_error_max, "<", eq54)],
            f"theorem19.coefficients.{x}.corrected": [(o.x_error_max, "<", s * eq54)],
            f"theorem20.sparsity.{x}": eq63,
            f"theorem20.sparsity.{x}.corrected": [*eq63, (s**3, "<", k / 1536)],
            f"theorem20.threshold.{x}": [
                (o.rho, ">", eq64),
                (o.rho, "<", lo**2 * ls**2 * g_other**2 * (1 - D) * s_other / (rows * k) - eq64),
            ],
            f"theorem20.atoms.{x}": [(o.atoms_found, ">", k), (o.atoms_found, "<", k)],
            f"theorem20.error.{x}": [
                (o.d_error_max, "<", other.theta14 / shortfall * sqrt(s_other / k))
            ],
            f"theorem20.error.{x}.corrected": [
                (o.d_error_max, "<", sqrt(eq291 * sqrt(s_other / k)))
            ],
        }
    return c, b
