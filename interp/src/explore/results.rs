//! What a launch leaves in memory, and whether two runs differ in it by more than rounding.

use std::sync::Arc;

use oclemu_ir::{Module, Scalar, bits_from_bytes};
use oclemu_plan::SiteId;
use parking_lot::Mutex;

use crate::checks::{Named, number};
use crate::words::counted;
use crate::{
    Access, Batch, Execution, Finding, Kind, Launch, LaunchError, Note, Observer, Options, Purpose,
    Storage, Tag, run_observed,
};

/// A copy of all global memory that a launch may write.
pub(super) struct Snapshot<'a> {
    execution: &'a Execution,
    parts: Vec<Part>,
}

struct Part {
    tag: Tag,
    storage: Arc<Storage>,
    offset: usize,
    copy: Arc<Storage>,
}

impl Part {
    fn bytes(&self) -> Vec<u8> {
        crate::Buffer::whole(self.copy.clone()).to_vec()
    }
}

impl<'a> Snapshot<'a> {
    pub fn of(execution: &'a Execution) -> Result<Self, LaunchError> {
        let mut parts = Vec::new();
        for allocation in execution.allocations().iter().filter(|it| it.is_written) {
            if let Some((storage, offset)) = allocation.storage().filter(|it| it.0.is_writable()) {
                let copy = Storage::unset(allocation.size as usize)?;
                copy.copy_from(0, storage, offset, copy.len());
                parts.push(Part { tag: allocation.tag, storage: storage.clone(), offset, copy });
            }
        }
        Ok(Self { execution, parts })
    }

    pub fn restore(&self) {
        for Part { storage, offset, copy, .. } in &self.parts {
            storage.copy_from(*offset, copy, 0, copy.len());
        }
    }

    /// A finding for each object that differs from `expected`. To find the guilty store, the launch
    /// runs once more from `initial`.
    pub fn changes(
        &self,
        expected: &Self,
        launch: &Launch,
        options: &Options,
        initial: &Self,
    ) -> Result<Vec<Finding>, LaunchError> {
        let (module, mut findings) = (self.execution.module(), Vec::new());
        for (part, usual) in self.parts.iter().zip(&expected.parts) {
            let named = Named::of(self.execution, part.tag);
            let (ty, stride) = named.scalars(self.execution);
            let (now, before) = (part.bytes(), usual.bytes());
            let changed = changed_offsets(module, ty, &before, &now);
            let Some(&offset) = changed.first() else { continue };
            let kind = match sorted(&now, stride) == sorted(&before, stride) {
                true => Kind::UnstableOrder,
                false => Kind::UnstableResult,
            };
            if !options.checks.has(kind) {
                continue;
            }
            let [new, old] = [&now, &before].map(|all| number(ty, value(all, offset, ty)));
            let (element, whole) = (named.part(self.execution, offset as i64), named.whole());
            let (message, help) = match kind {
                Kind::UnstableOrder => (
                    format!("{whole} ends with the same elements in another order"),
                    "That does no harm unless something relies on the order.".to_owned(),
                ),
                _ => (
                    format!("{element} ends as {new}, but in the usual run as {old}"),
                    format!(
                        "Devices will differ in this result. It changes in {} of {whole}.",
                        counted(changed.len() as u64, "value")
                    ),
                ),
            };
            let span = named.declaration.unwrap_or(module.kernel.span);
            let mut finding = Finding::new(kind, span, message, launch.range.offset);
            let writer = last_writer(launch, options, &part.storage, part.offset + offset);
            initial.restore();
            if let Some(Writer { span: store, item }) = writer? {
                (finding.span, finding.work_item) = (store, item);
                finding.related.push(Note { span, message: format!("{whole} is declared here") });
            }
            findings.push(Finding { help: vec![help], ..finding });
        }
        Ok(findings)
    }
}

fn value(bytes: &[u8], offset: usize, ty: Scalar) -> u64 {
    bits_from_bytes(&bytes[offset..bytes.len().min(offset + ty.bytes() as usize)])
}

fn sorted(bytes: &[u8], stride: usize) -> Vec<&[u8]> {
    let mut elements: Vec<_> = bytes.chunks(stride).collect();
    elements.sort_unstable();
    elements
}

/// The offsets of the values that differ by more than rounding.
fn changed_offsets(module: &Module, ty: Scalar, before: &[u8], now: &[u8]) -> Vec<usize> {
    if before == now {
        return Vec::new();
    }
    let offsets = (0..now.len()).step_by(ty.bytes() as usize);
    let magnitudes = offsets
        .clone()
        .filter(|_| ty.is_float())
        .map(|offset| ty.to_f64(value(before, offset, ty)).abs());
    let largest = magnitudes.filter(|it| it.is_finite()).fold(0.0, f64::max);
    let is_used = |ty: &Scalar| module.functions.iter().any(|it| it.values.contains(ty));
    let floats: Vec<_> = [Scalar::F32, Scalar::F64].into_iter().filter(is_used).collect();
    let is_rounding = |offset: usize| {
        let pair = |ty: Scalar| {
            let start = offset - offset % ty.bytes() as usize;
            [before, now].map(|bytes| ty.to_f64(value(bytes, start, ty)))
        };
        if ty.is_float() {
            return are_close(ty, pair(ty), largest);
        }
        // Structs, bytes and the integers of a compare-and-swap may hold floats.
        let is_plausible = |it: &f64| (1e-15..1e15).contains(&it.abs());
        floats.iter().any(|&ty| pair(ty).iter().all(is_plausible) && are_close(ty, pair(ty), 0.0))
    };
    offsets.filter(|&at| value(before, at, ty) != value(now, at, ty) && !is_rounding(at)).collect()
}

/// A long sum in another order may lose half its digits. One that cancels keeps an error in the
/// size of its terms, for which the `largest` value beside it stands.
fn are_close(ty: Scalar, [a, b]: [f64; 2], largest: f64) -> bool {
    let tolerance = 0.5_f64.powi(match ty {
        Scalar::F16 => 6,
        Scalar::F32 => 12,
        _ => 26,
    });
    let scale = a.abs().max(b.abs()).max(largest / 16.0);
    a.is_nan() && b.is_nan() || scale.is_finite() && (a - b).abs() <= tolerance * scale
}

struct Writer {
    span: oclemu_source::Span,
    item: [u64; 3],
}

/// Runs the launch, to see who writes a byte of a storage last.
fn last_writer(
    launch: &Launch,
    options: &Options,
    storage: &Arc<Storage>,
    byte: usize,
) -> Result<Option<Writer>, LaunchError> {
    struct Watch<'a> {
        storage: &'a Arc<Storage>,
        byte: u64,
        last: &'a Mutex<Option<(SiteId, [u64; 3])>>,
    }

    impl Observer for Watch<'_> {
        fn access(&mut self, batch: &Batch, access: &Access) {
            let place = batch.execution.allocation(access.tag).storage();
            let Some((storage, start)) = place.filter(|_| access.touch.writes()) else { return };
            let covers = |&(_, offset): &(u32, u64)| {
                let first = start as u64 + offset;
                Arc::ptr_eq(storage, self.storage)
                    && (first..first + u64::from(access.bytes)).contains(&self.byte)
            };
            if let Some((lane, _)) =
                access.runs.iter().flat_map(|it| it.lanes()).filter(covers).last()
            {
                *self.last.lock() =
                    Some((access.site, batch.machine.geometry.global_id(lane as usize)));
            }
        }
    }

    let (execution, last) = (Execution::new(launch, options, Purpose::Run)?, Mutex::new(None));
    run_observed(&execution, &|| Watch { storage, byte: byte as u64, last: &last })?;
    Ok(last.into_inner().map(|(site, item)| Writer { span: execution.span(site), item }))
}
