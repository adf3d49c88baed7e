//! Works out what an access costs each warp: `aligned` does the usual ones with vector code, and
//! `any` does all others.

mod aligned;
mod any;

use oclemu_interp::{Isa, RegularAccess, Run};

use self::any::Units;
use crate::Model;
use crate::model::{Cost, Service};

/// The warps of a batch: each starts at a multiple of the model's width.
pub(crate) struct Warps {
    pub model: Model,
    pub isa: Isa,
    units: Units,
    runs: Vec<Run>,
}

impl Warps {
    pub fn new(model: Model, isa: Isa) -> Self {
        Self { model, isa, units: Units::new(model.banks), runs: Vec::new() }
    }

    /// The runs are in the order of their lanes, and each lane touches `size` bytes.
    pub fn cost_of_runs(&mut self, service: Service, size: u32, runs: &[Run]) -> Cost {
        self.units.cost(&self.model, service, size, runs)
    }

    pub fn cost(&mut self, service: Service, size: u32, access: &RegularAccess) -> Cost {
        aligned::cost(self.isa, &self.model, service, size, access).unwrap_or_else(|| {
            self.runs.clear();
            access.for_each_run(|run| self.runs.push(run));
            self.units.cost(&self.model, service, size, &self.runs)
        })
    }
}
