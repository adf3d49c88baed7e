//! Appends instructions to a function.

use oclemu_arith::{Op, Scalar};
use oclemu_source::Span;

use crate::{
    Access, AddressSpace, Block, BlockId, Function, Inst, InstKind, ScopeId, Terminator, TypeId,
    Types, Value, Values, Variable, VariableId,
};

pub struct Builder {
    pub function: Function,
    /// Where instructions go.
    pub block: BlockId,
    /// The span that they get.
    pub span: Span,
}

impl Builder {
    /// Starts the entry block of `function`, which has none yet.
    pub fn new(function: Function) -> Self {
        let mut builder = Self { span: function.span, function, block: BlockId(0) };
        builder.new_block();
        builder
    }

    /// A block that returns nothing until it is terminated.
    pub fn new_block(&mut self) -> BlockId {
        let terminator = Terminator::Return(Values::new());
        self.function.blocks.push(Block { insts: Vec::new(), terminator, span: self.span });
        BlockId::new(self.function.blocks.len() - 1)
    }

    pub fn terminate(&mut self, terminator: Terminator) {
        let block = &mut self.function.blocks[self.block.index()];
        block.terminator = terminator;
        block.span = self.span;
    }

    pub fn new_value(&mut self, ty: Scalar) -> Value {
        self.function.values.push(ty);
        Value::new(self.function.values.len() - 1)
    }

    pub fn type_of(&self, value: Value) -> Scalar {
        self.function.values[value.index()]
    }

    pub fn push(&mut self, inst: Inst) {
        self.function.blocks[self.block.index()].insts.push(inst);
    }

    /// Appends an instruction with a result of each of these types.
    pub fn emit(&mut self, kind: InstKind, operands: &[Value], results: &[Scalar]) -> Values {
        let results: Values = results.iter().map(|&ty| self.new_value(ty)).collect();
        self.push(Inst {
            kind,
            operands: operands.into(),
            results: results.clone(),
            span: self.span,
        });
        results
    }

    pub fn constant(&mut self, ty: Scalar, bits: u64) -> Value {
        self.emit(InstKind::Const(bits & ty.mask()), &[], &[ty])[0]
    }

    pub fn op(&mut self, op: Op, ty: Scalar, operands: &[Value]) -> Value {
        self.emit(InstKind::Op(op, ty), operands, &[op.result(ty)])[0]
    }

    /// Converts as a cast does.
    pub fn cast(&mut self, value: Value, from: Scalar, to: Scalar) -> Value {
        if from == to { value } else { self.op(Op::cast(to), from, &[value]) }
    }

    /// A new private variable without a name, which is unset when the function is called.
    pub fn hidden_variable(&mut self, ty: TypeId, align: u64) -> VariableId {
        self.function.variables.push(Variable {
            name: String::new(),
            ty,
            space: AddressSpace::Private,
            global: None,
            align,
            scope: ScopeId(0),
            is_parameter: false,
            span: self.span,
        });
        VariableId::new(self.function.variables.len() - 1)
    }

    pub fn address(&mut self, variable: VariableId) -> Value {
        self.emit(InstKind::VariableAddress(variable), &[], &[Scalar::U64])[0]
    }

    /// The address of a new hidden variable, which is unset from here on.
    pub fn temporary(&mut self, ty: TypeId, types: &Types) -> Value {
        let id = self.hidden_variable(ty, types.align(ty));
        self.emit(InstKind::Declare(id), &[], &[]);
        self.address(id)
    }

    pub fn offset(
        &mut self,
        pointer: Value,
        index: Value,
        index_type: Scalar,
        scale: i64,
    ) -> Value {
        let kind = InstKind::Offset { index: index_type, scale };
        self.emit(kind, &[pointer, index], &[Scalar::U64])[0]
    }

    pub fn offset_bytes(&mut self, pointer: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let index = self.constant(Scalar::I64, bytes as u64);
        self.offset(pointer, index, Scalar::I64, 1)
    }

    /// Loads `count` consecutive values; at most 16.
    pub fn load(&mut self, access: Access, pointer: Value, count: u8) -> Values {
        self.emit(InstKind::Load(access), &[pointer], &[access.ty; 16][..count.into()])
    }

    pub fn store(&mut self, access: Access, pointer: Value, values: &[Value]) {
        let operands: Values = [pointer].iter().chain(values).copied().collect();
        self.emit(InstKind::Store(access), &operands, &[]);
    }
}
