//! One value for each work-item, or for each element of an array.

use std::array::from_fn;

use oclemu_frontend::Expression;
use oclemu_interp::{Checks, Kind, NdRange, Storage, WorkItem};
use oclemu_ir::{Scalar, Type, TypeId, Types};

use super::Run;
use super::switch::point;
use crate::client::Client;
use crate::code::probe::{ExecutionPoint, Samples};
use crate::machine::View;
use crate::protocol::{Cell, Context, Error, Extent, Grid, Id, Result};
use crate::timeline::Groups;
use crate::value::{TypedValue, evaluate};

const MAX_BYTES: u64 = 2 << 30;

impl Grid {
    fn empty(origin: Id, size: [u64; 3], scalar: Scalar, components: usize) -> Result<Self> {
        let cells: u64 = size.iter().product();
        let bytes = cells.saturating_mul(u64::from(scalar.bytes()) * components as u64);
        if bytes > MAX_BYTES {
            return Err(Error(format!(
                "That is more than the limit of {} GiB of values.",
                MAX_BYTES >> 30
            )));
        }
        let (data, states) =
            (vec![0; bytes as usize], vec![Cell::NotReached as u8; cells as usize]);
        Ok(Self { origin, size, scalar: scalar.name().into(), components, data, states })
    }

    /// Gives a cell its bytes, or marks it as unset.
    fn fill(&mut self, cell: usize, bytes: Option<&[u8]>) {
        let size = self.data.len() / self.states.len();
        let own = &mut self.data[cell * size..][..size];
        match bytes {
            Some(bytes) => own.copy_from_slice(&bytes[..size]),
            None => own.fill(0),
        }
        self.states[cell] = if bytes.is_some() { Cell::Set } else { Cell::Unset } as u8;
    }
}

fn numeric(types: &Types, ty: TypeId) -> Result<(Scalar, usize)> {
    let (scalar, count) = types.values(ty).ok_or_else(|| {
        format!(
            "A value of type {} is no number or vector. Name a member or an element.",
            types.name(ty)
        )
    })?;
    Ok((scalar, count.into()))
}

impl Run {
    pub fn across(
        &mut self,
        client: &Client,
        frame: usize,
        text: &str,
        extent: Extent,
    ) -> Result<Grid> {
        let view = self
            .focus
            .and_then(|work_item| self.view_of(work_item))
            .ok_or("No work-item is stopped in the kernel.")?;
        let wanted = point(&view, frame);
        let &(stop_point, _) = wanted.last().ok_or("No work-item's frame is selected.")?;
        let expression = self.code().compile(stop_point, text)?;
        if expression.has_effects
            && !evaluate(&view, self.code()[stop_point].function, &expression)?.stores.is_empty()
        {
            return Err("This expression would change something.".into());
        }
        let (scalar, components) = numeric(&expression.types, expression.ty)?;
        let (origin, size) = self.bounds(extent, view.group.index)?;
        let mut grid = Grid::empty(origin, size, scalar, components)?;

        let own = view.group.index;
        let mut others = self.groups_in(origin, size);
        others.remove(&(own..own + 1));
        if !others.is_empty() {
            self.sample(client, &mut grid, &wanted, &expression, &others)?;
        }
        for work_item in
            (0..self.space().lanes(own)).map(|lane| WorkItem { group: own, local: lane })
        {
            let id = self.space().id(work_item).0;
            let cell = NdRange::linear(from_fn(|axis| id[axis].wrapping_sub(origin.0[axis])), size);
            let Some((cell, view)) = cell.zip(self.view_of(work_item)) else { continue };
            let skip = view.stack().len().checked_sub(wanted.len());
            if skip.is_some_and(|skip| point(&view, skip) == wanted) {
                let evaluated = evaluate(&view, self.code()[stop_point].function, &expression);
                let memory = evaluated.and_then(|evaluated| {
                    evaluated.datum.read(&view, u64::from(scalar.bytes()) * components as u64)
                });
                grid.fill(
                    cell as usize,
                    memory
                        .as_ref()
                        .ok()
                        .filter(|memory| !memory.set.contains(&false))
                        .map(|memory| &memory.bytes[..]),
                );
            }
        }
        Ok(grid)
    }

    fn bounds(&self, extent: Extent, own: u64) -> Result<(Id, [u64; 3])> {
        let space = self.space();
        let of_group = |group| (space.id(WorkItem { group, local: 0 }), space.group_size(group));
        Ok(match extent {
            Extent::Group => of_group(own),
            Extent::OtherGroup(id) => of_group(space.group(id)?),
            Extent::Launch => (Id(space.0.offset), space.0.global),
            Extent::Range(a, b) => {
                space.work_item(a).and(space.work_item(b))?;
                (
                    Id(from_fn(|axis| a.0[axis].min(b.0[axis]))),
                    from_fn(|axis| a.0[axis].abs_diff(b.0[axis]) + 1),
                )
            }
        })
    }

    fn groups_in(&self, origin: Id, size: [u64; 3]) -> Groups {
        let range = self.space().0;
        let group_at = |step: [u64; 3]| {
            from_fn(|axis| (origin.0[axis] + step[axis] - range.offset[axis]) / range.local[axis])
        };
        let (first, last): ([u64; 3], [u64; 3]) =
            (group_at([0; 3]), group_at(size.map(|size| size - 1)));
        let rows = (first[2]..=last[2]).flat_map(|z| {
            (first[1]..=last[1]).filter_map(move |y| NdRange::linear([0, y, z], range.groups()))
        });
        let covered: Groups = rows.map(|row| row + first[0]..row + last[0] + 1).collect();
        covered.without(&covered.without(&self.machine.groups()))
    }

    /// Runs other groups with a probe, and puts the memory back. Those that have started are run
    /// from the memory of the launch's start, and the rest from that of the present.
    fn sample(
        &mut self,
        client: &Client,
        grid: &mut Grid,
        wanted: &ExecutionPoint,
        expression: &Expression,
        groups: &Groups,
    ) -> Result<()> {
        let (cells, stride) = (grid.cells() as u64, (grid.data.len() / grid.cells()) as u64);
        let samples = Samples {
            origin: grid.origin,
            size: grid.size,
            values: cells.next_multiple_of(128),
            stride,
        };
        let answers = Storage::zeroed((samples.values + cells * stride) as usize)?;
        let launch = self
            .machine
            .probed(self.code().sampled(wanted, expression.clone(), samples)?, &answers);
        let present = self.timeline.save()?;
        let started = groups.without(self.timeline.unstarted());
        let parts = match groups.last().filter(|_| self.machine.is_ordered()) {
            Some(last) => vec![(self.machine.groups().below(last + 1), true)],
            None => vec![(groups.without(&started), false), (started, true)],
        };
        let signals = &client.signals;
        let result =
            parts.iter().filter(|(part, _)| !part.is_empty()).try_for_each(|(part, from_start)| {
                if *from_start {
                    self.timeline.origin()?.restore();
                }
                let mut options =
                    self.timeline.options(part, Checks::NONE.with(Kind::Uninitialized));
                options.max_findings = usize::MAX;
                let outcome =
                    self.machine.run_fast(&launch, &options, &mut || signals.is_interrupted())?;
                signals.check()?;
                if !outcome.finished {
                    client.notice(
                        "The launch does not finish, so some work-items may lack their values.",
                    );
                }
                Result::<()>::Ok(())
            });
        present.restore();
        result?;

        let (mut reached, start) = (vec![0; cells as usize], samples.values as usize);
        answers.read(0, &mut reached);
        answers.read(start, &mut grid.data);
        let own = self.focus.map(|work_item| work_item.group);
        let has_unset = answers.first_unset(0..answers.len()).is_some();
        for cell in (0..cells as usize).filter(|&cell| reached[cell] != 0) {
            grid.states[cell] = Cell::Set as u8;
            let bytes = start + cell * stride as usize..start + (cell + 1) * stride as usize;
            if has_unset && answers.first_unset(bytes).is_some() {
                grid.fill(cell, None);
            }
            if self.machine.is_ordered()
                && self.space().work_item(grid.id(cell)).ok().map(|work_item| work_item.group)
                    == own
            {
                grid.fill(cell, None);
                grid.states[cell] = Cell::NotReached as u8;
            }
        }
        Ok(())
    }

    pub fn elements(&self, context: Context, text: &str) -> Result<Grid> {
        let (view, stop_point) = self.scope_of(context)?;
        let datum = self.datum(&view, stop_point, text)?;
        match datum.kind() {
            Type::Image(..) => pixels(&view, &datum),
            Type::Array { .. } => self.array(&view, &datum),
            _ => self.array(
                &view,
                &datum
                    .pointees(&view)
                    .ok_or_else(|| format!("{text} is no array, buffer or image."))?,
            ),
        }
    }

    /// An array with one element for each work-item takes the shape of the launch.
    fn array(&self, view: &View, datum: &TypedValue) -> Result<Grid> {
        let (ty, lengths) = datum.dimensions();
        let cells = lengths.iter().copied().fold(1, u64::saturating_mul);
        let stride = datum.types.size(ty) as usize;
        let size = match lengths[..] {
            _ if cells == 0 || stride == 0 => return Err("That array is empty.".into()),
            [_] if cells == self.space().0.global.iter().product::<u64>() => self.space().0.global,
            [.., width] => [width, cells / width, 1],
            [] => [1; 3],
        };
        // A struct is saved as its bytes.
        let (scalar, components) = numeric(&datum.types, ty).unwrap_or((Scalar::U8, stride));
        let mut grid = Grid::empty(Id::default(), size, scalar, components)?;
        let (memory, used) = (datum.read(view, u64::MAX)?, scalar.bytes() as usize * components);
        let is_record = datum.types.values(ty).is_none();
        for (cell, (bytes, set)) in
            memory.bytes.chunks(stride).zip(memory.set.chunks(stride)).enumerate()
        {
            let is_set =
                if is_record { set.contains(&true) } else { !set[..used].contains(&false) };
            grid.fill(cell, is_set.then_some(bytes));
        }
        Ok(grid)
    }
}

fn pixels(view: &View, image: &TypedValue) -> Result<Grid> {
    let handle = image.integer(view)?.ok_or("That image is unset.")?;
    let (start, layout) = view.machine.image(handle as u64).ok_or("That is no image.")?;
    let size = layout.size.map(|size| size as u64);
    let mut grid = Grid::empty(Id::default(), size, layout.format.channel(), 4)?;
    for cell in 0..grid.cells() {
        let mut is_set = true;
        let colour = layout.read(
            NdRange::coordinates(cell as u64, size).map(|at| at as i32),
            |offset, pixel| {
                let memory = view.read(start + offset as u64, pixel.len() as u64);
                is_set = !memory.set.contains(&false);
                pixel.iter_mut().zip(memory.bytes).for_each(|(byte, read)| *byte = read);
            },
        );
        let bytes = colour.unwrap_or_default().map(u32::to_le_bytes);
        grid.fill(cell, is_set.then_some(bytes.as_flattened()));
    }
    Ok(grid)
}
