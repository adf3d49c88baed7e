//! Gives types to the syntax tree and applies the rules of OpenCL C, as clang reads them.
//!
//! After an error, checking goes on at the next statement or declarator.

mod attributes;
mod blocks;
mod calls;
mod conversions;
mod declarations;
mod declarators;
mod enqueue;
mod expressions;
mod filling;
mod fragments;
mod functions;
mod hazards;
mod initializers;
mod kernels;
mod levels;
mod library;
mod literals;
mod members;
mod nodes;
mod operators;
mod records;
mod review;
mod scopes;
mod special_forms;
mod specifiers;
mod statements;
mod statics;
mod sub_groups;
mod vectors;

use std::sync::{Arc, LazyLock};

use oclemu_builtins::Version;
use oclemu_ir::{AddressSpace, Qualifiers, Scalar, Type, TypeId, Types};
use oclemu_preprocess::BuildOptions;
use oclemu_source::{Diagnostic, Interner, SourceMap, Span};
use oclemu_syntax::UNSUPPORTED;
use oclemu_syntax::ast::{Ast, Item};

pub(crate) use self::attributes::attribute_names;
pub(crate) use self::fragments::{Fragment, Surroundings};
pub(crate) use self::hazards::review as review_hazards;
pub(crate) use self::levels::{Levels, is_warning_name};
pub(crate) use self::library::is_library_type;
use self::review::{Review, STORAGE_CLASSES};
use self::scopes::Scopes;
pub(crate) use self::special_forms::SPECIAL_FORMS;
use self::statements::Flow;
use crate::predefined;
use crate::typed::{Body, Declared, Qualified, Tables, deeper};

const MOST_ERRORS: usize = 20;
/// How deep expressions, statements and type names may lie in one another. Each level takes stack,
/// and a chain such as `a + b + c` or `else if` needs no brackets to grow.
const DEEPEST_NESTING: usize = 100_000;

/// For a debugger's expression, which gets no warnings.
static NO_SOURCES: LazyLock<SourceMap> = LazyLock::new(SourceMap::default);

/// Proof that an error has been recorded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reported;

type Checked<T> = Result<T, Reported>;

/// What the options and pragmas of a unit decide.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    pub version: Version,
    has_half: bool,
    has_storage_classes: bool,
    finite_math: bool,
    single_precision_constant: bool,
    uniform_groups: bool,
    /// `-g`
    is_for_debugging: bool,
}

impl Dialect {
    pub fn new(options: &BuildOptions, ast: &Ast, names: &Interner) -> Self {
        let version = predefined::version(options);
        let mut enabled =
            ast.pragmas.extensions.iter().filter(|it| it.1).map(|it| &names[it.0.symbol]);
        Self {
            version,
            has_half: enabled.clone().any(|name| matches!(name, "cl_khr_fp16" | "all")),
            has_storage_classes: enabled.any(|name| name == STORAGE_CLASSES),
            finite_math: options.finite_math_only,
            single_precision_constant: options.single_precision_constant,
            uniform_groups: version < 200 || options.uniform_work_group_size,
            is_for_debugging: options.ignored.iter().any(|option| option == "-g"),
        }
    }

    /// Whether there are generic pointers and variables that last as long as the program.
    fn is_modern(self) -> bool {
        self.version >= 200
    }
}

pub(crate) struct Checker<'a> {
    ast: &'a Ast,
    names: &'a Interner,
    sources: &'a SourceMap,
    tables: &'a mut Tables,
    dialect: Dialect,
    unit: usize,
    diagnostics: Vec<Diagnostic>,
    errors: usize,
    depth: usize,
    scopes: Scopes,
    /// The function being checked; outside one, room for the expressions of a declaration.
    body: Body,
    flow: Flow,
    review: Review,
    /// Inside `sizeof` and the like, where nothing counts as used.
    is_unevaluated: bool,
    /// Inside the initialiser of an object that lasts as long as the program.
    is_static: bool,
    /// Checking what a debugger's user typed.
    is_fragment: bool,
    uses_intel_sub_groups: bool,
}

impl<'a> Checker<'a> {
    pub fn new(
        ast: &'a Ast,
        names: &'a Interner,
        tables: &'a mut Tables,
        dialect: Dialect,
        unit: usize,
    ) -> Self {
        Self {
            ast,
            names,
            sources: &NO_SOURCES,
            tables,
            dialect,
            unit,
            diagnostics: Vec::new(),
            errors: 0,
            depth: 0,
            scopes: Scopes::default(),
            body: Body::default(),
            flow: Flow::default(),
            review: Review::default(),
            is_unevaluated: false,
            is_static: false,
            is_fragment: false,
            uses_intel_sub_groups: false,
        }
    }

    /// Adds the unit to the tables, and gives the names of its outermost scope.
    pub fn check_unit(mut self, sources: &'a SourceMap) -> (Vec<Declared>, Vec<Diagnostic>) {
        self.sources = sources;
        self.ast.warnings.iter().for_each(|warning| self.add_warning(warning.clone()));
        self.review_extensions();
        for item in &self.ast.items {
            match item {
                Item::Declaration(declaration) => self.declaration(declaration),
                Item::Function(definition) => drop(self.function_definition(definition)),
                Item::StaticAssert(assertion) => drop(self.static_assert(assertion)),
            }
            self.body = Body::default();
        }
        self.review_sub_group_sizes();
        (self.scopes.visible().collect(), self.diagnostics)
    }

    fn has_given_up(&self) -> bool {
        self.errors > MOST_ERRORS
    }

    fn report(&mut self, diagnostic: Diagnostic) -> Reported {
        self.errors += 1;
        if self.errors <= MOST_ERRORS {
            self.diagnostics.push(diagnostic);
        } else if self.errors == MOST_ERRORS + 1 {
            let message = format!("more than {MOST_ERRORS} errors; the rest are not shown");
            self.diagnostics.push(Diagnostic::error(Span::NONE, message));
        }
        Reported
    }

    fn error(&mut self, span: Span, message: impl Into<String>) -> Reported {
        self.report(Diagnostic::error(span, message))
    }

    fn fail<T>(&mut self, span: Span, message: impl Into<String>) -> Checked<T> {
        Err(self.error(span, message))
    }

    fn fail_with_help<T>(
        &mut self,
        span: Span,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Checked<T> {
        Err(self.report(Diagnostic::error(span, message).with_help(help)))
    }

    /// An error that points back at an earlier declaration.
    fn clash<T>(&mut self, span: Span, message: String, previous: Span) -> Checked<T> {
        let error =
            Diagnostic::error(span, message).with_related(previous, "the earlier one is here");
        Err(self.report(error))
    }

    /// An error about what is valid, but is a feature that we lack.
    fn unsupported<T>(&mut self, span: Span, message: impl Into<String>) -> Checked<T> {
        Err(self.report(Diagnostic::error(span, message).with_code(UNSUPPORTED)))
    }

    /// Checks one level of a recursion, within the limit and with enough stack.
    fn nested<T>(&mut self, span: Span, check: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        if self.has_given_up() {
            return Err(Reported);
        }
        if self.depth == DEEPEST_NESTING {
            let message =
                format!("this is nested or chained past the limit of {DEEPEST_NESTING} levels");
            return self.fail(span, message);
        }
        self.depth += 1;
        let outcome = deeper(|| check(self));
        self.depth -= 1;
        outcome
    }

    fn unevaluated<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        self.unevaluated_if(true, check)
    }

    fn unevaluated_if<T>(&mut self, is_skipped: bool, check: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.is_unevaluated;
        self.is_unevaluated |= is_skipped;
        let result = check(self);
        self.is_unevaluated = before;
        result
    }
}

/// Types.
impl Checker<'_> {
    fn types(&self) -> &Types {
        &self.tables.types
    }

    fn types_mut(&mut self) -> &mut Types {
        Arc::make_mut(&mut self.tables.types)
    }

    fn intern(&mut self, ty: Type) -> TypeId {
        self.types_mut().intern(ty)
    }

    fn kind(&self, ty: TypeId) -> Type {
        self.types()[ty]
    }

    /// The name of a type, in quotes.
    fn quote(&self, ty: TypeId) -> String {
        format!("`{}`", self.types().name(ty))
    }

    /// The scalar of an arithmetic type.
    fn arithmetic(&self, ty: TypeId) -> Option<Scalar> {
        match self.kind(ty) {
            Type::Scalar(scalar) => Some(scalar),
            Type::Enum(id) => Some(self.types().enums[id.index()].scalar),
            _ => None,
        }
    }

    fn integer(&self, ty: TypeId) -> Option<Scalar> {
        self.arithmetic(ty).filter(|scalar| !scalar.is_float())
    }

    /// A scalar type if `count` is one, else a vector type.
    fn shaped(&mut self, scalar: Scalar, count: u8) -> TypeId {
        match count {
            1 => crate::typed::scalar_type(scalar),
            _ => self.intern(Type::Vector(scalar, count)),
        }
    }

    fn pointer_to(&mut self, to: TypeId, space: AddressSpace, qualifiers: Qualifiers) -> TypeId {
        self.intern(Type::Pointer { to, space, qualifiers })
    }

    /// A pointer as a declarator makes it, which has a default address space.
    fn declared_pointer_to(&mut self, to: Qualified) -> TypeId {
        let default =
            if self.dialect.is_modern() { AddressSpace::Generic } else { AddressSpace::Private };
        let lowered_align = to.align.filter(|&align| u64::from(align) < self.types().align(to.ty));
        self.pointer_to(
            to.ty,
            to.space.unwrap_or(default),
            Qualifiers { lowered_align, ..to.qualifiers },
        )
    }

    fn is_complete(&self, ty: TypeId) -> bool {
        match self.kind(ty) {
            Type::Void | Type::Array { length: None, .. } => false,
            Type::Record(id) => self.types().records[id.index()].is_complete,
            Type::Enum(id) => !self.types().enums[id.index()].constants.is_empty(),
            _ => true,
        }
    }

    fn require_complete(&mut self, ty: TypeId, span: Span, what: &str) -> Checked<()> {
        if self.is_complete(ty) {
            return Ok(());
        }
        self.fail(span, format!("{what} has incomplete type {}", self.quote(ty)))
    }

    /// The type itself, or the innermost element of an array.
    fn innermost(&self, mut ty: TypeId) -> TypeId {
        while let Type::Array { element, .. } = self.kind(ty) {
            ty = element;
        }
        ty
    }

    fn align_of(&self, ty: Qualified) -> u64 {
        ty.align.map_or_else(|| self.types().align(ty.ty), u64::from)
    }

    /// Whether two types are the same, but for array lengths that one leaves open.
    fn are_compatible(&self, a: TypeId, b: TypeId) -> bool {
        match (self.kind(a), self.kind(b)) {
            (Type::Array { element: a, length: m }, Type::Array { element: b, length: n }) => {
                (m.is_none() || n.is_none() || m == n) && self.are_compatible(a, b)
            }
            (Type::Enum(_), Type::Scalar(_)) | (Type::Scalar(_), Type::Enum(_)) => {
                self.arithmetic(a) == self.arithmetic(b)
            }
            _ => a == b,
        }
    }
}
