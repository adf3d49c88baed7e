//! Hovers, watches and the debug console, which takes expressions and the prompt's commands.

use anyhow::{Context as _, Result};
use oclemu_debug::protocol::{Context, Evaluate, Format, Names};
use serde::Deserialize;
use serde_json::{Value, json};

use super::adapter::{Adapter, NOT_LAUNCHED, Phase};
use super::transport::plain;
use super::variables::ValueFormat;
use crate::debug::{self, Flow};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EvaluateRequest {
    expression: String,
    frame_id: Option<u64>,
    context: Option<String>,
    #[serde(default)]
    format: ValueFormat,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Completions {
    text: String,
    column: usize,
    frame_id: Option<u64>,
}

impl Adapter {
    pub fn evaluate(&mut self, request: EvaluateRequest) -> Result<Value> {
        let (context, text) = (self.context(request.frame_id)?, request.expression.trim());
        let format = request.format.into();
        if request.context.as_deref() != Some("repl") {
            return self.value_of(text, context, format, false);
        }
        if self.console.scripts.is_collecting() {
            return self.command(text, context);
        }
        // Only the prompt knows the earlier values.
        if text.starts_with('$') {
            return self.command(&format!("print {text}"), context);
        }
        // `n` and `i` are commands, but more often variables: a name that is in scope comes first.
        let is_command = self.console.is_command(text);
        if !is_command || self.starts_with_known_name(text, context) {
            let value = self.value_of(text, context, format, true);
            if value.is_ok() || !is_command {
                self.values_may_have_changed();
                return value;
            }
        }
        self.command(text, context)
    }

    fn value_of(
        &mut self,
        text: &str,
        context: Context,
        format: Format,
        effects: bool,
    ) -> Result<Value> {
        let value =
            self.call(Evaluate { context, expression: text.to_owned(), format, effects })?;
        Ok(self.describe_value("result", &value, context))
    }

    fn starts_with_known_name(&self, text: &str, context: Context) -> bool {
        let word = text.split(|c: char| !c.is_alphanumeric() && c != '_').next();
        self.call(Names { context })
            .is_ok_and(|names| names.iter().any(|name| Some(&**name) == word))
    }

    pub fn command(&mut self, line: &str, context: Context) -> Result<Value> {
        // Follow the frame that the editor selects, but let `up` and `frame` hold until it does.
        if std::mem::replace(&mut self.selected, context) != context {
            self.console.frame = context.frame;
        }
        if let Some(item) = context.item {
            self.client.say(&format!(
                "Commands act on the chosen work-item. \
                 \"item {item}\" chooses the one that is selected.\n"
            ));
        }
        let (was_collecting, mut output) = (self.console.scripts.is_collecting(), String::new());
        let flow =
            self.console.execute(self.session.as_ref().context(NOT_LAUNCHED)?, line, &mut output);
        self.follow(flow).inspect_err(|_| self.client.say(&output))?;
        if !was_collecting && self.console.scripts.is_collecting() {
            output += debug::HOW_TO_END;
        }
        Ok(json!({"result": plain(output.trim_end()), "variablesReference": 0}))
    }

    /// Whether a line of a sourced file, or of a breakpoint's commands, can be carried out now.
    pub fn has_queued(&self) -> bool {
        let is_moving = matches!(self.phase, Phase::Running | Phase::Switching(_));
        !is_moving && self.session.is_some() && self.console.scripts.has_waiting()
    }

    pub fn run_queued(&mut self) {
        let Some(session) = &self.session else { return };
        let mut output = String::new();
        let flow = self.console.execute_waiting(session, &mut output);
        self.client.say(&output);
        if let Err(error) = self.follow(flow) {
            self.client.say(&format!("{error:#}\n"));
        }
        self.send_deferred();
    }

    /// Tells the editor what a command has done.
    fn follow(&mut self, flow: Result<Flow>) -> Result<()> {
        self.mirror_breakpoints();
        match flow? {
            Flow::Done => self.values_may_have_changed(),
            Flow::Running => self.went_on(),
            Flow::Quit => drop(self.terminate()?),
        }
        Ok(())
    }

    /// The program moves for a reason that the editor does not know to be a move.
    pub fn went_on(&mut self) {
        self.enter(Phase::Running);
        let body = self.threads.all_continued();
        self.after_response("continued", body);
    }

    pub fn completions(&mut self, request: Completions) -> Result<Value> {
        let Completions { text, column, frame_id } = request;
        let context = self.context(frame_id)?;
        let first = usize::from(self.editor.columns_start_at1);
        let typed: Vec<_> = text.encode_utf16().take(column.saturating_sub(first)).collect();
        let typed = String::from_utf16_lossy(&typed);
        let targets = |prefix: &str| {
            let line = format!("{prefix}{typed}");
            let (start, words) = self
                .session
                .as_ref()
                .map(|it| debug::complete(it, context, &line))
                .unwrap_or_default();
            let length = line[start..].encode_utf16().count();
            words.into_iter().map(move |word| (word, length))
        };
        let is_command = typed.contains(' ') && self.console.is_command(&typed);
        let as_expression = targets("print ").filter(|_| !is_command);
        let end = first + typed.encode_utf16().count();
        let target = |(label, length): (String, usize)| {
            let start = end.saturating_sub(length);
            json!({"label": label, "start": start, "length": length})
        };
        Ok(json!({"targets": Vec::from_iter(targets("").chain(as_expression).map(target))}))
    }
}
