//! Chooses among overloads as clang does, and explains a call that fits none.

use std::iter::zip;

use oclemu_ir::{Scalar, Type, Types};
use smallvec::SmallVec;

use crate::form::{Form, NAMED_WIDTH, SCALAR};
use crate::name::Spelling;
use crate::shape::{Instance, Rank, Shape, permission_name};
use crate::{Argument, Builtin, Call, Mismatch, Version};

/// An overload to which every argument converts.
struct Candidate {
    form: &'static Form,
    instance: Instance,
    ranks: SmallVec<[Rank; 8]>,
}

impl Builtin {
    pub fn resolve(
        self,
        types: &mut Types,
        arguments: &[Argument],
        version: Version,
    ) -> Result<Call, Mismatch> {
        let spelling = self.spelling();
        let mut viable = Vec::new();
        for form in self.forms_of(version).filter(|form| takes(form, types, arguments)) {
            let Some(mut instance) = infer_widths(form, spelling, types, arguments) else {
                continue;
            };
            for &ty in form.types.iter().filter(|&&ty| self.c_type.is_none_or(|only| only == ty)) {
                instance.ty = ty;
                let ranks = zip(form.parameters, arguments)
                    .map(|(shape, &argument)| shape.rank(&instance, types, argument));
                let Some(ranks) = ranks.collect() else { continue };
                let candidate = Candidate { form, instance, ranks };
                if candidate.ranks.iter().all(|&rank| rank == Rank::Exact) {
                    return Ok(candidate.call(self, types, arguments));
                }
                viable.push(candidate);
            }
        }
        let unbeaten: Vec<_> =
            viable.iter().filter(|one| !viable.iter().any(|other| other.beats(one))).collect();
        match unbeaten[..] {
            [best] => Ok(best.call(self, types, arguments)),
            [first, ..] if !first.is_doubtful() => Err(self.ambiguity(types, arguments, &unbeaten)),
            _ => Err(self.no_match(types, arguments, version)),
        }
    }

    fn forms_of(self, version: Version) -> impl Iterator<Item = &'static Form> {
        let version = version.max(self.since());
        self.forms.iter().copied().filter(move |form| form.since <= version)
    }

    fn ambiguity(self, types: &Types, arguments: &[Argument], tied: &[&Candidate]) -> Mismatch {
        let describe = |one: &&Candidate| self.candidate(one.form, &one.instance, false);
        let mut notes: Vec<_> = tied.iter().take(4).map(describe).collect();
        notes.push("cast the arguments to choose one".into());
        Mismatch {
            message: format!("call to `{}` is ambiguous", self.as_called(types, arguments)),
            notes,
        }
    }

    fn no_match(self, types: &Types, arguments: &[Argument], version: Version) -> Mismatch {
        let spelling = self.spelling();
        let notes = self.forms_of(version).map(|form| {
            let widths = [spelling.width.unwrap_or(1)];
            let widths = if form.widths == NAMED_WIDTH { &widths } else { form.widths };
            let instance =
                Instance { ty: form.types[0], width: widths[0], mask_width: 2, spelling };
            if form.types.len() == 1 && widths.len() == 1 {
                return self.candidate(form, &instance, false);
            }
            let candidate = self.candidate(form, &instance, true);
            format!("{candidate}, where gentype is {}", describe_gentype(form.types, widths))
        });
        let message =
            format!("no matching function for call to `{}`", self.as_called(types, arguments));
        Mismatch { message, notes: notes.collect() }
    }

    fn as_called(self, types: &Types, arguments: &[Argument]) -> String {
        let name = |argument: &Argument| match types[argument.ty] {
            Type::Image(kind, access) => format!("{} {}", permission_name(access), kind.name()),
            _ => types.name(argument.ty),
        };
        format!("{self}({})", arguments.iter().map(name).collect::<Vec<_>>().join(", "))
    }

    fn candidate(self, form: &Form, instance: &Instance, is_generic: bool) -> String {
        let required = form.parameters.len() - form.optional;
        let describe = |(index, shape): (usize, &Shape)| {
            let text = shape.describe(instance, is_generic);
            if index < required { text } else { format!("[{text}]") }
        };
        let mut parameters: Vec<_> = form.parameters.iter().enumerate().map(describe).collect();
        parameters.extend(form.is_variadic.then(|| "...".into()));
        let returns = form.returns.describe(instance, is_generic);
        format!("candidate: {returns} {self}({})", parameters.join(", "))
    }
}

impl Candidate {
    fn is_doubtful(&self) -> bool {
        self.ranks.contains(&Rank::Incompatible)
    }

    fn beats(&self, other: &Self) -> bool {
        if self.is_doubtful() != other.is_doubtful() {
            return other.is_doubtful();
        }
        self.ranks != other.ranks && zip(&self.ranks, &other.ranks).all(|(ours, its)| ours <= its)
    }

    fn call(&self, builtin: Builtin, types: &mut Types, arguments: &[Argument]) -> Call {
        let Self { form, instance, .. } = *self;
        let parameter = |(index, argument): (usize, &Argument)| match form.parameters.get(index) {
            Some(shape) => shape.intern(&instance, types, types[argument.ty]),
            None => argument.ty,
        };
        let parameters: SmallVec<[_; 4]> = arguments.iter().enumerate().map(parameter).collect();
        // The argument itself may be a `0` that stands for a null pointer.
        let first = parameters.first().map_or(Type::Void, |&ty| types[ty]);
        let returns = form.returns.intern(&instance, types, first);
        Call { builtin, parameters, returns, site: None, form, instance }
    }
}

/// Whether the number of arguments fits, packets suit their pipe, and the variadic ones are values.
fn takes(form: &Form, types: &Types, arguments: &[Argument]) -> bool {
    let mut extra = arguments.iter().skip(form.parameters.len());
    let is_packet = |argument: &Argument| match (types.pipe(arguments[0].ty), types[argument.ty]) {
        (Some(pipe), Type::Pointer { to, .. }) => to == pipe.packet,
        _ => false,
    };
    arguments.len() + form.optional >= form.parameters.len()
        && zip(form.parameters, arguments)
            .all(|(shape, it)| !matches!(shape, Shape::Packet) || is_packet(it))
        && extra.all(|argument| form.is_variadic && types.values(argument.ty).is_some())
}

/// No vector converts to another, so the arguments leave at most one width worth trying.
fn infer_widths(
    form: &Form,
    spelling: Spelling,
    types: &Types,
    arguments: &[Argument],
) -> Option<Instance> {
    let pairs = || zip(form.parameters, arguments);
    let allowed = |width: &u8| form.widths.contains(width);
    let width = if form.widths == NAMED_WIDTH {
        spelling.width.unwrap_or(1)
    } else {
        let given = pairs().find_map(|(shape, argument)| shape.width_from(types, argument.ty));
        Some(given.unwrap_or(1)).filter(allowed)?
    };
    let mask_width = match pairs().find(|(shape, _)| matches!(shape, Shape::Mask)) {
        Some((_, mask)) => Shape::Gen.width_from(types, mask.ty).filter(allowed)?,
        None => width,
    };
    Some(Instance { ty: form.types[0], width, mask_width, spelling })
}

fn describe_gentype(types: &[Scalar], widths: &[u8]) -> String {
    let mut types = types.to_vec();
    types.sort_unstable();
    let types = alternatives(types.iter().map(|ty| ty.name().into()).collect());
    if widths == SCALAR {
        return types;
    }
    format!("{types}, with {} elements", alternatives(widths.iter().map(u8::to_string).collect()))
}

fn alternatives(mut words: Vec<String>) -> String {
    let last = words.pop().unwrap_or_default();
    if words.is_empty() { last } else { format!("{} or {last}", words.join(", ")) }
}
