//! Works out what an access costs each warp: `aligned` does the usual ones with vector code, and
//! `any` does all others.

mod aligned;
mod any;

use oclemu_interp::{RegularAccess, Run};
use oclemu_lanes::{Cells, Isa};

use self::any::Units;
use crate::Model;
use crate::model::{Cost, Service};

/// The warps of a batch: each starts at a multiple of the model's width.
pub(crate) struct Warps {
    pub model: Model,
    pub isa: Isa,
    cells: Cells,
    units: Units,
    runs: Vec<Run>,
}

impl Warps {
    pub fn new(model: Model, isa: Isa) -> Self {
        let cells = Cells::new(isa, oclemu_lanes::Warps::new(model.warp));
        Self { model, isa, cells, units: Units::new(model.banks), runs: Vec::new() }
    }

    /// The runs are in the order of their lanes, and each lane touches `size` bytes.
    pub fn cost_of_runs(&mut self, service: Service, size: u32, runs: &[Run]) -> Cost {
        self.units.cost(&self.model, service, size, runs)
    }

    pub fn cost(&mut self, service: Service, size: u32, access: &RegularAccess) -> Cost {
        aligned::cost(self.isa, &mut self.cells, &self.model, service, size, access).unwrap_or_else(
            || {
                access.runs(&mut self.runs);
                self.units.cost(&self.model, service, size, &self.runs)
            },
        )
    }
}
