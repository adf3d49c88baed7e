//! Writes the traced copy of a source.
//!
//! Every function gets the trace buffer as a last parameter, and every probe becomes a call that
//! records its value and returns it.

use std::collections::{BTreeSet, HashMap, HashSet};

use oclemu_frontend::Program;
use oclemu_interp::NdRange;
use oclemu_ir::Scalar;
use oclemu_report::Place;

use super::flat::{Flat, FlatBuild};
use super::probes::{self, Form, Probe, Role};
use crate::device::Unit;
use crate::elements::component;

const PARAMETER: &str = "__global ulong *oclemu_trace";
/// Rounds of dropping the probes that the compiler objects to.
const ATTEMPTS: usize = 4;

/// One scalar that a probe records.
#[derive(Clone, Debug)]
pub(super) struct Site {
    pub label: String,
    pub place: Place,
    pub scalar: Scalar,
    pub role: Role,
    /// Whether the emulator's text and the device's both have it.
    pub is_common: bool,
}

/// The sites of both texts. Those at one place with one label and type have one number.
#[derive(Default)]
pub(super) struct Sites {
    pub list: Vec<Site>,
    numbers: HashMap<(Key, usize), usize>,
}

type Key = (String, u32, u32, String, Scalar, u8);

impl Sites {
    /// The number of each probe's first site.
    fn number(&mut self, flat: &Flat, probes: &[Probe]) -> Vec<usize> {
        // One use of a macro can make several probes alike.
        let mut repeats = HashMap::<Key, usize>::new();
        let number = |probe: &Probe| {
            let Probe { ref label, scalar, width, role, .. } = *probe;
            let place = flat.place(probe.tokens.start);
            let key = (place.file.clone(), place.line, place.column, label.clone(), scalar, width);
            let repeat = *repeats.entry(key.clone()).and_modify(|count| *count += 1).or_default();
            let first = *self.numbers.entry((key, repeat)).or_insert(self.list.len());
            for lane in 0..width {
                let (label, place) = (label.clone() + &component(lane, width), place.clone());
                match self.list.get_mut(first + usize::from(lane)) {
                    Some(site) => site.is_common = true,
                    None => self.list.push(Site { label, place, scalar, role, is_common: false }),
                }
            }
            first
        };
        probes.iter().map(number).collect()
    }
}

/// The traced copy of `flat`, as source and as built for the emulator.
pub(super) fn instrument(
    flat: &Flat,
    kernel: &str,
    range: NdRange,
    sites: &mut Sites,
) -> Result<(Vec<Unit>, Program), String> {
    let plain = FlatBuild::of(&flat.units(&flat.tokens, |_| String::new()));
    let known: HashSet<_> = plain.objections.into_iter().collect();
    let program = plain.program?;
    let module = program.module(program.find_kernel(kernel).ok_or("the kernel is missing")?);
    let mut probes = probes::find(flat, &module);
    // The IR does not tell a pointer from a `ulong`, but the compiler objects to passing it as one.
    for _ in 0..ATTEMPTS {
        let trial = FlatBuild::of(&traced(flat, &probes, &vec![0; probes.len()], range));
        let prelude_lines = prelude(0, &probes, range).lines().count();
        let tokens = trial.objections.into_iter().filter_map(|it| it.checked_sub(prelude_lines));
        let objections: HashSet<_> = tokens.filter(|it| !known.contains(it)).collect();
        let count = probes.len();
        probes.retain(|it| it.role == Role::Condition || !objections.contains(&it.tokens.start));
        if probes.len() == count {
            break;
        }
    }
    let units = traced(flat, &probes, &sites.number(flat, &probes), range);
    FlatBuild::of(&units).program.map(|program| (units, program))
}

fn traced(flat: &Flat, probes: &[Probe], numbers: &[usize], range: NdRange) -> Vec<Unit> {
    let mut lines = flat.tokens.clone();
    pass_the_buffer(flat, &mut lines);
    // From the inside out, so that each call encloses those within it.
    for (probe, number) in probes.iter().zip(numbers).rev() {
        let (first, last) = (probe.tokens.start, probe.tokens.end - 1);
        let (unit, name) = (flat.unit_of(first), type_name(probe.scalar, probe.width));
        let call = format!("oclemu{unit}_{name}(oclemu_trace, {number}");
        match probe.form {
            Form::Declarator => {
                lines[last] += &format!(", oclemu_{first} = {call}, 0, {})", flat.token(first))
            }
            Form::Expression(step) => {
                lines[first].insert_str(0, &format!("{call}, {step}, ("));
                lines[last] += if probe.role == Role::Condition { ") ? 1 : 0)" } else { "))" };
            }
        }
    }
    flat.units(&lines, |unit| prelude(unit, probes, range))
}

fn pass_the_buffer(flat: &Flat, lines: &mut [String]) {
    let functions = flat.functions();
    let declarators: HashSet<_> = functions.iter().map(|(name, _)| *name).collect();
    let defined: HashSet<_> =
        functions.iter().filter(|it| it.1.is_some()).map(|it| flat.token(it.0)).collect();
    for name in
        (0..lines.len()).filter(|&at| flat.token(at + 1) == "(" && defined.contains(flat.token(at)))
    {
        let close = flat.closing(name + 1);
        let is_void = close == name + 3 && flat.token(name + 2) == "void";
        if is_void {
            lines[name + 2].clear();
        }
        let comma = if is_void || close == name + 2 { "" } else { ", " };
        let extra = if declarators.contains(&name) { PARAMETER } else { "oclemu_trace" };
        lines[close].insert_str(0, &format!("{comma}{extra}"));
    }
}

fn type_name(scalar: Scalar, width: u8) -> String {
    if width == 1 { scalar.name().into() } else { format!("{}{width}", scalar.name()) }
}

/// One unit's recording functions. The layout that they write is described in `events`.
fn prelude(unit: usize, probes: &[Probe], range: NdRange) -> String {
    let ([gx, gy, _], [lx, ly, lz]) = (range.groups(), range.local);
    let recorder = format!(
        "void oclemu{unit}_record({PARAMETER}, uint site, ulong bits) {{
            ulong group = (get_group_id(2) * {gy}UL + get_group_id(1)) * {gx}UL + get_group_id(0);
            ulong item = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0);
            ulong slot = group * {lx} * {ly} * {lz} + item + get_local_id(0) - oclemu_trace[0];
            ulong room = oclemu_trace[2];
            if (slot >= oclemu_trace[1]) return;
            __global ulong *own = oclemu_trace + 4 + slot * (2 + 2 * room);
            ulong count = own[0]++;
            if (count >= room) return;
            own[2 + 2 * count] = site;
            own[3 + 2 * count] = bits;
        }}\n"
    );
    let types: BTreeSet<_> = probes.iter().map(|probe| (probe.scalar, probe.width)).collect();
    types
        .into_iter()
        .fold(recorder, |text, (scalar, width)| text + &probe_function(unit, scalar, width))
}

fn probe_function(unit: usize, scalar: Scalar, width: u8) -> String {
    let (extension, bits) = match scalar {
        Scalar::F16 => ("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n", "as_ushort"),
        Scalar::F32 => ("", "as_uint"),
        Scalar::F64 => ("#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n", "as_ulong"),
        _ => ("", "(ulong)"),
    };
    let record = |lane: u8| {
        let value = format!("{bits}(value{})", component(lane, width));
        format!("oclemu{unit}_record(trace, site + {lane}, {value} + (ulong)delta); ")
    };
    let (name, records) = (type_name(scalar, width), (0..width).map(record).collect::<String>());
    format!(
        "{extension}{name} oclemu{unit}_{name}(__global ulong *trace, uint site, int delta, {name} value) \
         {{ {records}return value; }}\n"
    )
}
