//! Finds the values worth tracing: assignments, conditions, arguments and returned values.
//!
//! The IR of the flat text gives their places and types, and the tokens give their extents.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use oclemu_ir::{AddressSpace, Function, InstKind, Module, Scalar, Type, TypeId};

use super::flat::{Flat, tokens_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Private,
    /// A store that other work-items may see.
    Shared,
    Condition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// The tokens are an expression whose value is traced, plus this step for `x++` and `x--`.
    Expression(i8),
    /// The tokens are an initialised declarator, and the variable is traced after it.
    Declarator,
}

#[derive(Clone, Debug)]
pub(super) struct Probe {
    pub tokens: Range<usize>,
    pub form: Form,
    pub role: Role,
    pub label: String,
    pub scalar: Scalar,
    pub width: u8,
}

struct Finder<'a> {
    flat: &'a Flat,
    module: &'a Module,
    probes: Vec<Probe>,
    /// The names in declarators, whose initialisers are no assignments.
    declared: Vec<usize>,
}

/// `module` is built from `flat`. An outer probe comes before those inside it.
pub(super) fn find(flat: &Flat, module: &Module) -> Vec<Probe> {
    let mut finder = Finder { flat, module, probes: Vec::new(), declared: Vec::new() };
    let bodies: BTreeMap<_, _> = flat.functions().into_iter().collect();
    for function in &module.functions {
        let name = tokens_of(function.span, &module.sources).map(|name| name.start);
        let Some(Some(body)) = name.and_then(|name| bodies.get(&name)) else { continue };
        finder.declarators(function);
        body.clone().for_each(|token| finder.keyword_or_call(function, token));
        finder.atomics(function);
        finder.stores(function);
    }
    // Of an argument that is also an assignment, the argument's probe stays outermost.
    finder.probes.sort_by_key(|it| (it.tokens.start, std::cmp::Reverse(it.tokens.end)));
    finder.probes
}

impl Finder<'_> {
    fn add(
        &mut self,
        tokens: Range<usize>,
        form: Form,
        role: Role,
        label: String,
        (scalar, width): (Scalar, u8),
    ) {
        if !tokens.is_empty() {
            self.probes.push(Probe { tokens, form, role, label, scalar, width });
        }
    }

    fn number_type(&self, ty: TypeId) -> Option<(Scalar, u8)> {
        let types = &self.module.types;
        types
            .values(ty)
            .filter(|_| matches!(types[ty], Type::Scalar(_) | Type::Vector(..) | Type::Enum(_)))
    }

    fn declarators(&mut self, function: &Function) {
        self.declared.clear();
        for variable in function.variables.iter().filter(|it| !it.name.is_empty()) {
            let Some(name) = tokens_of(variable.span, &self.module.sources) else { continue };
            self.declared.push(name.start);
            let is_initialised = self.flat.token(name.end) == "=" && variable.global.is_none();
            if let Some(ty) = self.number_type(variable.ty).filter(|_| is_initialised) {
                let tokens = name.start..self.flat.expression_end(name.end + 1);
                self.add(tokens, Form::Declarator, Role::Private, variable.name.clone(), ty);
            }
        }
    }

    fn keyword_or_call(&mut self, function: &Function, at: usize) {
        let flat = self.flat;
        let up_to_semicolon =
            |start| start..flat.first_outside_brackets(start, |token| token == ";");
        let condition = match (flat.token(at), flat.token(at + 1)) {
            ("if" | "while", "(") => at + 2..flat.closing(at + 1),
            ("for", "(") => up_to_semicolon(up_to_semicolon(at + 2).end + 1),
            ("return", _) => {
                let Some(ty) = self.number_type(function.returns) else { return };
                let label = format!("the result of {}", function.name);
                return self.add(
                    up_to_semicolon(at + 1),
                    Form::Expression(0),
                    Role::Private,
                    label,
                    ty,
                );
            }
            (_, "(") => return self.arguments(at),
            _ => return,
        };
        let label = format!("the condition of the {}", flat.token(at));
        self.add(condition, Form::Expression(0), Role::Condition, label, (Scalar::Bool, 1));
    }

    fn arguments(&mut self, name: usize) {
        let mut callees =
            self.module.functions.iter().filter(|it| it.name == self.flat.token(name));
        // Which overload is meant does not show in the tokens.
        let (Some(callee), None) = (callees.next(), callees.next()) else { return };
        let mut start = name + 2;
        for parameter in callee.variables.iter().filter(|it| it.is_parameter) {
            let end = self.flat.expression_end(start);
            if let Some(ty) = self.number_type(parameter.ty) {
                let label = format!("argument {} of {}", parameter.name, callee.name);
                self.add(start..end, Form::Expression(0), Role::Private, label, ty);
            }
            start = end + 1;
        }
    }

    /// What an atomic stores depends on the order, but its place and its operand do not.
    fn atomics(&mut self, function: &Function) {
        let (flat, mut seen) = (self.flat, BTreeSet::new());
        for inst in function.insts() {
            let InstKind::Atomic { ty, .. } = inst.kind else { continue };
            let Some(call) = tokens_of(inst.span, &self.module.sources) else { continue };
            let name = flat.token(call.start);
            if !name.starts_with("atom")
                || flat.token(call.start + 1) != "("
                || !seen.insert(call.start)
            {
                continue;
            }
            let end = flat.expression_end(call.start + 2);
            if flat.token(end - 1) == "]" {
                let (index, label) =
                    (flat.opening(end - 1) + 1..end - 1, format!("the index for {name}"));
                self.add(index, Form::Expression(0), Role::Shared, label, (Scalar::I64, 1));
            }
            if flat.token(end) == "," && !name.contains("load") && !name.contains("flag") {
                let (operand, label) =
                    (end + 1..flat.expression_end(end + 1), format!("the operand of {name}"));
                self.add(operand, Form::Expression(0), Role::Shared, label, (ty, 1));
            }
        }
    }

    fn stores(&mut self, function: &Function) {
        // An assignment to a swizzle is several stores.
        let mut lvalues = BTreeMap::new();
        for inst in function.insts() {
            if let InstKind::Store(access) = inst.kind
                && let Some(tokens) = tokens_of(inst.span, &self.module.sources)
                && !self.declared.contains(&tokens.start)
            {
                let entry = lvalues.entry((tokens.start, tokens.end)).or_insert((access, 0));
                entry.1 += inst.operands.len() - 1;
            }
        }
        for ((start, end), (access, width)) in lvalues {
            let role =
                if access.space == AddressSpace::Private { Role::Private } else { Role::Shared };
            if let Ok(width @ (1..=4 | 8 | 16)) = u8::try_from(width) {
                self.assignment(start..end, role, (access.ty, width));
            }
        }
    }

    fn assignment(&mut self, lvalue: Range<usize>, role: Role, ty: (Scalar, u8)) {
        let flat = self.flat;
        let Range { mut start, mut end } = lvalue.clone();
        while start > 0 && (flat.token(start - 1), flat.token(end)) == ("(", ")") {
            (start, end) = (start - 1, end + 1);
        }
        let counts = !ty.0.is_float() && ty.1 == 1;
        let (tokens, step) = match (flat.token(start.wrapping_sub(1)), flat.token(end)) {
            (_, "=" | "+=" | "-=" | "*=" | "/=" | "%=" | "<<=" | ">>=" | "&=" | "|=" | "^=") => {
                (start..flat.expression_end(end + 1), 0)
            }
            (_, "++") if counts => (start..end + 1, 1),
            (_, "--") if counts => (start..end + 1, -1),
            ("++" | "--", _) => (start - 1..end, 0),
            _ => return,
        };
        // Compilers differ in which side they evaluate first, so probes may be on one side only.
        let inner = |probe: &Probe| (end..tokens.end).contains(&probe.tokens.start);
        let calls = (end..tokens.end)
            .any(|at| self.module.functions.iter().any(|it| it.name == flat.token(at)));
        let changes = (end + 1..tokens.end).any(|at| matches!(flat.token(at), "=" | "++" | "--"));
        if flat.token(lvalue.end - 1) == "]" && !calls && !changes && !self.probes.iter().any(inner)
        {
            let open = flat.opening(lvalue.end - 1);
            let label = format!("the index into {}", flat.spell(lvalue.start..open));
            self.add(
                open + 1..lvalue.end - 1,
                Form::Expression(0),
                Role::Private,
                label,
                (Scalar::I64, 1),
            );
        }
        self.add(tokens, Form::Expression(step), role, flat.spell(lvalue), ty);
    }
}
