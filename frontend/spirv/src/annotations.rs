//! What a module says before its types: names, decorations, entry points and instruction sets.

use std::ops::Range;

use rspirv::spirv::{Decoration, ExecutionMode, FunctionParameterAttribute, LinkageType, Op};
use rustc_hash::FxHashMap;

use crate::binary::{Binary, Id, Instruction};

/// An extended instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Set {
    OpenCl,
    Debug(DebugSet),
    /// Its instructions have no effect.
    Ignored,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DebugSet {
    OpenCl100,
    NonSemantic100,
    NonSemantic200,
}

/// `HostAccessINTEL`, by its first number and by its present one.
const HOST_ACCESS: [u32; 2] = [6147, 6188];

/// Further ones on one id are dropped. A valid module has each kind once.
const MAX_DECORATIONS: usize = 64;

#[derive(Default)]
pub struct Annotations<'a> {
    pub names: FxHashMap<Id, String>,
    pub member_names: FxHashMap<(Id, u32), String>,
    pub entry_points: Vec<Instruction<'a>>,
    /// The instructions of each function, from `OpFunction` to before `OpFunctionEnd`.
    pub functions: FxHashMap<Id, Range<usize>>,
    /// The type names of each kernel's parameters, which a translator may keep in an `OpString`.
    pub parameter_types: FxHashMap<String, String>,
    sets: FxHashMap<Id, Set>,
    /// Each is the decoration and its operands.
    decorations: FxHashMap<Id, Vec<&'a [u32]>>,
    modes: FxHashMap<(Id, u32), &'a [u32]>,
}

impl<'a> Annotations<'a> {
    pub fn of(binary: &'a Binary) -> Self {
        let mut this = Self::default();
        let mut function = None;
        for inst in binary.instructions() {
            let operands = inst.operands;
            match inst.op {
                Op::ExtInstImport => _ = this.sets.insert(inst.id, set_named(&inst.string(0).0)),
                Op::EntryPoint => this.entry_points.push(inst),
                Op::ExecutionMode | Op::ExecutionModeId => {
                    this.modes.insert((operands[0], operands[1]), &operands[2..]);
                }
                Op::Name => _ = this.names.insert(operands[0], inst.string(1).0),
                Op::MemberName => {
                    this.member_names.insert((operands[0], operands[1]), inst.string(2).0);
                }
                Op::String => {
                    let text = inst.string(0).0;
                    let listed =
                        text.strip_prefix("kernel_arg_type.").and_then(|it| it.split_once('.'));
                    this.parameter_types
                        .extend(listed.map(|(kernel, types)| (kernel.into(), types.into())));
                }
                Op::Decorate => this.decorate(operands[0], &[&operands[1..]]),
                Op::GroupDecorate => {
                    let group = this.decorations.get(&operands[0]).cloned().unwrap_or_default();
                    operands[1..].iter().for_each(|&target| this.decorate(target, &group));
                }
                Op::Function => function = Some(inst),
                Op::FunctionEnd => {
                    this.functions.extend(function.take().map(|it| (it.id, it.index..inst.index)));
                }
                _ => {}
            }
        }
        this
    }

    fn decorate(&mut self, target: Id, decorations: &[&'a [u32]]) {
        let known = self.decorations.entry(target).or_default();
        known.extend(decorations.iter().take(MAX_DECORATIONS - known.len()));
    }

    fn all(&self, id: Id, kind: Decoration) -> impl Iterator<Item = &'a [u32]> {
        let decorations = self.decorations.get(&id).into_iter().flatten();
        decorations.filter_map(move |words| words.strip_prefix(&[kind as u32]))
    }

    pub fn has(&self, id: Id, kind: Decoration) -> bool {
        self.all(id, kind).next().is_some()
    }

    /// The first operand of a decoration.
    pub fn value(&self, id: Id, kind: Decoration) -> Option<u32> {
        self.all(id, kind).next()?.first().copied()
    }

    pub fn has_attribute(&self, parameter: Id, attribute: FunctionParameterAttribute) -> bool {
        self.all(parameter, Decoration::FuncParamAttr).any(|words| words == [attribute as u32])
    }

    pub fn linkage(&self, id: Id) -> Option<(String, LinkageType)> {
        let (&kind, name) = self.all(id, Decoration::LinkageAttributes).next()?.split_last()?;
        Some((crate::binary::text(name), LinkageType::from_u32(kind)?))
    }

    /// The name by which a host may read and write a variable.
    pub fn host_name(&self, id: Id) -> Option<String> {
        let mut decorations = self.decorations.get(&id)?.iter();
        decorations.find_map(|words| match words {
            [kind, _, name @ ..] if HOST_ACCESS.contains(kind) => Some(crate::binary::text(name)),
            _ => None,
        })
    }

    /// The name under which another module must define `id`.
    pub fn import(&self, id: Id) -> Option<String> {
        self.linkage(id).filter(|(_, kind)| *kind == LinkageType::Import).map(|(name, _)| name)
    }

    /// The name that the module gives `id`, which may be mangled.
    pub fn symbol(&self, id: Id) -> Option<String> {
        let name = self.names.get(&id).filter(|name| !name.is_empty()).cloned();
        name.or_else(|| Some(self.linkage(id)?.0))
    }

    pub fn mode(&self, entry_point: Id, mode: ExecutionMode) -> Option<&'a [u32]> {
        self.modes.get(&(entry_point, mode as u32)).copied()
    }

    /// The set of an extended instruction.
    pub fn set_of(&self, inst: &Instruction) -> Option<Set> {
        let is_extended = matches!(inst.op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR);
        is_extended.then(|| self.sets.get(&inst.operands[0]).copied().unwrap_or(Set::Unknown))
    }

    /// Whether an instruction only describes the program.
    pub fn is_description(&self, inst: &Instruction) -> bool {
        use Op::*;
        matches!(inst.op, Line | NoLine | String | Name | MemberName | Source | SourceContinued)
            || matches!(self.set_of(inst), Some(Set::Debug(_) | Set::Ignored))
    }
}

fn set_named(name: &str) -> Set {
    match name {
        "OpenCL.std" => Set::OpenCl,
        "OpenCL.DebugInfo.100" | "SPIRV.debug" => Set::Debug(DebugSet::OpenCl100),
        "NonSemantic.Shader.DebugInfo.100" => Set::Debug(DebugSet::NonSemantic100),
        "NonSemantic.Shader.DebugInfo.200" => Set::Debug(DebugSet::NonSemantic200),
        _ if name == "DebugInfo" || name.starts_with("NonSemantic.") => Set::Ignored,
        _ => Set::Unknown,
    }
}
