//! Minimax polynomials, with the constant term first. Each comment gives the function that was
//! fitted, and the interval. The fit weighted the error by its share of the final result, and was
//! redone for the higher terms after each coefficient was rounded.

#![expect(clippy::approx_constant, reason = "a leading term lies close to that of the series")]

pub(crate) trait Coefficients: Sized + 'static {
    /// As a sum of ever smaller parts, as is `HALF_PI`.
    const LN_2: [Self; 2];
    const HALF_PI: [Self; 3];
    /// Beyond this, `exp` is zero or infinite.
    const EXP_LIMIT: Self;
    /// Up to this, `HALF_PI` has enough bits to reduce any angle.
    const ANGLE_LIMIT: Self;
    /// `(exp(x) - 1 - x) / x^2`, for `|x| <= log(2) / 2`.
    const EXP: &[Self];
    /// `2 * (atanh(x) - x) / x^3` in `x^2`, for `|x| <= 3 - sqrt(8)`.
    const LOG: &[Self];
    /// `(sin(x) - x) / x^3` in `x^2`, for `|x|` a little past `pi / 4`.
    const SIN: &[Self];
    /// `(cos(x) - 1) / x^2` in `x^2`, likewise.
    const COS: &[Self];
}

impl Coefficients for f32 {
    const LN_2: [Self; 2] = [std::f32::consts::LN_2, -1.9046542e-09];
    const HALF_PI: [Self; 3] = [std::f32::consts::FRAC_PI_2, -4.371139e-08, -1.7151245e-15];
    const EXP_LIMIT: Self = 110.0;
    const ANGLE_LIMIT: Self = (1 << 18) as f32;
    const EXP: &[Self] = &[0.49999994, 0.16666521, 0.041668277, 0.008368687, 0.0013819822];
    const LOG: &[Self] = &[0.66666776, 0.39977583, 0.29870796];
    const SIN: &[Self] = &[-0.16666654, 0.008332098, -0.00019506023];
    const COS: &[Self] = &[-0.5, 0.041666646, -0.0013887291, 2.4428646e-05];
}

impl Coefficients for f64 {
    const LN_2: [Self; 2] = [std::f64::consts::LN_2, 2.3190468138462996e-17];
    const HALF_PI: [Self; 3] =
        [std::f64::consts::FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33];
    const EXP_LIMIT: Self = 750.0;
    const ANGLE_LIMIT: Self = (1 << 30) as f64;
    const EXP: &[Self] = &[
        0.5000000000000011,
        0.16666666666666435,
        0.04166666666652711,
        0.008333333333482474,
        0.0013888888944327846,
        0.00019841269529423478,
        2.4801492426514805e-05,
        2.755756756340622e-06,
        2.7630479482201713e-07,
        2.5005724410946704e-08,
    ];
    const LOG: &[Self] = &[
        0.6666666666666734,
        0.3999999999941671,
        0.2857142874200767,
        0.22222198607413288,
        0.1818356272270856,
        0.15314088198351108,
        0.14795599516810176,
    ];
    const SIN: &[Self] = &[
        -0.16666666666666632,
        0.008333333333322486,
        -0.00019841269829853236,
        2.755731370496506e-06,
        -2.505075986575021e-08,
        1.5896884687482925e-10,
    ];
    const COS: &[Self] = &[
        -0.5,
        0.0416666666666666,
        -0.001388888888887447,
        2.4801587289666912e-05,
        -2.755731439926975e-07,
        2.08757289950656e-09,
        -1.1359917382630741e-11,
    ];
}

/// `(2^x - 1) / x`, for `|x| <= 1/2`.
pub(super) const EXP2: &[f32] =
    &[0.6931472, 0.24022648, 0.055503596, 0.009618499, 0.001339097, 0.0001532931];
/// The same, to more bits.
pub(super) const WIDE_EXP2: &[f64] = &[
    0.6931471805537198,
    0.24022650922336794,
    0.05550410928736437,
    0.00961805667083815,
    0.001333345456919049,
    0.00015461447158363441,
    1.5310075223188536e-05,
];
/// `2 * atanh(x) / (x * log(2))` in `x^2`, for `|x| <= 3 - sqrt(8)`.
pub(super) const WIDE_LOG2: &[f64] = &[
    2.885390081790141,
    0.9617966732840681,
    0.577083594472544,
    0.41167221813317395,
    0.3407383465749738,
];
/// `(tan(x) - x) / x^3` in `x^2`, for `|x| <= 0.8`.
pub(super) const TAN: &[f32] =
    &[0.33333358, 0.1333238, 0.054091427, 0.021121716, 0.011247034, -0.00042668896, 0.004628731];
/// `(atan(x) - x) / x^3` in `x^2`, for `|x| <= 1`.
pub(super) const ATAN: &[f32] = &[
    -0.33333153,
    0.19993769,
    -0.14211024,
    0.10665892,
    -0.07551989,
    0.04320933,
    -0.01636643,
    0.0029203282,
];
/// `(asin(x) - x) / x^3` in `x^2`, for `|x| <= 1/2`.
pub(super) const ASIN: &[f32] = &[0.16666754, 0.07495253, 0.04547591, 0.024152815, 0.042210512];
/// `(tanh(x) - x) / x^3` in `x^2`, for `|x| <= 5/8`.
pub(super) const TANH: &[f32] = &[-0.33333284, 0.13331486, -0.053743172, 0.020649709, -0.005716203];
/// `erf(x) / x - 1` in `x^2`, for `|x| <= 1`.
pub(super) const ERF: &[f32] =
    &[0.12837917, -0.3761263, 0.11283618, -0.026855126, 0.005190734, -0.00080307614, 7.920368e-05];
/// `log(erfc(x))` in `x - 1`, for `1 <= x <= 4`.
pub(super) const ERF_TAIL: &[f32] =
    &[-1.8496056, -2.638963, -0.8431687, -0.041279297, 0.009484545, -0.0015061472, 9.697717e-05];
/// `(1 + 2 * x) * exp(x^2) * erfc(x) - 1` in `(x - 2) / (x + 2)`, for `1/2 <= x <= 10.5`.
pub(super) const ERFC: &[f32] = &[
    0.27697837,
    -0.092763625,
    -0.1660302,
    0.1640431,
    -0.05422024,
    -0.007950713,
    0.008702125,
    0.00095326226,
    -0.0013291038,
];
