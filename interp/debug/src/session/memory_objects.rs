//! Shows a host's `cl_mem` as its contents, and lets an expression in the host's frames index one.
//!
//! Whoever evaluates in a host's frame marks such values with their handle. An expression that uses
//! one is rewritten for the engine: the memory object by its name in a kernel, and the host's other
//! variables, or elements of further memory objects, by their values.

use super::Session;
use crate::protocol::{
    AddBreakpoint, Breakpoint, Call, Children, Context, Elements, Evaluate, Format, Frames,
    InMemoryObject, MemoryObject, MemoryObjectInfo, Request, Response, Result, Trigger, Value,
    Variable, WatchMemoryObject,
};
use crate::text::unquoted;

/// An expression for the engine that uses one memory object.
struct Rewritten {
    handle: u64,
    text: String,
    /// What the host calls the memory object, and what the kernel does.
    names: (String, String),
}

impl Session {
    pub(super) fn call_with_contents(&self, request: Request) -> Result<Response> {
        match request {
            Request::Evaluate(call) => self.evaluate(call).map(Response::Evaluate),
            Request::Children(call) => self.children(call).map(Response::Children),
            Request::Variables(call) => {
                let format = call.format;
                Ok(Response::Variables(self.all_contents(self.ask(call)?, format)))
            }
            Request::Elements(call) => match self.rewrite(call.context, &call.expression) {
                Some(Rewritten { handle, text, .. }) => {
                    self.inside(handle, Elements { context: Context::default(), expression: text })
                }
                None => self.ask(call),
            }
            .map(Response::Elements),
            Request::AddBreakpoint(call) => self.add_breakpoint(call).map(Response::AddBreakpoint),
            request => self.send(request),
        }
    }

    fn ask<C: Call>(&self, call: C) -> Result<C::Answer> {
        C::answer(self.send(call.into())?)
    }

    fn inside<C: Call>(&self, handle: u64, call: C) -> Result<C::Answer> {
        C::answer(*self.ask(InMemoryObject { handle, request: Box::new(call.into()) })?)
    }

    fn evaluate(&self, call: Evaluate) -> Result<Value> {
        let as_host = || self.ask(call.clone()).map(|value| self.contents(value, call.format));
        let rewrite = || self.rewrite(call.context, &call.expression);
        // Python indexes an array too, but reads nothing. A call must not be made twice.
        let only_indexes = call.expression.contains('[') && !call.expression.contains('(');
        let Rewritten { handle, text, .. } = match only_indexes.then(rewrite) {
            Some(Some(rewritten)) => rewritten,
            Some(None) => return as_host(),
            None => match as_host() {
                Err(error) => rewrite().ok_or(error)?,
                value => return value,
            },
        };
        let inner = Evaluate { context: Context::default(), expression: text, ..call };
        Ok(Value { expression: call.expression, address: None, ..self.inside(handle, inner)? })
    }

    fn add_breakpoint(&self, call: AddBreakpoint) -> Result<Breakpoint> {
        if let Trigger::Watch { expression, frame, .. } = &call.spec.trigger
            && let Some(Rewritten { handle, text, .. }) =
                self.rewrite(Context { item: None, frame: *frame }, expression)
        {
            return self.ask(WatchMemoryObject { handle, expression: text, spec: call.spec });
        }
        self.ask(call)
    }

    fn children(&self, call: Children) -> Result<Vec<Variable>> {
        let Some(Rewritten { handle, text, names }) = self.rewrite(call.context, &call.expression)
        else {
            let format = call.format;
            return Ok(self.all_contents(self.ask(call)?, format));
        };
        let inner = Children { context: Context::default(), expression: text, ..call };
        let mut children = self.inside(handle, inner)?;
        for Variable { value, .. } in &mut children {
            value.expression = value.expression.replacen(&names.1, &names.0, 1);
            value.address = None;
        }
        Ok(children)
    }

    fn all_contents(&self, variables: Vec<Variable>, format: Format) -> Vec<Variable> {
        let show =
            |Variable { name, value }| Variable { name, value: self.contents(value, format) };
        variables.into_iter().map(show).collect()
    }

    /// A handle that is null, unset or released stays as the host's debugger shows it.
    fn contents(&self, value: Value, format: Format) -> Value {
        let read = |handle| {
            let expression = self.ask(MemoryObject { handle })?.contents;
            let context = Context::default();
            self.inside(handle, Evaluate { context, expression, format, effects: false })
        };
        match value.memory_object.map(read) {
            Some(Ok(Value { text, type_name, children, indexed, .. })) => {
                let type_name = format!("{} of {type_name}", value.type_name);
                Value { text, type_name, children, indexed, literal: None, ..value }
            }
            _ => value,
        }
    }

    /// Nothing unless the expression is in a frame of the host, and uses a memory object.
    fn rewrite(&self, context: Context, expression: &str) -> Option<Rewritten> {
        let frames = self.ask(Frames { item: context.item }).ok()?;
        frames.get(context.frame)?.host_module.as_ref()?;
        let value_of = |text: &str| {
            let (expression, format) = (text.to_owned(), Format::Natural);
            self.ask(Evaluate { context, expression, format, effects: false }).ok()
        };
        let (mut text, mut done, mut found) = (String::new(), 0, None::<(u64, _)>);
        for start in name_starts(expression) {
            if start < done {
                continue;
            }
            let mut longest: Option<(Value, usize)> = None;
            for end in path_ends(&expression[start..]).into_iter().map(|length| start + length) {
                let is_memory = longest.as_ref().is_some_and(|it| it.0.memory_object.is_some());
                let value = (!is_memory || !expression[..end].ends_with(']'))
                    .then(|| value_of(&expression[start..end]));
                let Some(value) = value.flatten() else { break };
                longest = Some((value, end));
            }
            let Some((mut value, mut end)) = longest else { continue };
            let first = found.as_ref().map(|(handle, _)| *handle);
            if first.zip(value.memory_object).is_some_and(|(first, this)| first != this) {
                end = start + path_ends(&expression[start..]).pop()?;
                let (expression, format) = (expression[start..end].into(), Format::Natural);
                let element = Evaluate { context, expression, format, effects: false };
                value = self.evaluate(element).ok().filter(|it| it.memory_object.is_none())?;
            }
            let path = &expression[start..end];
            let replacement = match (value.memory_object, value.literal) {
                (Some(handle), _) => {
                    let MemoryObjectInfo { name, contents } =
                        self.ask(MemoryObject { handle }).ok()?;
                    found = Some((handle, (path.to_owned(), name.clone())));
                    if path == expression.trim() { contents } else { name }
                }
                (None, Some(literal)) => format!("({literal})"),
                (None, None) => continue,
            };
            text += &(expression[done..start].to_owned() + &replacement);
            done = end;
        }
        let (handle, names) = found?;
        Some(Rewritten { handle, text: text + &expression[done..], names })
    }
}

fn is_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Where the names start that are not those of members.
fn name_starts(text: &str) -> impl Iterator<Item = usize> {
    let starts = |&(at, c): &(usize, char)| {
        let before = &text[..at];
        let continues =
            before.ends_with(is_name) || before.ends_with('.') || before.ends_with("->");
        is_name(c) && !c.is_ascii_digit() && !continues
    };
    unquoted(text).filter(starts).map(|(at, _)| at)
}

/// The lengths of `a`, `a.b` and `a.b[i]`, in a text that starts with `a.b[i]`.
fn path_ends(text: &str) -> Vec<usize> {
    let name_end = |from: usize| text.len() - text[from..].trim_start_matches(is_name).len();
    let next = |&end: &usize| match &text.as_bytes()[end..] {
        [b'.', ..] => Some(name_end(end + 1)),
        [b'-', b'>', ..] | [b':', b':', ..] => Some(name_end(end + 2)),
        [b'[', ..] => {
            let mut depth = 0;
            let closes = |&(_, c): &(usize, char)| {
                depth += i32::from(c == '[') - i32::from(c == ']');
                depth == 0
            };
            text[end..].char_indices().find(closes).map(|(at, _)| end + at + 1)
        }
        _ => None,
    };
    let ends = std::iter::successors(Some(name_end(0)), next);
    ends.filter(|&end| !text[end..].starts_with("::")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_cut_at_members_and_indices() {
        let text = "1e3f + self->bufs[i[0]].x * n";
        assert_eq!(Vec::from_iter(name_starts(text)), [7, 18, 28]);
        assert_eq!(path_ends(&text[7..]), [4, 10, 16, 18]);
    }
}
