//! Reads the cells of a [`Grid`].

use oclemu_interp::NdRange;
use oclemu_ir::{Scalar, bits_from_bytes};

use crate::number;
use crate::protocol::{Cell, Format, Grid, Id};

impl Grid {
    pub fn cells(&self) -> usize {
        self.states.len()
    }

    pub fn state(&self, cell: usize) -> Cell {
        [Cell::NotReached, Cell::Set, Cell::Unset][usize::from(self.states[cell])]
    }

    pub fn id(&self, cell: usize) -> Id {
        let at = NdRange::coordinates(cell as u64, self.size);
        Id(std::array::from_fn(|axis| self.origin.0[axis] + at[axis]))
    }

    pub fn scalar_type(&self) -> Scalar {
        number::scalar_named(&self.scalar).unwrap_or(Scalar::U8)
    }

    pub fn bytes(&self, cell: usize) -> &[u8] {
        let size = self.scalar_type().bytes() as usize * self.components;
        &self.data[cell * size..][..size]
    }

    /// The raw bits of every component of every cell.
    pub fn bits(&self) -> impl Iterator<Item = u64> {
        self.data.chunks_exact(self.scalar_type().bytes() as usize).map(bits_from_bytes)
    }

    /// Every component of every cell; NaN for a cell that has no value.
    pub fn numbers(&self) -> impl Iterator<Item = f64> {
        let scalar = self.scalar_type();
        self.bits().enumerate().map(move |(index, bits)| {
            match self.state(index / self.components) {
                Cell::Set => scalar.to_f64(bits),
                Cell::NotReached | Cell::Unset => f64::NAN,
            }
        })
    }

    /// One component, as `print` writes it.
    pub fn number_text(&self, bits: u64, format: Format) -> String {
        number::text(self.scalar_type(), bits, format)
    }

    pub fn text(&self, cell: usize, format: Format) -> String {
        let parts = self.bytes(cell).chunks_exact(self.scalar_type().bytes() as usize);
        let parts: Vec<_> =
            parts.map(|part| self.number_text(bits_from_bytes(part), format)).collect();
        match self.state(cell) {
            Cell::NotReached => "not reached".into(),
            Cell::Unset => number::UNSET.into(),
            Cell::Set if self.components == 1 => parts.concat(),
            Cell::Set => format!("{{{}}}", parts.join(", ")),
        }
    }
}
