//! The freedoms that the specification gives a device, as rewrites of a kernel.
//!
//! A rewritten kernel computes what some permitted device might. Running several shows how far
//! each result can move.

mod arithmetic;
mod image;
mod order;
mod rewriter;

use std::fmt;
use std::sync::Arc;

use oclemu_frontend::BuildOptions;
use oclemu_image::Layout;
use oclemu_interp::NdRange;
use oclemu_ir::{Collective, ImageOp, Inst, InstKind, Module, Op, Scalar, ValidModule};

use rewriter::Rewriter;

/// Why a device may give other bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Contraction,
    Division,
    Builtin(&'static str),
    Denormals,
    FastMath,
    AtomicOrder,
    CollectiveOrder,
    ImageFiltering,
    ImageConversion,
    ZeroSign,
    Addresses,
    Tolerance,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Contraction => "contraction",
            Self::Division => "the accuracy of division",
            Self::Builtin(name) => return write!(f, "the accuracy of {name}"),
            Self::Denormals => "flushed denormals",
            Self::FastMath => "fast-math options",
            Self::AtomicOrder => "the order of atomics",
            Self::CollectiveOrder => "the order within a reduction or scan",
            Self::ImageFiltering => "image filtering",
            Self::ImageConversion => "the rounding of pixels",
            Self::ZeroSign => "the sign of zero",
            Self::Addresses => "the addresses of buffers",
            Self::Tolerance => "the given tolerance",
        })
    }
}

/// What decides the freedoms, beside the kernel's code.
#[derive(Clone, Debug)]
pub(crate) struct Circumstances {
    pub range: NdRange,
    pub images: Vec<Layout>,
    pub flushes_denormals: bool,
    pub exact_division: bool,
    pub fast_math: bool,
    pub finite_only: bool,
    pub unsigned_zeros: bool,
    /// Whether a product may be fused into a sum that is in another expression. C forbids it, but
    /// GPU compilers do it unless a pragma stops them.
    pub fuses_freely: bool,
    /// False when there is a race, which another order would excuse.
    pub reorders: bool,
}

impl Circumstances {
    pub fn new(range: NdRange, images: Vec<Layout>, options: &[&BuildOptions]) -> Self {
        let any = |flag: fn(&BuildOptions) -> bool| options.iter().any(|options| flag(options));
        Self {
            range,
            images,
            flushes_denormals: any(|it| it.denorms_are_zero || it.unsafe_math_optimizations),
            exact_division: !any(|it| !it.correctly_rounded_divide_sqrt),
            fast_math: any(|it| it.unsafe_math_optimizations),
            finite_only: any(|it| it.finite_math_only),
            unsigned_zeros: any(|it| it.no_signed_zeros),
            fuses_freely: true,
            reorders: true,
        }
    }

    /// The freedoms that can change something in `module`.
    pub fn causes(&self, module: &Module) -> Vec<Cause> {
        let mut causes: Vec<_> = instructions(module).flat_map(|it| self.causes_at(it)).collect();
        causes.sort();
        causes.dedup();
        causes
    }

    fn causes_at(&self, inst: &Inst) -> impl Iterator<Item = Cause> {
        let own = match inst.kind {
            InstKind::Op(Op::MulAdd, ty) if ty.is_float() => Some(Cause::Contraction),
            InstKind::Op(Op::Add | Op::Sub | Op::Mul, ty) if ty.is_float() && self.fuses_freely => {
                Some(Cause::Contraction)
            }
            InstKind::Op(Op::Div, Scalar::F32) if !self.exact_division => Some(Cause::Division),
            InstKind::Op(Op::Div, Scalar::F16) => Some(Cause::Division),
            InstKind::Inexact { builtin: "sqrt", .. } if self.exact_division => None,
            InstKind::Inexact { builtin, .. } => Some(Cause::Builtin(builtin)),
            InstKind::Atomic { .. } if self.reorders => Some(Cause::AtomicOrder),
            InstKind::Collective { kind, ty, .. } if ty.is_float() && accumulates(kind) => {
                Some(Cause::CollectiveOrder)
            }
            InstKind::Image(ImageOp::Sample { coordinate: Scalar::F32, .. }) => {
                Some(Cause::ImageFiltering)
            }
            InstKind::Image(
                ImageOp::Sample { channel: Scalar::F32, .. }
                | ImageOp::Read { channel: Scalar::F32 }
                | ImageOp::Write { channel: Scalar::F32 },
            ) => Some(Cause::ImageConversion),
            _ => None,
        };
        let computes = |op| !matches!(op, Op::Select | Op::Neg | Op::Abs | Op::Copysign);
        let (flushed, relaxed) = match inst.kind {
            InstKind::Op(op, ty) => {
                (ty == Scalar::F32 && computes(op), ty.is_float() && computes(op))
            }
            InstKind::Inexact { .. } => (false, true),
            _ => (false, false),
        };
        let fast_math = (relaxed && self.fast_math).then_some(Cause::FastMath);
        let denormals = (flushed && self.flushes_denormals).then_some(Cause::Denormals);
        own.into_iter().chain(fast_math).chain(denormals)
    }

    /// Whether a device may give a zero of either sign.
    pub fn zero_sign_is_free(&self, module: &Module) -> bool {
        let chooses =
            |inst: &Inst| matches!(inst.kind, InstKind::Op(Op::Min | Op::Max, ty) if ty.is_float());
        self.unsigned_zeros || instructions(module).any(chooses)
    }

    /// A copy of `module` that takes these freedoms. The first [`EXTREME_RUNS`] values of `run`
    /// each push every place the same way, and later ones choose for each place by that seed.
    pub fn rewrite(&self, module: &Module, causes: &[Cause], run: u64) -> Arc<ValidModule> {
        let order =
            causes.contains(&Cause::AtomicOrder).then(|| order::Order::new(self, module, run));
        self.rewrite_in_order(module, causes, run, order.as_ref())
    }

    fn rewrite_in_order(
        &self,
        module: &Module,
        causes: &[Cause],
        run: u64,
        order: Option<&order::Order>,
    ) -> Arc<ValidModule> {
        let mut module = module.clone();
        let mut rng = fastrand::Rng::with_seed(run);
        for function in &mut module.functions {
            *function = Rewriter::new(std::mem::take(function), self, run, &mut rng).replace_each(
                |rewriter, inst| match (order, inst.kind) {
                    (Some(order), InstKind::Query(..)) => order.permute(rewriter, inst),
                    _ => {
                        let taken = self.causes_at(inst).filter(|cause| causes.contains(cause));
                        rewriter.take_freedoms(inst, &taken.collect::<Vec<_>>())
                    }
                },
            );
        }
        // An order is made for one range, and a child's is not known yet.
        for block in module.blocks_mut() {
            *block = self.rewrite_in_order(block, causes, run, None);
        }
        module.expect_valid()
    }
}

pub(crate) const EXTREME_RUNS: u64 = 4;

fn accumulates(kind: Collective) -> bool {
    use Collective::{ExclusiveScan, InclusiveScan, Reduce};
    matches!(kind, Reduce(op) | InclusiveScan(op) | ExclusiveScan(op) if matches!(op, Op::Add | Op::Mul))
}

/// Those of a kernel, and of the blocks that it enqueues.
pub(crate) fn instructions(module: &Module) -> impl Iterator<Item = &Inst> {
    let functions = module.functions.iter().chain(module.blocks().flat_map(|it| &it.functions));
    functions.flat_map(|it| &it.blocks).flat_map(|block| &block.insts)
}
