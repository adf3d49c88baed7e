//! The requests that set each kind of breakpoint.

use std::cell::LazyCell;

use anyhow::{Context as _, Result, bail};
use oclemu_debug::protocol::{Access, Evaluate, Format, Location, Spec, StopOnFindings, Trigger};
use oclemu_interp::{Checks, Kind, Level};
use oclemu_source::SourceFile;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Group;
use super::spec::Options;
use crate::dap::adapter::Adapter;
use crate::dap::sources::Named;
use crate::editor::column_after;

#[derive(Deserialize)]
pub struct SetBreakpoints {
    source: Named,
    breakpoints: Option<Vec<OnLine>>,
    /// The older form of `breakpoints`.
    #[serde(default)]
    lines: Vec<u32>,
}

#[derive(Deserialize)]
struct OnLine {
    line: u32,
    column: Option<u32>,
    #[serde(flatten)]
    options: Options,
}

#[derive(Deserialize)]
pub struct List<T> {
    breakpoints: Vec<T>,
}

#[derive(Deserialize)]
pub struct OnFunction {
    name: String,
    #[serde(flatten)]
    options: Options,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OnData {
    /// `FRAME:EXPRESSION`
    data_id: String,
    access_type: Option<String>,
    #[serde(flatten)]
    options: Options,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DataInfo {
    name: String,
    variables_reference: Option<u64>,
    frame_id: Option<u64>,
}

#[derive(Deserialize)]
pub struct Filters {
    filters: Vec<String>,
}

/// The filter that stands for every kind of warning. Those would line the editor's list.
const WARNINGS: &str = "warning";

fn kinds_of(level: Level) -> impl Iterator<Item = Kind> {
    Kind::ALL.iter().copied().filter(move |kind| kind.level() == level)
}

/// One filter for each kind of finding, and one for the warnings.
pub fn exception_filters() -> Value {
    let filter = |kind: Kind| {
        let label = if kind == Kind::Nan { "NaN" } else { kind.name() };
        json!({"filter": kind.name(), "label": label, "default": Checks::ALL.has(kind)})
    };
    let warnings = json!({"filter": WARNINGS, "label": "warnings", "default": false});
    kinds_of(Level::Finding).map(filter).chain([warnings]).collect()
}

impl Adapter {
    pub fn set_source_breakpoints(&mut self, request: SetBreakpoints) -> Result<Value> {
        let file = self.sources.file(request.source)?;
        let plain = request.lines.into_iter().map(|line| OnLine {
            line,
            column: None,
            options: Options::default(),
        });
        let shift = u32::from(!self.editor.lines_start_at1);
        let on_disk = LazyCell::new(|| SourceFile::read(file.as_ref()).ok());
        let spec = |OnLine { line, column, options }| {
            let line = line.saturating_add(shift);
            let in_characters = |column: u32| {
                let text = on_disk.as_ref().and_then(|file| file.line(line)).unwrap_or_default();
                column_after(text, column.saturating_sub(self.editor.columns_start_at1.into()))
            };
            let spec =
                options.spec(Trigger::Code(Location::Line { file: Some(file.clone()), line }))?;
            Ok(Spec { column: column.map(in_characters), ..spec })
        };
        let specs = request.breakpoints.unwrap_or(plain.collect()).into_iter().map(spec).collect();
        self.replace_breakpoints(Group::Source(file), specs)
    }

    pub fn set_function_breakpoints(&mut self, request: List<OnFunction>) -> Result<Value> {
        let spec = |OnFunction { name, options }| {
            let name = name.trim().to_owned();
            let is_call = oclemu_icd::CALLS.contains(&name.as_str());
            options.spec(if is_call {
                Trigger::Call(name)
            } else {
                // The host's names may have any form, such as `operator()`.
                Trigger::Code(crate::debug::location(&name).unwrap_or(Location::function(&name)))
            })
        };
        self.replace_breakpoints(
            Group::Function,
            request.breakpoints.into_iter().map(spec).collect(),
        )
    }

    pub fn data_breakpoint_info(&mut self, request: DataInfo) -> Result<Value> {
        let (context, value) = match request.variables_reference.filter(|&it| it != 0) {
            Some(reference) => self.child(reference, &request.name)?,
            None => {
                let context = self.context(request.frame_id)?;
                let (expression, format) = (request.name, Format::Natural);
                (context, self.call(Evaluate { context, expression, format, effects: false })?)
            }
        };
        let obstacle = match context.item {
            Some(item) => Some(format!("Choose work-item {item} first, to watch what it sees.")),
            None if !value.assignable && value.address.is_none() => {
                Some(format!("{} is not in memory.", value.expression))
            }
            None => None,
        };
        Ok(json!({
            "dataId": obstacle.is_none().then(|| format!("{}:{}", context.frame, value.expression)),
            "description": obstacle.unwrap_or(value.expression),
            "accessTypes": ["write", "read", "readWrite"],
            "canPersist": false,
        }))
    }

    pub fn set_data_breakpoints(&mut self, request: List<OnData>) -> Result<Value> {
        let spec = |OnData { data_id, access_type, options }| {
            let access = match access_type.as_deref() {
                None | Some("write") => Access::Write,
                Some("read") => Access::Read,
                Some("readWrite") => Access::Any,
                Some(other) => bail!("\"{other}\" is no type of access."),
            };
            let parts =
                data_id.split_once(':').and_then(|(frame, rest)| Some((frame.parse().ok()?, rest)));
            let (frame, expression) =
                parts.context("That dataId did not come from dataBreakpointInfo.")?;
            options.spec(Trigger::Watch { expression: expression.to_owned(), access, frame })
        };
        self.replace_breakpoints(Group::Data, request.breakpoints.into_iter().map(spec).collect())
    }

    pub fn set_exception_filters(&mut self, Filters { mut filters }: Filters) -> Result<Value> {
        let breakpoints = vec![json!({"verified": true}); filters.len()];
        if filters.extract_if(.., |name| name == WARNINGS).count() > 0 {
            filters.extend(kinds_of(Level::Warning).map(|kind| kind.name().into()));
        }
        if let Some(unknown) = filters.iter().find(|name| Kind::from_name(name).is_none()) {
            bail!("There is no exception filter \"{unknown}\".");
        }
        self.breakpoints.filters = Some(filters);
        self.install_filters()?;
        Ok(json!({"breakpoints": breakpoints}))
    }

    pub(super) fn install_filters(&self) -> Result<()> {
        let kinds =
            if self.launch.no_debug { Some(Vec::new()) } else { self.breakpoints.filters.clone() };
        match kinds.filter(|_| self.session.is_some()) {
            Some(kinds) => self.call(StopOnFindings { kinds }),
            None => Ok(()),
        }
    }
}
