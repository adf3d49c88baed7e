//! Expressions and variables in the host's frames.

use rustc_hash::FxHashMap;

use super::HostDebugger;
use super::frames::GdbFrame;
use super::process::Gdb;
use super::record::{Fields, quoted};
use crate::protocol::{
    Children, Context, Error, Evaluate, Format, GdbCommand, Memory, ReadMemory, Request, Response,
    Result, Scope, Value, Variable,
};
use crate::text::unquoted;
use crate::value::part_expression;

/// The most children of a container that a pretty-printer is asked for.
const MAX_PRINTED_CHILDREN: u64 = 1000;

/// The types that digits alone may not have, and that C and OpenCL C spell alike.
const CAST_TYPES: [&str; 5] = ["float", "double", "unsigned int", "long", "unsigned long"];

/// gdb's commands that move the program or change breakpoints. It would not tell us of that.
const OURS: &str = "run r start starti continue c cont step s stepi si next n nexti ni finish fin \
                    until u advance jump signal return kill k detach attach quit q exit break b \
                    tbreak watch rwatch awatch delete d commands define if while python shell";

/// gdb's variable objects at this stop, through which it lists a value's children.
#[derive(Default)]
pub(super) struct Objects(FxHashMap<(GdbFrame, String), serde_json::Value>);

impl Objects {
    pub fn clear(&mut self, gdb: &Gdb) {
        // A child goes with its root.
        for (_, root) in self.0.drain().filter(|(_, object)| !object.text("name").contains('.')) {
            let _ = gdb.command(&format!("-var-delete {}", root.text("name")));
        }
    }
}

/// A value of which only the text is known.
pub(super) fn plain_value(text: String) -> Value {
    // A character is shown as `97 'a'`, and a pointer may be followed by what it points to.
    let first = text.split([' ']).next().unwrap_or_default();
    let is_number = first.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit());
    let is_pointer = text.starts_with('(') && text.contains(") 0x");
    let literal = match text.as_str() {
        "true" | "false" => Some(u8::from(text == "true").to_string()),
        _ if is_pointer => text.split(" <").next().map(String::from),
        _ => is_number.then(|| first.into()),
    };
    Value { text, literal, ..Value::default() }
}

fn assigns(expression: &str) -> bool {
    unquoted(expression).any(|(at, _)| {
        let (before, rest) = expression.split_at(at);
        let compares = before.ends_with(['=', '!', '<', '>']) || rest.starts_with("==");
        rest.starts_with('=') && !compares
            || ["++", "--", "<<=", ">>="].iter().any(|operator| rest.starts_with(operator))
    })
}

fn calls(expression: &str) -> bool {
    let follows_name =
        |at| expression[..at].trim_end().ends_with(|c: char| c.is_alphanumeric() || c == '_');
    unquoted(expression).any(|(at, c)| c == '(' && follows_name(at))
}

fn format_option(format: Format) -> &'static str {
    match format {
        Format::Natural => "",
        Format::Hex => "/x",
        Format::PaddedHex => "/z",
        Format::Signed => "/d",
        Format::Unsigned => "/u",
        Format::Octal => "/o",
        Format::Binary => "/t",
        Format::Char => "/c",
        Format::Float => "/f",
    }
}

/// What follows a value of this type to give its `cl_mem`.
fn handle_member(type_name: &str) -> Option<&'static str> {
    let words = type_name.split([' ', '&']).filter(|it| !["", "const", "struct"].contains(it));
    match Vec::from_iter(words)[..] {
        ["cl_mem"] | ["_cl_mem", "*"] => Some(""),
        ["cl::Buffer" | "cl::Memory"] => Some(".object_"),
        [name] => name.starts_with("cl::Image").then_some(".object_"),
        _ => None,
    }
}

impl HostDebugger {
    /// Serves a request that looks at a frame. What the host's frame does not know may still be an
    /// argument of the kernel that it launches.
    pub(super) fn look(&mut self, request: Request) -> Result<Response> {
        let context = match &request {
            Request::Evaluate(call) => Some(call.context),
            Request::Variables(call) if matches!(call.scope, Scope::Locals | Scope::Arguments) => {
                Some(call.context)
            }
            Request::Children(call) => Some(call.context),
            Request::TypeOf(call) => Some(call.context),
            Request::Printf(call) => Some(call.context),
            Request::ReadMemory(call) => Some(call.context),
            Request::Names(call) => Some(call.context),
            _ => None,
        };
        let Some(frame) = context.and_then(|context| self.gdb_frame(context)) else {
            return self.engines.call(request);
        };
        self.engines.activity.set(Some("Waiting for gdb"));
        let answer = self.look_in_host(frame, request.clone());
        self.engines.activity.set(None);
        answer.or_else(|error| self.engines.call(request).map_err(|_| error))
    }

    fn look_in_host(&mut self, frame: GdbFrame, request: Request) -> Result<Response> {
        Ok(match request {
            Request::Evaluate(call) => Response::Evaluate(self.evaluate(frame, call)?),
            Request::Variables(call) => {
                Response::Variables(self.variables(frame, call.scope, call.format)?)
            }
            Request::Children(call) => Response::Children(self.children(frame, call)?),
            Request::TypeOf(call) => {
                Response::TypeOf(self.type_of(frame, &call.text, call.expand)?)
            }
            Request::Printf(call) => {
                Response::Printf(self.in_frame(frame, &format!("printf {}", call.arguments))?)
            }
            Request::ReadMemory(call) => Response::ReadMemory(self.read(frame, call)?),
            _ => {
                Response::Names(self.list(frame)?.iter().map(|it| it.text("name").into()).collect())
            }
        })
    }

    fn in_frame(&self, frame: GdbFrame, command: &str) -> Result<String> {
        self.gdb.console(&frame.to_string(), command)
    }

    fn type_of(&self, frame: GdbFrame, text: &str, expand: bool) -> Result<String> {
        let said =
            self.in_frame(frame, &format!("{} {text}", if expand { "ptype" } else { "whatis" }))?;
        Ok(said.split_once("type = ").map_or(&*said, |(_, name)| name).trim_end().into())
    }

    fn evaluate(&mut self, frame: GdbFrame, call: Evaluate) -> Result<Value> {
        let Evaluate { expression, format, effects, .. } = call;
        if !effects && assigns(&expression) {
            return Err(
                "This expression would change something. Use print or set var for that.".into()
            );
        }
        let text =
            self.in_frame(frame, &format!("output{} {expression}", format_option(format)))?;
        if assigns(&expression) || calls(&expression) {
            self.variables.clear(&self.gdb);
            let type_name = self.type_of(frame, &expression, false).unwrap_or_default();
            let value = Value { type_name, expression, ..plain_value(text) };
            return Ok(self.with_typed_literal(frame, value, format));
        }
        let object = self.object(frame, &expression).unwrap_or_default();
        Ok(self.with_typed_literal(frame, self.describe(frame, expression, text, &object), format))
    }

    /// Without a cast, the `float` that gdb shows as 0.1 or as 3 would come back as another number.
    fn with_typed_literal(&self, frame: GdbFrame, value: Value, format: Format) -> Value {
        let cast = |digits: &String| {
            let name = self.type_of(frame, &value.expression, true).ok()?;
            let name = name.trim_start_matches("const ").trim_end_matches([' ', '&']);
            CAST_TYPES.contains(&name).then(|| format!("(({name}){digits})"))
        };
        let typed = value.literal.as_ref().filter(|_| format == Format::Natural).and_then(cast);
        Value { literal: typed.or(value.literal), ..value }
    }

    fn object(&mut self, frame: GdbFrame, expression: &str) -> Result<serde_json::Value> {
        let key = (frame, expression.to_owned());
        if let Some(known) = self.variables.0.get(&key) {
            return Ok(known.clone());
        }
        let object =
            self.gdb.command(&format!("-var-create {frame} - * {}", quoted(expression)))?;
        Ok(self.variables.0.entry(key).or_insert(object).clone())
    }

    fn describe(
        &self,
        frame: GdbFrame,
        expression: String,
        text: String,
        object: &serde_json::Value,
    ) -> Value {
        let (type_name, is_printed) = (object.text("type"), object.text("dynamic") == "1");
        let handle = handle_member(type_name).and_then(|member| {
            let digits =
                self.in_frame(frame, &format!("output/u (unsigned long)({expression}){member}"));
            digits.ok()?.parse().ok()
        });
        let children = match is_printed {
            true if object.text("displayhint") == "string" => 0,
            true => MAX_PRINTED_CHILDREN,
            false => object.number("numchild").unwrap_or(0),
        };
        Value {
            type_name: type_name.into(),
            expression,
            children,
            indexed: !is_printed && type_name.ends_with(']'),
            assignable: children == 0 || type_name.ends_with('*'),
            memory_object: handle,
            ..plain_value(text)
        }
    }

    fn list(&self, frame: GdbFrame) -> Result<Vec<serde_json::Value>> {
        let listed = self.gdb.command(&format!("-stack-list-variables {frame} --no-values"))?;
        Ok(listed.list("variables").to_vec())
    }

    fn variables(
        &mut self,
        frame: GdbFrame,
        scope: Scope,
        format: Format,
    ) -> Result<Vec<Variable>> {
        let mut variables = Vec::<Variable>::new();
        for entry in self.list(frame)? {
            let name = entry.text("name").to_owned();
            let is_hidden = variables.iter().any(|inner| inner.name == name);
            if is_hidden || (entry.text("arg") == "1") != (scope == Scope::Arguments) {
                continue;
            }
            let (context, expression) = (Context::default(), name.clone());
            let value =
                self.evaluate(frame, Evaluate { context, expression, format, effects: false });
            let value = value.unwrap_or_else(|error| plain_value(format!("<error: {error}>")));
            variables.push(Variable { name, value });
        }
        Ok(variables)
    }

    fn children(&mut self, frame: GdbFrame, call: Children) -> Result<Vec<Variable>> {
        let Children { expression: whole, start, count, format, .. } = call;
        let parent = self.object(frame, &whole)?;
        let is_class = parent.text("dynamic") != "1" && !parent.text("type").ends_with(']');
        let end = start.saturating_add(count.min(10 * MAX_PRINTED_CHILDREN));
        let objects = match is_class {
            true => {
                self.members(&parent)?.into_iter().take(end as usize).skip(start as usize).collect()
            }
            false => self.child_objects(&parent, &format!("{start} {end}"))?,
        };
        let child = |object: serde_json::Value| {
            let name = match object.text("exp") {
                index if index.parse::<u64>().is_ok() => format!("[{index}]"),
                name => name.to_owned(),
            };
            let expression = match name.chars().next() {
                Some('*') => format!("*({whole})"),
                Some('[') => part_expression(&whole, &name),
                _ => part_expression(&whole, &format!(".{name}")),
            };
            let shown = format!("output{} {expression}", format_option(format));
            let text = (format != Format::Natural).then(|| self.in_frame(frame, &shown).ok());
            let text = text.flatten().unwrap_or_else(|| object.text("value").into());
            let value = self.describe(frame, expression.clone(), text, &object);
            self.variables.0.entry((frame, expression)).or_insert(object);
            Variable { name, value }
        };
        Ok(objects.into_iter().map(child).collect())
    }

    fn child_objects(
        &self,
        parent: &serde_json::Value,
        range: &str,
    ) -> Result<Vec<serde_json::Value>> {
        let command =
            format!("-var-list-children --all-values {} {range}", quoted(parent.text("name")));
        Ok(self.gdb.command(&command)?.list("children").to_vec())
    }

    /// gdb groups the members of a class under its bases, and under `public` and its kin.
    fn members(&self, parent: &serde_json::Value) -> Result<Vec<serde_json::Value>> {
        let mut members = Vec::new();
        for child in self.child_objects(parent, "")? {
            let (name, type_name) = (child.text("exp"), child.text("type"));
            match type_name.is_empty() || name == type_name || name.starts_with("<anonymous") {
                true => members.extend(self.members(&child)?),
                false => members.push(child),
            }
        }
        Ok(members)
    }

    fn read(
        &self,
        frame: GdbFrame,
        ReadMemory { address, size, .. }: ReadMemory,
    ) -> Result<Memory> {
        let read =
            self.gdb.command(&format!("-data-read-memory-bytes {frame} {address} {size}"))?;
        let first = read
            .list("memory")
            .first()
            .filter(|it| it.text("begin").ends_with(&format!("{address:x}")));
        let digits =
            first.ok_or_else(|| Error(format!("Cannot access memory at address {address:#x}")))?;
        let byte = |pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
        let bytes: Vec<_> = digits.text("contents").as_bytes().chunks(2).map_while(byte).collect();
        Ok(Memory { set: vec![true; bytes.len()], bytes })
    }

    pub(super) fn pass_through(
        &mut self,
        GdbCommand { context, line }: GdbCommand,
    ) -> Result<String> {
        let word = line.split_whitespace().next().unwrap_or_default();
        if OURS.split_whitespace().any(|own| own == word) {
            return Err(Error(format!(
                "\"{word}\" cannot be passed to gdb. Use the command of this prompt."
            )));
        }
        let innermost =
            self.frames.as_ref().map(|it| GdbFrame { thread: it.thread, level: it.hidden });
        let frame = self.gdb_frame(context).or(innermost).map(|frame| frame.to_string());
        self.variables.clear(&self.gdb);
        self.gdb.console(&frame.unwrap_or_default(), &line)
    }
}
