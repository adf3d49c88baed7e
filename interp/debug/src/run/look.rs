//! Frames, variables and expressions at a stop.

use oclemu_interp::Argument;
use oclemu_ir::{AddressSpace, Permission, ScopeId, Type, TypeId, VariableId};

use super::{Phase, Run};
use crate::code::SpotId;
use crate::machine::View;
use crate::protocol::{
    BufferInfo, Context, Crowd, Format, Frame, Id, Log, Memory, Progress, Result, Scope, Value,
    Variable,
};
use crate::space::Seat;
use crate::value::{
    Datum, Evaluated, Home, Message, evaluate, inaccessible, part_expression, split_repeat,
    type_definition,
};

/// The most children, and bytes, in one answer.
const MAX_CHILDREN: u64 = 10_000;
const MAX_READ: u64 = 16 << 20;
const MAX_RUNS: usize = 4;
const NEIGHBOURS: usize = 4;

impl Run {
    pub fn frames(&self, item: Option<Id>) -> Result<Vec<Frame>> {
        let seat = item.map(|id| self.seat(id)).transpose()?.or(self.focus);
        let stack =
            seat.and_then(|seat| self.view_of(seat)).map_or(Vec::new(), |view| view.stack());
        Ok(stack.iter().map(|level| self.frame(level.spot)).collect())
    }

    pub fn threads(&self, visited: &[Id]) -> Vec<Id> {
        let Some(Seat { group, lane }) = self.focus else { return Vec::new() };
        let near =
            lane.saturating_sub(NEIGHBOURS)..(lane + NEIGHBOURS + 1).min(self.space().lanes(group));
        let seats = near
            .map(|lane| Seat { group, lane })
            .chain(visited.iter().filter_map(|&id| self.seat(id).ok()));
        let is_listed = |&seat: &Seat| {
            self.focus == Some(seat)
                || self.view_of(seat).is_some_and(|view| !view.stack().is_empty())
        };
        let mut ids: Vec<_> = seats.filter(is_listed).map(|seat| self.space().id(seat)).collect();
        ids.sort_by_key(|&Id([x, y, z])| [z, y, x]);
        ids.dedup();
        ids
    }

    pub fn crowds(&self) -> Vec<Crowd> {
        let (space, mut crowds) = (self.space(), Vec::<(Crowd, Seat)>::new());
        let mut add = |progress: Progress, first: Seat, last: Seat, count: u64| {
            let index = crowds
                .iter()
                .position(|(crowd, _)| same_line(&crowd.progress, &progress))
                .unwrap_or_else(|| {
                    crowds.push((
                        Crowd {
                            progress,
                            count: 0,
                            runs: Vec::new(),
                            has_more: false,
                            has_chosen: false,
                        },
                        last,
                    ));
                    crowds.len() - 1
                });
            let (crowd, end) = &mut crowds[index];
            let follows = first
                == if end.lane + 1 < space.lanes(end.group) {
                    Seat { lane: end.lane + 1, ..*end }
                } else {
                    Seat { group: end.group + 1, lane: 0 }
                };
            match crowd.runs.len() {
                _ if crowd.has_more => {}
                count @ 1.. if follows => crowd.runs[count - 1].1 = space.id(last),
                MAX_RUNS => crowd.has_more = true,
                _ => crowd.runs.push((space.id(first), space.id(last))),
            }
            crowd.count += count;
            crowd.has_chosen |= first == last && self.focus == Some(first);
            *end = last;
        };
        let live = self.timeline.current().into_iter().chain(self.timeline.parked());
        let live: crate::timeline::Groups =
            live.map(|group| group.index..group.index + 1).collect();
        let finished = self.machine.groups().without(self.timeline.unstarted()).without(&live);
        let whole = |groups: &crate::timeline::Groups, progress: Progress| {
            groups
                .ranges()
                .iter()
                .map(|range| (range.clone(), Some(progress.clone())))
                .collect::<Vec<_>>()
        };
        let mut parts = [
            whole(self.timeline.unstarted(), Progress::NotStarted),
            whole(&finished, Progress::Finished),
        ]
        .concat();
        parts.extend(live.iter().map(|group| (group..group + 1, None)));
        parts.sort_by_key(|(range, _)| range.start);
        for (range, progress) in parts {
            let last = Seat { group: range.end - 1, lane: space.lanes(range.end - 1) - 1 };
            let Some(progress) = progress else {
                for seat in (0..=last.lane).map(|lane| Seat { lane, ..last }) {
                    let level = self.view_of(seat).and_then(|view| view.stack().first().copied());
                    add(
                        level.map_or(Progress::Finished, |level| {
                            Progress::At(self.frame(level.spot))
                        }),
                        seat,
                        seat,
                        1,
                    );
                }
                continue;
            };
            add(
                progress,
                Seat { group: range.start, lane: 0 },
                last,
                range.map(|group| space.lanes(group) as u64).sum(),
            );
        }
        crowds.sort_by_key(|(crowd, _)| !matches!(crowd.progress, Progress::At(_)));
        crowds.into_iter().map(|(crowd, _)| crowd).collect()
    }

    fn work_out(&self, view: &View, spot: SpotId, text: &str) -> Result<Evaluated> {
        let (text, repeat) = split_repeat(text);
        let mut evaluated =
            evaluate(view, self.code()[spot].function, &self.code().compile(spot, text)?)?;
        if let Some(count) = repeat {
            let count = self.datum(view, spot, count)?.integer(view)?.filter(|&count| count > 0);
            let count =
                count.ok_or("Invalid number of repetitions: it must be above zero.")? as u64;
            let Datum { types, ty, .. } = &evaluated.datum;
            let address = evaluated
                .datum
                .address()
                .ok_or("Only values in memory can be extended with '@'.")?;
            evaluated.datum = Datum::array(types, *ty, count, address);
        }
        Ok(evaluated)
    }

    /// The value of an expression that changes nothing.
    pub(super) fn datum(&self, view: &View, spot: SpotId, text: &str) -> Result<Datum> {
        match self.work_out(view, spot, text)? {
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
        let (view, spot) = self.scene(context)?;
        if !effects {
            return self.datum(&view, spot, text)?.value(&view, text.into(), format);
        }
        let Evaluated { datum, stores } = self.work_out(&view, spot, text)?;
        let value = datum.value(&view, text.into(), format)?;
        if stores.is_empty() {
            return Ok(value);
        }
        let (lane, is_current) = (
            view.lane,
            self.timeline.current().is_some_and(|group| std::ptr::eq(group, view.group)),
        );
        let is_global = stores.iter().all(|(address, _)| self.machine.backing(*address).is_some());
        match (self.phase, self.lobby.get_mut()) {
            (Phase::Inside, _) if is_current => self.timeline.edit(lane, stores)?,
            (Phase::Before, Some(Ok(lobby))) if is_global => {
                self.timeline.edit_origin(lobby, lane, &stores)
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
        (self.survey, self.detour, self.cannot_finish) = (None, None, false);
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
        let (view, spot) = self.scene(context)?;
        let parts = self.datum(&view, spot, text)?.parts(&view, start, count.min(MAX_CHILDREN));
        let child = |part: crate::value::Part| {
            variable(&view, part.name, part_expression(text, &part.suffix), &part.datum, format)
        };
        Ok(parts.into_iter().map(child).collect())
    }

    pub fn type_of(&self, context: Context, text: &str, expand: bool) -> Result<String> {
        let (view, spot) = self.scene(context)?;
        let (types, ty) = match self.code().program.compile_type(self.code().stop(spot), text) {
            Ok(found) => found,
            Err(_) if split_repeat(text).1.is_some() => {
                self.datum(&view, spot, text).map(|datum| (datum.types, datum.ty))?
            }
            Err(_) => self
                .code()
                .compile(spot, text)
                .map(|expression| (expression.types, expression.ty))?,
        };
        Ok(if expand { type_definition(&types, ty) } else { types.name(ty) })
    }

    pub fn printf(&self, context: Context, arguments: String) -> Result<String> {
        let (view, spot) = self.scene(context)?;
        Message::compile(self.code(), spot, &Log::Printf(arguments))?.text(&view)
    }

    pub fn read(&self, context: Context, address: u64, size: u64) -> Result<Memory> {
        let (view, _) = self.scene(context)?;
        let memory = view.read(address, size.min(MAX_READ));
        if memory.bytes.is_empty() && size > 0 {
            Err(inaccessible(&view, address))
        } else {
            Ok(memory)
        }
    }

    /// The span of the place whose macros apply.
    pub fn span(&self, context: Context) -> Result<oclemu_source::Span> {
        Ok(self.code()[self.scene(context)?.1].span)
    }

    /// The named variables that a spot sees, innermost scope first.
    fn visible(&self, spot: SpotId) -> Vec<(VariableId, &oclemu_ir::Variable)> {
        let function = self.code().function(spot);
        let scopes = std::iter::successors(Some(self.code()[spot].scope), |scope| {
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
            self.visible(self.scene(context)?.1).into_iter().map(|(_, variable)| &variable.name);
        let globals = self.code().original.globals.iter().map(|global| &global.name);
        Ok(own.chain(globals).filter(|name| !name.is_empty()).cloned().collect())
    }

    fn variable_datum(&self, view: &View, spot: SpotId, id: VariableId, ty: TypeId) -> Datum {
        Datum {
            types: self.code().module.types.clone(),
            ty,
            home: Home::At(view.variable(self.code()[spot].function, id)),
        }
    }

    /// What the call before an `AfterCall` spot gave.
    pub(super) fn returned(
        &self,
        seat: Seat,
        spot: SpotId,
        (id, ty): (VariableId, TypeId),
    ) -> Option<Value> {
        let view = self.view_of(seat)?;
        let mut datum = self.variable_datum(&view, spot, id, ty);
        if let Type::Record(_) = datum.kind() {
            datum.home = Home::At(crate::number::from_bytes(&view.read(datum.address()?, 8).bytes));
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
        let (view, spot) = self.scene(context)?;
        let is_in_kernel = self
            .timeline
            .live(view.group.index)
            .is_some_and(|group| std::ptr::eq(group, view.group));
        let named = |is_parameter: bool| {
            let own = self
                .visible(spot)
                .into_iter()
                .filter(|(_, found)| found.is_parameter == is_parameter);
            own.map(|(id, found)| {
                variable(
                    &view,
                    found.name.clone(),
                    found.name.clone(),
                    &self.variable_datum(&view, spot, id, found.ty),
                    format,
                )
            })
            .collect()
        };
        Ok(match scope {
            Scope::Arguments => named(true),
            Scope::Locals | Scope::Ids if !is_in_kernel => {
                return Err("No work-item's frame is selected.".into());
            }
            Scope::Locals => named(false),
            Scope::Ids => self.ids(&view, spot, format)?,
            Scope::LocalMemory => self.arrays(&view, true, format),
            Scope::Buffers => self.arrays(&view, false, format),
        })
    }

    fn ids(&self, view: &View, spot: SpotId, format: Format) -> Result<Vec<Variable>> {
        let dimensions = self.space().0.dimensions;
        let query = |name: &str| {
            let calls: Vec<_> = (0..dimensions).map(|axis| format!("get_{name}({axis})")).collect();
            let text = if dimensions == 1 {
                calls.concat()
            } else {
                format!("(ulong{dimensions})({})", calls.join(", "))
            };
            Ok(variable(view, name.into(), text.clone(), &self.datum(view, spot, &text)?, format))
        };
        ["global_id", "local_id", "group_id", "global_size", "local_size", "num_groups"]
            .into_iter()
            .map(query)
            .collect()
    }

    /// What the kernel's pointer arguments point to, and its `local` variables.
    fn allocations(&self, view: &View) -> Vec<(String, AddressSpace, Datum)> {
        let (module, types) = (&self.code().original, &self.code().original.types);
        let arguments =
            module.kernel.parameters.iter().enumerate().filter_map(|(index, parameter)| {
                let Type::Pointer { space, .. } = types[parameter.ty] else { return None };
                let pointer = Memory {
                    bytes: self.machine.argument(index)?.to_le_bytes().into(),
                    set: vec![true; 8],
                };
                let pointer =
                    Datum { types: types.clone(), ty: parameter.ty, home: Home::Held(pointer) };
                Some((parameter.name.clone(), space, pointer.pointees(view)?))
            });
        let variables =
            (0..).map(VariableId).zip(&module.functions[module.entry.index()].variables);
        let locals = variables.filter(|(_, variable)| variable.space == AddressSpace::Local).map(
            |(id, variable)| {
                (
                    variable.name.clone(),
                    variable.space,
                    self.variable_datum(view, self.code().first(module.entry), id, variable.ty),
                )
            },
        );
        arguments.chain(locals).collect()
    }

    /// Each goes by its address, since an inner frame does not see the kernel's names.
    fn arrays(&self, view: &View, local: bool, format: Format) -> Vec<Variable> {
        let array = |(name, space, datum): (String, AddressSpace, Datum)| {
            let (mut ty, mut lengths) = (datum.ty, Vec::new());
            while let Type::Array { element, length } = datum.types[ty] {
                lengths.push(length.unwrap_or(0));
                ty = element;
            }
            let inner: String =
                lengths.iter().skip(1).map(|length| format!("[{length}]")).collect();
            let pointer = if inner.is_empty() { "*".into() } else { format!("(*){inner}") };
            let first = format!(
                "*({} {} {pointer}){:#x}ul",
                space.name(),
                datum.types.name(ty),
                datum.address().unwrap_or(0)
            );
            let expression =
                lengths.first().map_or(first.clone(), |length| format!("{first}@{length}"));
            variable(view, name, expression, &datum, format)
        };
        self.allocations(view)
            .into_iter()
            .filter(|(_, space, _)| (*space == AddressSpace::Local) == local)
            .map(array)
            .collect()
    }

    pub fn buffers(&self) -> Result<Vec<BufferInfo>> {
        let (view, _) = self.scene(Context::default())?;
        let parameters = &self.code().original.kernel.parameters;
        let mut buffers: Vec<_> = self
            .allocations(&view)
            .into_iter()
            .map(|(name, space, datum)| {
                let element =
                    if let Type::Array { element, .. } = datum.kind() { element } else { datum.ty };
                let (bytes, index) =
                    (datum.size(), parameters.iter().position(|parameter| parameter.name == name));
                BufferInfo {
                    type_name: format!("{} {}", space.name(), datum.types.name(element)),
                    elements: bytes / datum.types.size(element).max(1),
                    address: datum.address().unwrap_or(0),
                    remarks: index.map_or(Vec::new(), |index| self.remarks(index)),
                    name,
                    bytes,
                }
            })
            .collect();
        for (index, (parameter, argument)) in
            parameters.iter().zip(&self.machine.launch.arguments).enumerate()
        {
            let Argument::Image(buffer, layout) = argument else { continue };
            let [x, y, z] = layout.size;
            buffers.push(BufferInfo {
                name: parameter.name.clone(),
                type_name: format!("{} of {x}x{y}x{z}", layout.kind.name()),
                elements: (x * y * z) as u64,
                bytes: buffer.size as u64,
                address: self.machine.argument(index).unwrap_or(0),
                remarks: self.remarks(index),
            });
        }
        Ok(buffers)
    }

    fn remarks(&self, index: usize) -> Vec<String> {
        let arguments = &self.machine.launch.arguments;
        let (Argument::Buffer(own) | Argument::Image(own, _)) = &arguments[index] else {
            return Vec::new();
        };
        let permission = match own.permission {
            Permission::ReadOnly => Some("read-only"),
            Permission::WriteOnly => Some("write-only"),
            Permission::ReadWrite => None,
        };
        let unset = own
            .storage
            .first_unset(own.offset..own.offset + own.size)
            .map(|at| format!("unset at byte {}", at - own.offset));
        let overlaps = |other: &Argument| {
            matches!(other, Argument::Buffer(other) | Argument::Image(other, _)
            if std::sync::Arc::ptr_eq(&other.storage, &own.storage) && other.offset < own.offset + own.size && own.offset < other.offset + other.size)
        };
        let others = self.code().original.kernel.parameters.iter().zip(arguments).enumerate();
        let aliases = others.filter(|&(other, (_, argument))| other != index && overlaps(argument));
        permission
            .map(String::from)
            .into_iter()
            .chain(unset)
            .chain(aliases.map(|(_, (parameter, _))| format!("overlaps {}", parameter.name)))
            .collect()
    }
}

fn same_line(a: &Progress, b: &Progress) -> bool {
    let line =
        |frame: &Frame| frame.place.as_ref().map(|place| (place.source.key.clone(), place.line));
    if let (Progress::At(a), Progress::At(b)) = (a, b) { line(a) == line(b) } else { a == b }
}

/// In a list, a pointer goes without its type, and a value that cannot be read shows why.
fn variable(
    view: &View,
    name: String,
    expression: String,
    datum: &Datum,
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
