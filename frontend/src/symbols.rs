//! Lets a debugger's expressions, which are OpenCL C, name what a program from SPIR-V has.

use std::sync::Arc;

use oclemu_ir::{
    self as ir, FunctionId, GlobalId, InstKind, RecordId, Type, TypeId, Types, VariableId,
};
use oclemu_source::{Interner, Span};
use oclemu_spirv::Executable;
use rustc_hash::FxHashMap;

use crate::Program;
use crate::typed::{
    Body, Declared, Entity, Function, FunctionRef, GlobalState, Qualified, RecordIndex, Stmt,
    Storage, Tables, deeper,
};

/// Fills the tables with functions that have variables and stops, but no statements. Returns the
/// names of the outermost scope.
pub(crate) fn declare(
    code: &Executable,
    tables: &mut Tables,
    names: &mut Interner,
) -> Vec<Declared> {
    let mut kernels: FxHashMap<_, _> =
        code.kernels.iter().map(|(kernel, id)| (*id, kernel)).collect();
    for (id, function) in (0..).map(FunctionId).zip(&code.functions) {
        tables.definitions.push(FunctionRef(id.0));
        tables.functions.push(Function {
            name: names.intern(&function.name),
            span: function.span,
            unit: 0,
            returns: function.returns,
            parameters: Vec::new(),
            is_static: false,
            is_inline: false,
            is_overloadable: false,
            traits: Default::default(),
            previous_overload: None,
            kernel: kernels.remove(&id).cloned(),
            body: Some(Arc::new(body(function, code.variables(id), names))),
            definition: Some(FunctionRef(id.0)),
        });
    }
    tables.globals.clone_from(&code.globals);
    tables.global_states =
        vec![GlobalState { is_defined: true, ..GlobalState::default() }; code.globals.len()];

    let mut declared = Vec::new();
    let types = tables.types.clone();
    for (id, record) in (0..).map(RecordId).zip(&types.records) {
        index_members(id, &types, &mut tables.records, names);
        let ty = Arc::make_mut(&mut tables.types).intern(Type::Record(id));
        if record.name.chars().all(is_in_name) {
            let entity = Entity::Typedef(ty.into());
            declared.push(Declared { name: names.intern(&record.name), span: Span::NONE, entity });
        }
    }
    for enumeration in &types.enums {
        declared.extend(enumeration.constants.iter().map(|(name, value)| {
            let entity =
                Entity::Constant(enumeration.scalar, *value as u64 & enumeration.scalar.mask());
            Declared { name: names.intern(name), span: Span::NONE, entity }
        }));
    }
    for (id, global) in (0..).map(GlobalId).zip(&code.globals) {
        declared.push(object(&global.name, global.ty, global.space, Storage::Global(id), names));
    }
    declared
}

fn body(function: &ir::Function, variables: Vec<ir::Variable>, names: &mut Interner) -> Body {
    let mut body = Body { scopes: function.scopes.clone(), span: function.span, ..Body::default() };
    for (id, it) in (0..).map(VariableId).zip(&variables).filter(|(_, it)| !it.name.is_empty()) {
        body.declared
            .push((it.scope, object(&it.name, it.ty, it.space, Storage::Variable(id), names)));
    }
    body.declared.sort_by_key(|(scope, _)| *scope);
    for inst in function.insts() {
        match inst.kind {
            InstKind::Statement(scope) => body.stmts.push(Stmt::Stop(scope, inst.span)),
            InstKind::Call(callee) => body.calls.push((FunctionRef(callee.0), inst.span)),
            _ => {}
        }
    }
    let close = if let Some(Stmt::Stop(_, span)) = body.stmts.pop() { span } else { function.span };
    Body { variables, close, ..body }
}

fn object(
    name: &str,
    ty: TypeId,
    space: ir::AddressSpace,
    storage: Storage,
    names: &mut Interner,
) -> Declared {
    let entity =
        Entity::Object { storage, ty: Qualified { space: Some(space), ..ty.into() }, value: None };
    Declared { name: names.intern(&identifier(name)), span: Span::NONE, entity }
}

/// What stands for a name of a listing, such as `%12`, in OpenCL C.
fn identifier(name: &str) -> String {
    name.replacen('%', "__id_", 1)
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

fn index_members(
    id: RecordId,
    types: &Types,
    indices: &mut FxHashMap<RecordId, Arc<RecordIndex>>,
    names: &mut Interner,
) -> Arc<RecordIndex> {
    if let Some(known) = indices.get(&id) {
        return known.clone();
    }
    let mut members = FxHashMap::default();
    for (index, field) in types.records[id.index()].fields.iter().enumerate() {
        match types[field.ty] {
            Type::Record(inner) if field.name.is_empty() => {
                let inner = deeper(|| index_members(inner, types, indices, names));
                members.extend(inner.members.keys().map(|&name| (name, (index, Span::NONE))));
            }
            _ => _ = members.insert(names.intern(&field.name), (index, Span::NONE)),
        }
    }
    indices.entry(id).or_insert(Arc::new(RecordIndex { members, ..RecordIndex::default() })).clone()
}

impl Program {
    /// Spells out what C++ and listings let a user leave out or write otherwise: members of `this`,
    /// references, subscripts of SYCL's accessors, and names such as `%12`.
    pub(crate) fn in_opencl_c(&self, mut text: &str, visible: &[Declared]) -> String {
        if self.spirv.is_none() {
            return text.into();
        }
        let mut spelt = String::new();
        while let Some(first) = text.chars().next() {
            let before = spelt.trim_end();
            let follows_operand = before.ends_with(|it| is_in_name(it) || it == ')' || it == ']');
            let is_word = is_in_name(first) || first == '%' && !follows_operand;
            let rest = &text[first.len_utf8()..];
            let rest = if is_word { rest.trim_start_matches(is_in_name) } else { rest };
            let word = &text[..text.len() - rest.len()];
            let is_name = is_word && !before.ends_with('.') && !before.ends_with("->");
            let is_subscripted = rest.trim_start().starts_with('[');
            let object =
                is_name.then(|| self.spell_object(word, is_subscripted, visible)).flatten();
            spelt += object.as_deref().unwrap_or(word);
            text = rest;
        }
        spelt
    }

    fn spell_object(
        &self,
        word: &str,
        is_subscripted: bool,
        visible: &[Declared],
    ) -> Option<String> {
        let types = self.types();
        let type_of =
            |name: &str| match visible.iter().rfind(|it| &self.names[it.name] == name)?.entity {
                Entity::Object { ty, .. } => Some(ty.ty),
                _ => None,
            };
        let member = || {
            let Type::Pointer { to, .. } = types[type_of("this")?] else { return None };
            Some((format!("this->{word}"), member_type(types, to, word)?))
        };
        let own = |name: String| type_of(&name).map(|ty| (name, ty));
        let (mut spelt, mut ty) = own(identifier(word))
            .or_else(member)
            .or_else(|| own(identifier(&format!("%{word}"))))?;
        if let Type::Pointer { to, qualifiers, .. } = types[ty]
            && qualifiers.is_reference
        {
            (spelt, ty) = (format!("(*{spelt})"), to);
        }
        if is_subscripted && member_type(types, ty, "MData").is_some() {
            spelt += ".MData";
        }
        Some(spelt)
    }
}

fn member_type(types: &Types, record: TypeId, name: &str) -> Option<TypeId> {
    let Type::Record(id) = types[record] else { return None };
    types.records[id.index()].fields.iter().find_map(|field| match field.name.as_str() {
        "" => deeper(|| member_type(types, field.ty, name)),
        own => (own == name).then_some(field.ty),
    })
}
