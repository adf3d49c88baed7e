//! Structs, unions and enumerations.

use std::sync::Arc;

use oclemu_ir::{Enum, EnumId, Field, Record, RecordId, Scalar, Type, TypeId};
use oclemu_source::{Span, Symbol};
use oclemu_syntax::ast::{self, Member, Name, SpecifierKind};

use super::attributes::Attributes;
use super::declarators::LARGEST_TYPE;
use super::scopes::Namespace;
use super::specifiers::Specified;
use super::{Checked, Checker};
use crate::typed::{Alias, Entity, Qualified, RecordIndex};

/// How deep structs, unions and their arrays may lie in one another.
const DEEPEST_RECORD: usize = 256;

pub(super) const UNNAMED: &str = "(unnamed)";

/// A struct or union whose members are being read.
struct Layout {
    record: Record,
    is_packed: bool,
    largest_align: u64,
    index: RecordIndex,
}

impl Checker<'_> {
    pub(super) fn record(
        &mut self,
        record: &ast::Record,
        attributes: &Attributes,
        span: Span,
        is_alone: bool,
    ) -> Checked<TypeId> {
        let keyword = if record.is_union { "union" } else { "struct" };
        let declares = is_alone || record.members.is_some();
        let ty = self.tagged(keyword, record.tag, declares, |this, name| {
            let records = &mut this.types_mut().records;
            records.push(Record { name, is_union: record.is_union, ..Record::default() });
            Type::Record(RecordId::new(records.len() - 1))
        })?;
        let (Some(members), Type::Record(id)) = (&record.members, self.kind(ty)) else {
            return Ok(ty);
        };

        let start = Record { align: 1, ..self.types().records[id.index()].clone() };
        let largest_align =
            self.ast.pragmas.packing.get(&span.start).map_or(u64::MAX, |&it| it.into());
        let mut layout = Layout {
            record: start,
            is_packed: attributes.packed.is_some(),
            largest_align,
            index: RecordIndex::default(),
        };
        let mut outcome = Ok(());
        for member in members {
            outcome = outcome.and(self.member_declaration(member, &mut layout));
        }
        if self.is_complete(ty) {
            return self.fail(span, format!("redefinition of {}", self.quote(ty)));
        }
        let Layout { mut record, index, .. } = layout;
        record.align = record.align.max(attributes.align.map_or(1, u64::from));
        record.size = record.size.next_multiple_of(record.align);
        record.is_complete = true;
        self.types_mut().records[id.index()] = record;
        self.tables.records.insert(id, Arc::new(index));
        outcome.map(|()| ty)
    }

    /// Finds the type that a tag names, or makes it. `declares` limits the search to this scope.
    fn tagged(
        &mut self,
        keyword: &str,
        tag: Option<Name>,
        declares: bool,
        make: impl FnOnce(&mut Self, String) -> Type,
    ) -> Checked<TypeId> {
        let name = format!("{keyword} {}", tag.map_or(UNNAMED, |tag| &self.names[tag.symbol]));
        let found = tag.and_then(|tag| match declares {
            true => self.scopes.find_here(tag.symbol, Namespace::Tags),
            false => self.scopes.find(tag.symbol, Namespace::Tags),
        });
        if let (Some(tag), Some(found)) = (tag, found)
            && let Entity::Tag(ty) = found.entity
        {
            if self.types().name(ty) != name {
                let message = format!("`{name}` was declared as {}", self.quote(ty));
                return self.clash(tag.span, message, found.span);
            }
            return Ok(ty);
        }
        let ty = make(self, name);
        let ty = self.intern(ty);
        tag.inspect(|&tag| self.bind(tag, Entity::Tag(ty)));
        Ok(ty)
    }

    fn member_declaration(&mut self, member: &Member, layout: &mut Layout) -> Checked<()> {
        let (specifiers, fields, span) = match member {
            Member::StaticAssert(assertion) => return self.static_assert(assertion),
            Member::Fields { specifiers, fields, span } => (specifiers, fields, *span),
        };
        let specified = self.plain_specifiers(specifiers, "a member")?;
        if fields.is_empty() {
            let is_anonymous = |it: &ast::Specifier| matches!(it.kind, SpecifierKind::Record(id) if self.ast[id].tag.is_none());
            if specifiers.iter().any(is_anonymous) {
                return self.add_field(None, specified.ty, &specified.attributes, span, layout);
            }
            self.warn("missing-declarations", span, "declaration does not declare anything");
        }
        fields.iter().try_for_each(|field| self.field(&specified, field, layout))
    }

    fn field(
        &mut self,
        specified: &Specified,
        field: &ast::Field,
        layout: &mut Layout,
    ) -> Checked<()> {
        if let Some(width) = field.bit_width {
            return self.fail(self.ast[width].span, "bit-fields are not supported in OpenCL C");
        }
        let (ty, attributes) = self.declarator(specified, &field.declarator, 0)?;
        let Some(name) = field.declarator.name else {
            return self.fail(field.declarator.span, "expected the name of a member");
        };
        if matches!(self.kind(self.innermost(ty.ty)), Type::Image(..) | Type::Sampler | Type::Event)
            || self.is_pipe_or_block(ty.ty)
        {
            return self
                .fail(name.span, format!("a member cannot have type {}", self.quote(ty.ty)));
        }
        if !matches!(self.kind(ty.ty), Type::Array { .. }) {
            self.require_complete(ty.ty, name.span, "this member")?;
        }
        if ty.space.is_some() {
            return self.fail(name.span, "a member cannot have an address space of its own");
        }
        self.add_field(Some(name.symbol), ty, &attributes, name.span, layout)
    }

    fn add_field(
        &mut self,
        name: Option<Symbol>,
        ty: Qualified,
        attributes: &Attributes,
        span: Span,
        layout: &mut Layout,
    ) -> Checked<()> {
        let record = &mut layout.record;
        if let Some(open) = record.fields.last().filter(|last| !self.is_complete(last.ty)) {
            return self
                .fail(span, format!("no member may follow the flexible array `{}`", open.name));
        }
        let natural =
            if layout.is_packed || attributes.packed.is_some() { 1 } else { self.align_of(ty) };
        let align = natural.max(attributes.align.map_or(1, u64::from)).min(layout.largest_align);
        let offset = if record.is_union { 0 } else { record.size.next_multiple_of(align) };
        let end = offset + self.types().size(ty.ty);
        let depth = self.nesting(ty.ty);
        if end > LARGEST_TYPE {
            return self
                .fail(span, format!("this type exceeds the limit of {} GiB", LARGEST_TYPE >> 30));
        }
        if depth >= DEEPEST_RECORD {
            return self
                .fail(span, format!("structs are nested past the limit of {DEEPEST_RECORD}"));
        }
        record.size = record.size.max(end);
        record.align = record.align.max(align);
        let position = record.fields.len();
        record.fields.push(Field {
            name: name.map_or("", |name| &self.names[name]).into(),
            ty: ty.ty,
            qualifiers: ty.qualifiers,
            offset,
        });
        if !self.is_complete(ty.ty) && (record.is_union || position == 0) {
            self.warn_of_refusal(span, "a flexible array must follow another member of a struct");
        }
        layout.index.alias = layout.index.alias.or(ty.alias).or_else(|| self.alias_within(ty.ty));
        layout.index.depth = layout.index.depth.max(depth);
        self.claim_member_names(name, ty.ty, (position, span), &mut layout.index)
    }

    pub(super) fn alias_within(&self, ty: TypeId) -> Option<Alias> {
        let Type::Record(id) = self.kind(self.innermost(ty)) else { return None };
        self.tables.records.get(&id)?.alias
    }

    fn nesting(&self, ty: TypeId) -> usize {
        match self.kind(ty) {
            Type::Array { element, .. } => self.nesting(element) + 1,
            Type::Record(id) => self.tables.records.get(&id).map_or(0, |index| index.depth + 1),
            _ => 0,
        }
    }

    /// The members of an anonymous member count as those of the record around it.
    fn claim_member_names(
        &mut self,
        name: Option<Symbol>,
        ty: TypeId,
        (position, span): (usize, Span),
        index: &mut RecordIndex,
    ) -> Checked<()> {
        let inner = match (name, self.kind(ty)) {
            (None, Type::Record(id)) => self.tables.records.get(&id).cloned(),
            _ => None,
        };
        for &name in name.iter().chain(inner.iter().flat_map(|inner| inner.members.keys())) {
            if let Some(&(_, previous)) = index.members.get(&name) {
                let message = format!("duplicate member `{}`", &self.names[name]);
                return self.clash(span, message, previous);
            }
            index.members.insert(name, (position, span));
        }
        Ok(())
    }

    pub(super) fn member_names(&self, record: RecordId) -> Vec<String> {
        let names = |field: &Field| match self.kind(field.ty) {
            Type::Record(inner) if field.name.is_empty() => self.member_names(inner),
            _ => vec![field.name.clone()],
        };
        self.types().records[record.index()].fields.iter().flat_map(names).collect()
    }

    pub(super) fn enumeration(
        &mut self,
        body: &ast::Enum,
        attributes: &Attributes,
        span: Span,
    ) -> Checked<TypeId> {
        let ty = self.tagged("enum", body.tag, body.enumerators.is_some(), |this, name| {
            let enums = &mut this.types_mut().enums;
            enums.push(Enum { name, scalar: Scalar::U32, constants: Vec::new() });
            Type::Enum(EnumId::new(enums.len() - 1))
        })?;
        let (Some(enumerators), Type::Enum(id)) = (&body.enumerators, self.kind(ty)) else {
            return Ok(ty);
        };
        let base = (!body.base.is_empty()).then(|| self.enum_base(&body.base, span)).transpose()?;
        let (mut constants, mut next, mut range) = (Vec::new(), 0, [0, 0]);
        for enumerator in enumerators {
            let written = enumerator.value.map(|value| self.integer_constant(value));
            let value = written.and_then(Result::ok).unwrap_or(next);
            let natural = narrowest([value; 2], &[Scalar::I32, Scalar::U32, Scalar::I64]);
            let (scalar, span) = (base.unwrap_or(natural), enumerator.name.span);
            if base.is_some_and(|base| value.unsigned_abs() > base.mask().into()) {
                self.error(span, format!("{value} does not fit `{}`", scalar.name()));
            } else if (base, enumerator.value, value) == (None, None, 1 << 31) {
                self.warn("enum-overflow", span, "this constant overflows `int`");
            }
            if self.require_new(enumerator.name).is_ok() {
                self.bind(enumerator.name, Entity::Constant(scalar, value as u64 & scalar.mask()));
            }
            let name = self.names[enumerator.name.symbol].to_owned();
            constants.push((name, value as i64));
            (next, range) = (value + 1, [range[0].min(value), range[1].max(value)]);
        }
        if self.is_complete(ty) {
            return self.fail(span, format!("redefinition of {}", self.quote(ty)));
        }
        let sizes: &[u32] = if attributes.packed.is_some() { &[1, 2, 4, 8] } else { &[4, 8] };
        let choices: Vec<_> =
            sizes.iter().map(|&size| Scalar::integer(size, range[0] < 0)).collect();
        let entry = &mut self.types_mut().enums[id.index()];
        (entry.scalar, entry.constants) =
            (base.unwrap_or_else(|| narrowest(range, &choices)), constants);
        Ok(ty)
    }

    fn enum_base(&mut self, specifiers: &[ast::Specifier], span: Span) -> Checked<Scalar> {
        let ty = self.specifiers(specifiers, false)?.ty.ty;
        self.integer(ty)
            .ok_or_else(|| self.error(span, "the type of an enumeration must be an integer"))
    }
}

/// The first of some integer types that holds both values, or else `ulong`.
pub(super) fn narrowest(values: [i128; 2], choices: &[Scalar]) -> Scalar {
    let holds = |ty: Scalar, value| super::nodes::integer_of(ty, value as u64 & ty.mask()) == value;
    let fits = |&ty: &Scalar| values.iter().all(|&value| holds(ty, value));
    choices.iter().copied().find(fits).unwrap_or(Scalar::U64)
}
