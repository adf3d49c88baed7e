//! Turns typed functions into the intermediate representation, without optimising.

mod aggregate;
mod constant;
mod control;
pub(crate) mod finite;
mod place;
mod value;

use oclemu_ir::{
    AddressSpace, BlockId, Builder, Function, FunctionId, InstKind, Scalar, Scope, ScopeId,
    Terminator, Type, TypeId, Types, Value, Values, Variable, VariableId,
};
use oclemu_preprocess::Interner;
use oclemu_source::Span;
use rustc_hash::FxHashMap;

pub(crate) use self::constant::{Constant, evaluate};
use self::place::Lvalue;
use crate::check::Fragment;
use crate::typed::{Body, FunctionRef, Label, Stmt, Tables, VOID};

/// Numbers the functions of a module, in the order in which calls to them are met.
#[derive(Clone, Debug, Default)]
pub(crate) struct Numbering {
    order: Vec<FunctionRef>,
    ids: FxHashMap<FunctionRef, FunctionId>,
    /// The statements that have been lowered, and the values and blocks of finished functions.
    size: usize,
}

impl Numbering {
    pub fn id(&mut self, function: FunctionRef) -> FunctionId {
        *self.ids.entry(function).or_insert_with(|| {
            self.order.push(function);
            FunctionId::new(self.order.len() - 1)
        })
    }

    pub fn count(&self) -> usize {
        self.order.len()
    }

    pub fn function(&self, id: FunctionId) -> Option<FunctionRef> {
        self.order.get(id.index()).copied()
    }

    /// Lowers the functions from number `first` on, and all that they call.
    pub fn lower_from(&mut self, first: usize, tables: &Tables, names: &Interner) -> Vec<Function> {
        let mut functions = Vec::new();
        while let Some(&next) = self.order.get(first + functions.len()) {
            functions.push(lower_function(next, tables, names, self));
        }
        functions
    }
}

fn lower_function(
    function: FunctionRef,
    tables: &Tables,
    names: &Interner,
    numbering: &mut Numbering,
) -> Function {
    let declared = &tables[function];
    let body = declared.body.as_deref().expect("linking has found every function that is reached");
    let mut lower = |stmts: &[Stmt]| {
        let shell = Function {
            name: names[declared.name].to_owned(),
            span: declared.span,
            returns: declared.returns,
            variables: body.variables.clone(),
            scopes: body.scopes.clone(),
            ..Function::default()
        };
        let mut lowerer = Lowerer::new(shell, body, tables, numbering);
        lowerer.receive_parameters(declared.parameters.len());
        lowerer.statements(stmts);
        lowerer.leave();
        lowerer.finish()
    };
    Some(lower(&body.stmts)).filter(|whole| !whole.is_too_large).unwrap_or_else(|| lower(&[]))
}

/// Lowers a debugger's expression as a function of its own, and lists the variables whose
/// addresses are its first parameters. The function returns the address of a place, and stores any
/// other result through its last parameter.
pub(crate) fn lower_expression(
    fragment: &Fragment,
    tables: &Tables,
    numbering: &mut Numbering,
) -> (Function, Vec<VariableId>) {
    let &Fragment { ref body, outer, expr, place } = fragment;
    let mut lowerer = Lowerer::detached(body, outer, tables, numbering);
    let result = lowerer.builder.new_value(Scalar::U64);
    let ty = body[expr].ty;
    if place.is_some() {
        let place = lowerer.place(expr);
        let address = lowerer.first_address(&place);
        lowerer.builder.function.returns = crate::typed::scalar_type(Scalar::U64);
        lowerer.builder.terminate(Terminator::Return([address].into_iter().collect()));
    } else if ty == VOID {
        lowerer.effect(expr);
    } else {
        let place = Lvalue::new(result, AddressSpace::Generic, 1, ty, body[expr].span);
        lowerer.evaluate_into(&place.as_part_of_aggregate(), expr);
    }
    let variables = lowerer.borrowed.iter().map(|&(variable, _)| variable).collect();
    let addresses = lowerer.borrowed.iter().map(|&(_, address)| address);
    lowerer.builder.function.parameters = addresses.chain([result]).collect();
    (lowerer.finish(), variables)
}

struct Lowerer<'a> {
    builder: Builder,
    body: &'a Body,
    tables: &'a Tables,
    types: &'a Types,
    numbering: &'a mut Numbering,
    /// The blocks in the order in which they were filled, which is that of the source.
    order: Vec<BlockId>,
    labels: FxHashMap<Label, BlockId>,
    /// Where `return` puts its value, and the block of the closing brace.
    result: Option<Lvalue>,
    exit: Option<BlockId>,
    /// The place and old value that an update in progress has loaded.
    updated: Option<(Lvalue, Values)>,
    /// Set when only an expression is lowered: how many variables of the body are not its own.
    outer: Option<usize>,
    borrowed: Vec<(VariableId, Value)>,
}

impl<'a> Lowerer<'a> {
    fn new(
        shell: Function,
        body: &'a Body,
        tables: &'a Tables,
        numbering: &'a mut Numbering,
    ) -> Self {
        Self {
            builder: Builder::new(shell),
            body,
            tables,
            types: &tables.types,
            numbering,
            order: vec![BlockId(0)],
            labels: FxHashMap::default(),
            result: None,
            exit: None,
            updated: None,
            outer: None,
            borrowed: Vec::new(),
        }
    }

    fn detached(
        body: &'a Body,
        outer: usize,
        tables: &'a Tables,
        numbering: &'a mut Numbering,
    ) -> Self {
        let own = |variable: &Variable| Variable { scope: ScopeId(0), ..variable.clone() };
        let shell = Function {
            name: "<expression>".into(),
            variables: body.variables[outer..].iter().map(own).collect(),
            scopes: vec![Scope { parent: None, span: Span::NONE }],
            ..Function::default()
        };
        Self { outer: Some(outer), ..Self::new(shell, body, tables, numbering) }
    }

    fn receive_parameters(&mut self, count: usize) {
        let returns = self.builder.function.returns;
        self.builder.span = self.body.close;
        if self.is_record(returns) {
            self.result = Some(self.receive_record(returns));
        } else if returns != VOID {
            self.result = Some(self.temporary(returns));
        }
        for variable in (0..count).map(VariableId::new) {
            let Variable { ty, span, .. } = self.body.variables[variable.index()];
            self.builder.span = span;
            let place = self.variable(variable, span);
            if let Some((scalar, count)) = self.types.values(ty) {
                let values: Values = (0..count).map(|_| self.parameter(scalar)).collect();
                self.store(&place, &values);
            } else {
                let source = self.receive_record(ty);
                self.copy(&place, &source);
            }
        }
    }

    fn parameter(&mut self, ty: Scalar) -> Value {
        let value = self.builder.new_value(ty);
        self.builder.function.parameters.push(value);
        value
    }

    fn receive_record(&mut self, ty: TypeId) -> Lvalue {
        let pointer = self.parameter(Scalar::U64);
        Lvalue::new(pointer, AddressSpace::Generic, self.types.align(ty), ty, self.builder.span)
    }

    /// Every way out passes the closing brace.
    fn leave(&mut self) {
        self.builder.span = self.body.close;
        if let Some(exit) = self.exit {
            self.continue_in(exit);
        }
        self.builder.emit(InstKind::Statement(ScopeId(1)), &[], &[]);
        let result = self.result.take().filter(|place| !self.is_record(place.ty));
        let values = result.map(|place| self.load(&place)).unwrap_or_default();
        self.builder.terminate(Terminator::Return(values));
    }

    fn size(&self) -> usize {
        let function = &self.builder.function;
        self.numbering.size + function.values.len() + function.blocks.len()
    }

    /// From here on nothing is lowered, since one token can make thousands of instructions.
    fn is_too_large(&self) -> bool {
        self.size() > Function::MAX_SIZE
    }

    fn is_record(&self, ty: TypeId) -> bool {
        matches!(self.types[ty], Type::Record(_))
    }

    /// The scalar type and count of the values of a type that has some.
    fn shape(&self, ty: TypeId) -> (Scalar, u8) {
        self.types.values(ty).expect("checking allows only scalars, vectors and pointers here")
    }
}
