//! Interval arithmetic on the integer operations.

use oclemu_ir::{Op, Scalar};

/// The integers from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    /// Every value of an integer type.
    pub fn of_type(ty: Scalar) -> Self {
        let most = i128::from(ty.mask());
        if ty.is_signed() { Self::new(-(most / 2) - 1, most / 2) } else { Self::new(0, most) }
    }

    pub fn of_constant(bits: u64, ty: Scalar) -> Self {
        let number = if ty.is_signed() { ty.extend(bits).into() } else { bits.into() };
        Self::new(number, number)
    }

    pub fn fits(self, ty: Scalar) -> bool {
        let all = Self::of_type(ty);
        all.low <= self.low && self.high <= all.high
    }

    pub fn union(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// Bounds on what `op` gives for operands in these intervals. `None` if they are unknown, or if
    /// the operation may fault, wrap or saturate.
    pub fn result(op: Op, ty: Scalar, [a, b, c]: [Self; 3]) -> Option<Self> {
        let corners = |apply: fn(i128, i128) -> Option<i128>| {
            let pairs = [(a.low, b.high), (a.high, b.low), (a.high, b.high)];
            let first = apply(a.low, b.low).map(|it| Self::new(it, it))?;
            pairs
                .into_iter()
                .try_fold(first, |all, (x, y)| apply(x, y).map(|it| all.union(Self::new(it, it))))
        };
        let is_count = b.low >= 0 && b.high < i128::from(8 * ty.bytes());
        let result = match op {
            Op::Add => corners(i128::checked_add)?,
            Op::Sub => corners(i128::checked_sub)?,
            Op::Mul => corners(i128::checked_mul)?,
            Op::Div if b.low > 0 => corners(i128::checked_div)?,
            Op::Rem if b.low > 0 => {
                Self::new(a.low.clamp(1 - b.high, 0), a.high.clamp(0, b.high - 1))
            }
            Op::Neg => Self::new(-a.high, -a.low),
            Op::Shl if is_count => corners(|x, count| x.checked_mul(1 << count))?,
            Op::Shr if is_count => corners(|x, count| Some(x >> count))?,
            Op::And => {
                Self::new(0, [a, b].iter().filter(|it| it.low >= 0).map(|it| it.high).min()?)
            }
            Op::Or | Op::Xor if a.low >= 0 && b.low >= 0 => {
                Self::new(0, ((a.high | b.high) as u128 + 1).next_power_of_two() as i128 - 1)
            }
            Op::Min => Self::new(a.low.min(b.low), a.high.min(b.high)),
            Op::Max => Self::new(a.low.max(b.low), a.high.max(b.high)),
            Op::Select => b.union(c),
            Op::Eq | Op::Ne | Op::Lt | Op::Le => Self::new(0, 1),
            Op::Convert(conversion) if conversion.to == Scalar::Bool => Self::new(0, 1),
            Op::Convert(conversion) if !conversion.to.is_float() => a,
            _ => return None,
        };
        result.fits(op.result(ty)).then_some(result)
    }
}

#[test]
fn an_interval_holds_every_result_and_rules_out_faults() {
    use Op::*;
    use Scalar::{Bool, I8, I32, I64, U8, U32, U64};
    let mut known = 0;
    for ty in [I32, U32, I64, U64] {
        let Interval { low, high } = Interval::of_type(ty);
        let mut numbers = vec![low, -300, -1, 0, 1, 5, 31, 32, 46_341, high / 2 + 1, high];
        numbers.retain(|&number| number >= low);
        numbers.dedup();
        // Each interval spans three neighbours, all of which are tried.
        let spans: Vec<_> = numbers.chunks(1).chain(numbers.windows(3)).collect();
        let casts = [Bool, I8, U8, I32, U32, I64, U64].map(Op::cast);
        for op in [Add, Sub, Mul, Div, Rem, Neg, Shl, Shr, And, Or, Xor, Min, Max]
            .into_iter()
            .chain(casts)
        {
            for (xs, ys) in spans.iter().flat_map(|xs| spans.iter().map(move |ys| (xs, ys))) {
                let [a, b] = [xs, ys].map(|it| Interval::new(it[0], it[it.len() - 1]));
                let Some(bounds) = Interval::result(op, ty, [a, b, b]) else { continue };
                for (&x, &y) in xs.iter().flat_map(|x| ys.iter().map(move |y| (x, y))) {
                    let (bits, fault) =
                        oclemu_arith::evaluate(op, ty, [x, y, y].map(|it| it as u64 & ty.mask()));
                    let result = Interval::of_constant(bits, op.result(ty));
                    assert!(
                        fault.is_none() && bounds.union(result) == bounds,
                        "{op:?} {ty:?} {x} {y}"
                    );
                    known += 1;
                }
            }
        }
    }
    assert!(known > 10_000);
}
