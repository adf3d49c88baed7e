//! Requests of our own, for the work-item picker, the heat map and a script's debugger.

use anyhow::{Context as _, Result, ensure};
use oclemu_debug::protocol::{
    Across, Buffers, Cell, Children, Choose, ChooseAcross, Context, CurrentLaunch, Elements,
    EnterNextKernel, Evaluate, Extent, Format, Frames, Grid, StopAtEnd,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::adapter::Adapter;

const MAX_NUMBERS: usize = 1 << 22;

#[derive(Deserialize)]
pub struct ChooseRequest {
    /// `X[,Y[,Z]]`
    item: String,
    /// Takes the work-item to where a grid of this function's frame shows it.
    function: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GridRequest {
    expression: String,
    over: Option<Over>,
    /// The first of these three that is given chooses the frame.
    function: Option<String>,
    variables_reference: Option<u64>,
    frame_id: Option<u64>,
}

#[derive(Deserialize)]
pub struct WriterRequest {
    expression: String,
    function: Option<String>,
    /// A cell of the expression's grid, and the number of its cells.
    cell: u64,
    cells: u64,
}

#[derive(Deserialize)]
pub struct Switch {
    enabled: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Over {
    Launch,
    Group,
    Buffer,
}

impl Adapter {
    pub fn describe_launch(&mut self) -> Result<Value> {
        let launch = self.call(CurrentLaunch {})?.context("No kernel is running.")?;
        let buffers = self.call(Buffers {}).unwrap_or_default();
        Ok(json!({
            "kernel": launch.kernel,
            "global": launch.range.global,
            "local": launch.range.local,
            "offset": launch.range.offset,
            "chosen": launch.chosen,
            "buffers": Vec::from_iter(buffers.iter().map(|buffer| &buffer.name)),
        }))
    }

    pub fn choose(&mut self, ChooseRequest { item, function }: ChooseRequest) -> Result<Value> {
        let item = item.parse()?;
        match function {
            Some(function) => self.call(ChooseAcross { item, frame: self.frame_of(&function)? })?,
            None => drop(self.call(Choose { item: Some(item) })?),
        }
        self.take_events();
        Ok(Value::Null)
    }

    pub fn stop_at_end(&mut self, Switch { enabled }: Switch) -> Result<Value> {
        self.call(StopAtEnd { enabled }).map(|()| Value::Null)
    }

    pub fn enter_next_kernel(&mut self, Switch { enabled }: Switch) -> Result<Value> {
        self.call(EnterNextKernel { enabled }).map(|()| Value::Null)
    }

    /// The number of a function's innermost frame. A kernel's arguments can be seen without one.
    fn frame_of(&self, function: &str) -> Result<usize> {
        let found = self.call(Frames { item: None })?.iter().position(|it| it.function == function);
        let is_kernel =
            self.call(CurrentLaunch {})?.is_some_and(|launch| launch.kernel == function);
        found
            .or(is_kernel.then_some(0))
            .with_context(|| format!("The program is not in {function} now."))
    }

    pub fn grid(&mut self, request: GridRequest) -> Result<Value> {
        let GridRequest { expression, over, function, variables_reference, frame_id } = request;
        self.stop()?;
        let frame = match (&function, variables_reference) {
            (Some(function), _) => self.frame_of(function)?,
            (None, Some(reference)) => self.containers.get(reference)?.context.frame,
            (None, None) => self.context(frame_id)?.frame,
        };
        let context = Context { item: None, frame };
        let over = over.map_or_else(|| self.natural_view(context, &expression), Ok)?;
        let grid = match over {
            Over::Launch => self.call(Across { frame, expression, extent: Extent::Launch })?,
            Over::Group => self.call(Across { frame, expression, extent: Extent::Group })?,
            Over::Buffer => self.call(Elements { context, expression })?,
        };
        ensure!(
            grid.cells() * grid.components <= MAX_NUMBERS,
            "That is more than the limit of {MAX_NUMBERS} numbers. \
             Draw the group, or a part such as a[0]@4096."
        );
        let own = self.call(Frames { item: None })?.into_iter().nth(frame).map(|it| it.function);
        let kernel = self.call(CurrentLaunch {})?.map(|launch| launch.kernel);
        Ok(json!({
            "over": over,
            "function": function.or(own).or(kernel),
            "origin": grid.origin,
            "size": grid.size,
            "scalar": grid.scalar,
            "components": grid.components,
            "values": values(&grid),
            "digits": digits(&grid),
        }))
    }

    /// What has elements is drawn as a buffer, and anything else in each work-item.
    fn natural_view(&self, context: Context, expression: &str) -> Result<Over> {
        let value = self.call(evaluation(context, expression))?;
        let has_elements = value.indexed || value.type_name.contains("image");
        Ok(if has_elements { Over::Buffer } else { Over::Launch })
    }

    /// Goes back to the last write of the element that a cell shows.
    pub fn go_to_writer(&mut self, request: WriterRequest) -> Result<Value> {
        let WriterRequest { expression, function, mut cell, mut cells } = request;
        let frame = function.map_or(Ok(0), |function| self.frame_of(&function))?;
        let context = Context { item: None, frame };
        let mut element = self.call(evaluation(context, &expression))?;
        ensure!(
            element.indexed && cell < cells,
            "Only an element of a buffer or an array has a writer."
        );
        // The rows of an array of arrays are its children.
        while element.indexed && (1..=cells).contains(&element.children) {
            cells /= element.children;
            let (expression, start, format) = (element.expression, cell / cells, Format::Natural);
            let mut found = self.call(Children { context, expression, start, count: 1, format })?;
            element = found.pop().context("There is no such element.")?.value;
            cell %= cells;
            if cells == 1 {
                break;
            }
        }
        self.console.frame = frame;
        self.selected = context;
        let answer = self.command(&format!("why -go {}", element.expression), context)?;
        self.client.say(&format!("{}\n", answer["result"].as_str().unwrap_or_default()));
        self.take_events();
        Ok(answer)
    }
}

fn evaluation(context: Context, expression: &str) -> Evaluate {
    Evaluate { context, expression: expression.into(), format: Format::Natural, effects: false }
}

/// Every component of every cell: a number, or a word for what JSON has no number for.
fn values(grid: &Grid) -> Vec<Value> {
    let value = |(index, bits)| match grid.state(index / grid.components) {
        Cell::Set => json!(crate::data::Shown(grid.scalar_type(), bits)),
        Cell::Unset => json!("unset"),
        Cell::NotReached => json!("not reached"),
    };
    grid.bits().enumerate().map(value).collect()
}

/// The same as text, if any is an integer that a client's doubles would round.
fn digits(grid: &Grid) -> Option<Vec<String>> {
    let is_long =
        !grid.scalar_type().is_float() && grid.numbers().any(|it| it.abs() >= 2f64.powi(53));
    is_long.then(|| grid.bits().map(|bits| grid.number_text(bits, Format::Natural)).collect())
}
