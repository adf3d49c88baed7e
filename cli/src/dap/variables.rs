//! Scopes, variables and memory.

use std::ops::Range;

use anyhow::{Context as _, Result, bail};
use base64::Engine;
use oclemu_debug::Session;
use oclemu_debug::protocol::{
    self, Children, Context, CurrentLaunch, Evaluate, Format, Frames, ReadMemory, Scope, Variable,
    Variables,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::adapter::Adapter;

/// For an editor that asks for more elements than this without paging, they are put in ranges.
const PAGE: u64 = 1000;
const MAX_READ_BYTES: u64 = 16 << 20;

/// What a `variablesReference` stands for.
#[derive(Clone)]
pub struct Container {
    pub context: Context,
    contents: Contents,
}

#[derive(Clone)]
enum Contents {
    Scope(Scope),
    Children { of: String, range: Range<u64>, indexed: bool },
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct ValueFormat {
    hex: bool,
}

impl From<ValueFormat> for Format {
    fn from(format: ValueFormat) -> Self {
        if format.hex { Self::Hex } else { Self::Natural }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ScopesRequest {
    frame_id: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VariablesRequest {
    variables_reference: u64,
    filter: Option<String>,
    #[serde(default)]
    start: u64,
    #[serde(default)]
    count: u64,
    #[serde(default)]
    format: ValueFormat,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetVariable {
    variables_reference: u64,
    name: String,
    value: String,
    #[serde(default)]
    format: ValueFormat,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetExpression {
    expression: String,
    value: String,
    frame_id: Option<u64>,
    #[serde(default)]
    format: ValueFormat,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReadRequest {
    memory_reference: String,
    #[serde(default)]
    offset: i64,
    count: u64,
}

impl Adapter {
    pub fn scopes(&mut self, ScopesRequest { frame_id }: ScopesRequest) -> Result<Value> {
        let context = self.frames.get(frame_id)?;
        let frames = self.call(Frames { item: context.item })?;
        let depth = frames.iter().filter(|frame| frame.host_module.is_none()).count();
        let in_kernel = context.frame < depth;
        let has_launch = self.call(CurrentLaunch {})?.is_some();
        let has_variables = frames.get(context.frame).is_some_and(|frame| {
            in_kernel || frame.place.is_some() && self.session().is_ok_and(Session::has_host_values)
        });
        // The kernel's own frame knows its memory by name.
        let of_kernel = Context { frame: depth.saturating_sub(1), ..context };
        let scopes = [
            (has_variables, context, Scope::Locals, "Locals", Some("locals")),
            (
                has_variables || frames.is_empty(),
                context,
                Scope::Arguments,
                "Arguments",
                Some("arguments"),
            ),
            (in_kernel, context, Scope::Ids, "Work-item", None),
            (in_kernel, of_kernel, Scope::LocalMemory, "Local memory", None),
            (in_kernel || depth == 0 && has_launch, of_kernel, Scope::Buffers, "Buffers", None),
        ];
        let described =
            scopes.into_iter().filter(|it| it.0).map(|(_, context, scope, name, hint)| {
                let container = Container { context, contents: Contents::Scope(scope) };
                json!({
                    "name": name,
                    "presentationHint": hint,
                    "variablesReference": self.containers.add(container),
                    "expensive": false,
                })
            });
        Ok(json!({"scopes": Vec::from_iter(described)}))
    }

    pub fn variables(&mut self, request: VariablesRequest) -> Result<Value> {
        let container = self.containers.get(request.variables_reference)?;
        let is_indexed = matches!(container.contents, Contents::Children { indexed: true, .. });
        if request.filter.is_some_and(|filter| (filter == "indexed") != is_indexed) {
            return Ok(json!({"variables": []}));
        }
        if let Contents::Children { of, range, indexed: true } = &container.contents
            && (request.start, request.count) == (0, 0)
            && range.end - range.start > PAGE
        {
            return Ok(json!({"variables": self.ranges(container.context, of, range.clone())}));
        }
        let count = if request.count == 0 { u64::MAX } else { request.count };
        let found = self.contents(&container, request.start, count, request.format.into())?;
        let described = found.into_iter().map(|Variable { name, value }| {
            let mut object = self.describe_value("value", &value, container.context);
            (object["name"], object["evaluateName"]) = (json!(name), json!(value.expression));
            object["presentationHint"] =
                json!((!value.assignable).then(|| json!({"attributes": ["readOnly"]})));
            object
        });
        Ok(json!({"variables": Vec::from_iter(described)}))
    }

    fn contents(
        &self,
        of: &Container,
        skip: u64,
        count: u64,
        format: Format,
    ) -> Result<Vec<Variable>> {
        let context = of.context;
        match &of.contents {
            &Contents::Scope(scope) => {
                let all = self.call(Variables { context, scope, format })?;
                Ok(all.into_iter().skip(skip as usize).take(count as usize).collect())
            }
            Contents::Children { of, range, .. } => {
                let start = range.start.saturating_add(skip).min(range.end);
                let count = count.min(range.end - start);
                self.call(Children { context, expression: of.clone(), start, count, format })
            }
        }
    }

    /// Splits many elements into at most a page of ranges.
    fn ranges(&mut self, context: Context, of: &str, all: Range<u64>) -> Vec<Value> {
        let size = PAGE.pow((all.end - all.start - 1).ilog(PAGE));
        let range = |start: u64| {
            let range = start..all.end.min(start + size);
            let name = format!("[{start}..{}]", range.end - 1);
            let contents = Contents::Children { of: of.to_owned(), range, indexed: true };
            let reference = self.containers.add(Container { context, contents });
            json!({"name": name, "value": "", "variablesReference": reference})
        };
        all.clone().step_by(size as usize).map(range).collect()
    }

    /// A value as the protocol gives it, with its text under `key`.
    pub fn describe_value(
        &mut self,
        key: &str,
        value: &protocol::Value,
        context: Context,
    ) -> Value {
        let (of, indexed) = (value.expression.clone(), value.indexed);
        let contents = Contents::Children { of, range: 0..value.children, indexed };
        let count = (value.children > 0).then_some(value.children.min(i32::MAX as u64));
        let reference = count.map_or(0, |_| self.containers.add(Container { context, contents }));
        let memory = |address| match context.item {
            // Each work-item has its own memory at a private address.
            Some(item) => format!("{address:#x}@{item}"),
            None => format!("{address:#x}"),
        };
        json!({
            key: value.text,
            "type": value.type_name,
            "variablesReference": reference,
            "indexedVariables": count.filter(|_| indexed),
            "namedVariables": count.filter(|_| !indexed),
            "memoryReference": value.address.map(memory),
        })
    }

    /// The child of a container that has a name.
    pub fn child(&self, reference: u64, name: &str) -> Result<(Context, protocol::Value)> {
        let container = self.containers.get(reference)?;
        let (skip, count) =
            match (&container.contents, name.trim_matches(['[', ']']).parse::<u64>()) {
                (Contents::Children { range, indexed: true, .. }, Ok(index)) => {
                    (index.wrapping_sub(range.start), 1)
                }
                _ => (0, PAGE),
            };
        let mut children = self.contents(&container, skip, count, Format::Natural)?.into_iter();
        let child = children.find(|child| count == 1 || child.name == name);
        Ok((
            container.context,
            child.with_context(|| format!("There is no \"{name}\" here."))?.value,
        ))
    }

    pub fn set_variable(&mut self, request: SetVariable) -> Result<Value> {
        let (context, child) = self.child(request.variables_reference, &request.name)?;
        self.assign(context, &child.expression, &request.value, request.format)
    }

    pub fn set_expression(&mut self, request: SetExpression) -> Result<Value> {
        self.assign(
            self.context(request.frame_id)?,
            &request.expression,
            &request.value,
            request.format,
        )
    }

    fn assign(
        &mut self,
        context: Context,
        target: &str,
        text: &str,
        format: ValueFormat,
    ) -> Result<Value> {
        let evaluate = |expression, effects| {
            self.call(Evaluate { context, expression, format: format.into(), effects })
        };
        let before = evaluate(target.to_owned(), false)?;
        // A value is edited as it is shown: in braces, or as a word that C does not have.
        let value = match text.trim() {
            list if list.starts_with('{') => format!("({}){list}", before.type_name),
            word @ ("nan" | "inf" | "-inf") if evaluate(word.into(), false).is_err() => {
                word.replace("nan", "NAN").replace("inf", "INFINITY")
            }
            text if has_outer_comma(text) => bail!("Put a list in braces, and write 1.5 for 1,5."),
            text => text.into(),
        };
        evaluate(format!("({target}) = {value}"), true)?;
        let after = evaluate(target.to_owned(), false)?;
        self.values_may_have_changed();
        Ok(self.describe_value("value", &after, context))
    }

    pub fn values_may_have_changed(&mut self) {
        if self.editor.supports_invalidated_event {
            self.after_response("invalidated", json!({"areas": ["variables"]}));
        }
    }

    pub fn read_memory(&mut self, request: ReadRequest) -> Result<Value> {
        let mut parts = request.memory_reference.splitn(2, '@');
        let digits = parts.next().and_then(|address| address.strip_prefix("0x"));
        let base = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok());
        let base = base
            .with_context(|| format!("\"{}\" is no memory reference.", request.memory_reference))?;
        let context = Context { item: parts.next().map(str::parse).transpose()?, frame: 0 };
        let (address, size) =
            (base.wrapping_add_signed(request.offset), request.count.min(MAX_READ_BYTES));
        self.stop()?;
        // An editor reads whole pages around an address, most of which lie in no allocation.
        let bytes = self.call(ReadMemory { context, address, size }).unwrap_or_default().bytes;
        let is_readable = |at: u64| {
            self.call(ReadMemory { context, address: address.wrapping_add(at), size: 1 }).is_ok()
        };
        // Those before the allocation are counted up to its start, where the next read will work.
        let (mut known_bad, mut unreadable) = (0, size - bytes.len() as u64);
        let to_base = base.wrapping_sub(address).min(size.saturating_sub(1));
        if bytes.is_empty() && is_readable(to_base) {
            unreadable = to_base;
            while unreadable - known_bad > 1 {
                let middle = known_bad.midpoint(unreadable);
                *(if is_readable(middle) { &mut unreadable } else { &mut known_bad }) = middle;
            }
        }
        Ok(json!({
            "address": format!("{address:#x}"),
            "data": base64::prelude::BASE64_STANDARD.encode(&bytes),
            "unreadableBytes": unreadable,
        }))
    }
}

/// An assignment would take only what stands before such a comma.
fn has_outer_comma(text: &str) -> bool {
    let mut depth = 0;
    oclemu_debug::unquoted(text).any(|(_, c)| {
        depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
        c == ',' && depth == 0
    })
}
