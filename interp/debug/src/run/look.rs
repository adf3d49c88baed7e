//! Frames, variables and expressions at a stop.

use oclemu_interp::WorkItem;
use oclemu_ir::{ScopeId, Type, TypeId, VariableId, bits_from_bytes};

use super::{Phase, Run};
use crate::code::StopPointId;
use crate::machine::View;
use crate::protocol::{Context, Format, Frame, Id, Log, Memory, Result, Scope, Value, Variable};
use crate::value::{
    Evaluated, Message, Residence, TypedValue, evaluate, inaccessible, part_expression,
    split_repeat, type_definition,
};

/// The most children, and bytes, in one answer.
const MAX_CHILDREN: u64 = 10_000;
const MAX_READ: u64 = 16 << 20;

impl Run {
    pub fn frames(&self, item: Option<Id>) -> Result<Vec<Frame>> {
        let work_item = item.map(|id| self.work_item(id)).transpose()?.or(self.focus);
        let stack = work_item
            .and_then(|work_item| self.view_of(work_item))
            .map_or(Vec::new(), |view| view.stack());
        let parents = self.parents.iter().filter(|_| !stack.is_empty()).map(|parent| Frame {
            function: parent.frame_name(),
            place: crate::catalog::place(&self.code().original.sources, parent.span),
            host_module: None,
        });
        Ok(stack.iter().flat_map(|level| self.frames_at(level.stop_point)).chain(parents).collect())
    }

    fn evaluate_at(&self, view: &View, stop_point: StopPointId, text: &str) -> Result<Evaluated> {
        let (text, repeat) = split_repeat(text);
        let expression = self.code().compile(stop_point, text)?;
        let mut used = expression
            .variables
            .iter()
            .map(|id| &self.code().function(stop_point).variables[id.index()]);
        if let Some(variable) =
            used.find(|variable| variable.starts_unset() && view.group.is_stand_in)
        {
            return Err(format!(
                "No symbol \"{}\" in current context: no work-item's frame is selected.",
                variable.name
            )
            .into());
        }
        let mut evaluated = evaluate(view, self.code()[stop_point].function, &expression)?;
        if let Some(count) = repeat {
            let count =
                self.datum(view, stop_point, count)?.integer(view)?.filter(|&count| count > 0);
            let count =
                count.ok_or("Invalid number of repetitions: it must be above zero.")? as u64;
            let TypedValue { types, ty, .. } = &evaluated.datum;
            let address = evaluated
                .datum
                .address()
                .ok_or("Only values in memory can be extended with '@'.")?;
            evaluated.datum = TypedValue::array(types, *ty, count, address);
        }
        Ok(evaluated)
    }

    /// The value of an expression that changes nothing.
    pub(super) fn datum(
        &self,
        view: &View,
        stop_point: StopPointId,
        text: &str,
    ) -> Result<TypedValue> {
        match self.evaluate_at(view, stop_point, text)? {
            Evaluated { datum, stores } if stores.is_empty() => Ok(datum),
            _ => {
                Err("This expression would change something. Use print or set var for that.".into())
            }
        }
    }

    pub fn evaluate(
        &mut self,
        context: Context,
        text: &str,
        format: Format,
        effects: bool,
    ) -> Result<Value> {
        let (view, stop_point) = self.scope_of(context)?;
        if !effects {
            return self.datum(&view, stop_point, text)?.value(&view, text.into(), format);
        }
        let Evaluated { datum, stores } = self.evaluate_at(&view, stop_point, text)?;
        let value = datum.value(&view, text.into(), format)?;
        if stores.is_empty() {
            return Ok(value);
        }
        let (lane, is_current) = (
            view.lane,
            self.timeline.current().is_some_and(|group| std::ptr::eq(group, view.group)),
        );
        let is_global = stores.iter().all(|(address, _)| self.machine.backing(*address).is_some());
        match (self.phase, self.stand_in.get_mut()) {
            (Phase::Inside, _) if is_current => self.timeline.edit(lane, stores)?,
            (Phase::Before, Some(Ok(stand_in))) if is_global => {
                self.timeline.edit_origin(stand_in, lane, &stores)
            }
            (Phase::Before, _) => {
                return Err("Only buffers can be changed here. Stop in the kernel first.".into());
            }
            _ => {
                return Err(
                    "Only a work-item of the running group can change anything. Choose one first."
                        .into(),
                );
            }
        }
        (self.survey, self.resume_from, self.cannot_finish) = (None, None, false);
        self.findings.forget_expected();
        Ok(value)
    }

    pub fn children(
        &self,
        context: Context,
        text: &str,
        start: u64,
        count: u64,
        format: Format,
    ) -> Result<Vec<Variable>> {
        let (view, stop_point) = self.scope_of(context)?;
        let parts =
            self.datum(&view, stop_point, text)?.parts(&view, start, count.min(MAX_CHILDREN));
        let child = |part: crate::value::Part| {
            variable(&view, part.name, part_expression(text, &part.suffix), &part.datum, format)
        };
        Ok(parts.into_iter().map(child).collect())
    }

    pub fn type_of(&self, context: Context, text: &str, expand: bool) -> Result<String> {
        let (view, stop_point) = self.scope_of(context)?;
        let (types, ty) = match self.code().program.compile_type(self.code().stop(stop_point), text)
        {
            Ok(found) => found,
            Err(_) if split_repeat(text).1.is_some() => {
                self.datum(&view, stop_point, text).map(|datum| (datum.types, datum.ty))?
            }
            Err(_) => self
                .code()
                .compile(stop_point, text)
                .map(|expression| (expression.types, expression.ty))?,
        };
        Ok(if expand { type_definition(&types, ty) } else { types.name(ty) })
    }

    pub fn printf(&self, context: Context, arguments: String) -> Result<String> {
        let (view, stop_point) = self.scope_of(context)?;
        Message::compile(self.code(), stop_point, &Log::Printf(arguments))?.text(&view)
    }

    pub fn read(&self, context: Context, address: u64, size: u64) -> Result<Memory> {
        let (view, _) = self.scope_of(context)?;
        let memory = view.read(address, size.min(MAX_READ));
        if memory.bytes.is_empty() && size > 0 {
            Err(inaccessible(&view, address))
        } else {
            Ok(memory)
        }
    }

    /// The span of the place whose macros apply.
    pub fn span(&self, context: Context) -> Result<oclemu_source::Span> {
        Ok(self.code()[self.scope_of(context)?.1].span)
    }

    /// The named variables that a stop point sees, innermost scope first.
    fn visible(&self, stop_point: StopPointId) -> Vec<(VariableId, &oclemu_ir::Variable)> {
        let function = self.code().function(stop_point);
        let scopes = std::iter::successors(Some(self.code()[stop_point].scope), |scope| {
            function.scopes.get(scope.index())?.parent
        });
        let in_scope = |scope: ScopeId| {
            let variables = (0..).map(VariableId).zip(&function.variables);
            variables
                .filter(move |(_, variable)| variable.scope == scope && !variable.name.is_empty())
        };
        scopes.flat_map(in_scope).collect()
    }

    pub fn names(&self, context: Context) -> Result<Vec<String>> {
        let own =
            self.visible(self.scope_of(context)?.1).into_iter().map(|(_, variable)| &variable.name);
        let globals = self.code().original.globals.iter().map(|global| &global.name);
        Ok(own.chain(globals).filter(|name| !name.is_empty()).cloned().collect())
    }

    pub(super) fn variable_datum(
        &self,
        view: &View,
        stop_point: StopPointId,
        id: VariableId,
        ty: TypeId,
    ) -> TypedValue {
        TypedValue {
            types: self.code().module.types.clone(),
            ty,
            home: Residence::At(view.variable(self.code()[stop_point].function, id)),
        }
    }

    /// What the call before an `AfterCall` stop point gave.
    pub(super) fn returned(
        &self,
        work_item: WorkItem,
        stop_point: StopPointId,
        (id, ty): (VariableId, TypeId),
    ) -> Option<Value> {
        let view = self.view_of(work_item)?;
        let mut datum = self.variable_datum(&view, stop_point, id, ty);
        if let Type::Record(_) = datum.kind() {
            datum.home = Residence::At(bits_from_bytes(&view.read(datum.address()?, 8).bytes));
        }
        let value = datum.value(&view, String::new(), Format::Natural).ok()?;
        Some(Value {
            expression: value.literal.clone().unwrap_or_default(),
            children: 0,
            assignable: false,
            ..value
        })
    }

    pub fn variables(
        &self,
        context: Context,
        scope: Scope,
        format: Format,
    ) -> Result<Vec<Variable>> {
        let (view, stop_point) = self.scope_of(context)?;
        let named = |is_parameter: bool| {
            let own = self
                .visible(stop_point)
                .into_iter()
                .filter(|(_, found)| found.is_parameter == is_parameter);
            own.map(|(id, found)| {
                variable(
                    &view,
                    found.name.clone(),
                    found.name.clone(),
                    &self.variable_datum(&view, stop_point, id, found.ty),
                    format,
                )
            })
            .collect()
        };
        Ok(match scope {
            Scope::Arguments => named(true),
            Scope::Locals | Scope::Ids if view.group.is_stand_in => {
                return Err("No work-item's frame is selected.".into());
            }
            Scope::Locals => named(false),
            Scope::Ids => self.ids(&view, stop_point, format)?,
            Scope::LocalMemory => self.arrays(&view, stop_point, true, format),
            Scope::Buffers => self.arrays(&view, stop_point, false, format),
        })
    }

    fn ids(&self, view: &View, stop_point: StopPointId, format: Format) -> Result<Vec<Variable>> {
        let dimensions = self.space().0.dimensions;
        let query = |name: &str| {
            let calls: Vec<_> = (0..dimensions).map(|axis| format!("get_{name}({axis})")).collect();
            let text = if dimensions == 1 {
                calls.concat()
            } else {
                format!("(ulong{dimensions})({})", calls.join(", "))
            };
            Ok(variable(
                view,
                name.into(),
                text.clone(),
                &self.datum(view, stop_point, &text)?,
                format,
            ))
        };
        ["global_id", "local_id", "group_id", "global_size", "local_size", "num_groups"]
            .into_iter()
            .map(query)
            .collect()
    }
}

/// In a list, a pointer goes without its type, and a value that cannot be read shows why.
pub(super) fn variable(
    view: &View,
    name: String,
    expression: String,
    datum: &TypedValue,
    format: Format,
) -> Variable {
    let mut value = datum.value(view, expression.clone(), format).unwrap_or_else(|error| Value {
        text: format!("<error: {error}>"),
        type_name: datum.types.name(datum.ty),
        expression,
        ..Value::default()
    });
    if let Some(bare) = value.text.strip_prefix(&format!("({}) ", value.type_name)) {
        value.text = bare.into();
    }
    Variable { name, value }
}
