//! Requests of our own, for the work-item picker and the heat map.

use anyhow::{Context as _, Result, ensure};
use oclemu_debug::protocol::{
    Across, Buffers, Cell, Choose, Context, CurrentLaunch, Elements, Extent, Grid,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::adapter::Adapter;

const MAX_NUMBERS: usize = 1 << 22;

#[derive(Deserialize)]
pub struct ChooseRequest {
    /// `X[,Y[,Z]]`
    item: String,
}

#[derive(Deserialize)]
pub struct GridRequest {
    expression: String,
    over: Over,
}

#[derive(Deserialize)]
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

    pub fn choose(&mut self, ChooseRequest { item }: ChooseRequest) -> Result<Value> {
        if self.call(Choose { item: Some(item.parse()?) })? {
            self.went_on();
        }
        Ok(Value::Null)
    }

    pub fn grid(&mut self, GridRequest { expression, over }: GridRequest) -> Result<Value> {
        self.stop()?;
        let grid = match over {
            Over::Launch => self.call(Across { frame: 0, expression, extent: Extent::Launch })?,
            Over::Group => self.call(Across { frame: 0, expression, extent: Extent::Group })?,
            Over::Buffer => self.call(Elements { context: Context::default(), expression })?,
        };
        ensure!(
            grid.cells() * grid.components <= MAX_NUMBERS,
            "That is more than the limit of {MAX_NUMBERS} numbers. \
             Draw the group, or a part such as a[0]@4096."
        );
        Ok(json!({
            "origin": grid.origin,
            "size": grid.size,
            "scalar": grid.scalar,
            "components": grid.components,
            "values": values(&grid),
        }))
    }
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
