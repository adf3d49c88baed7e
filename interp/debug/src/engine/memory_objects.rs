//! The host's buffers and images, each seen as the argument that a kernel last took it for.

use std::rc::Rc;
use std::sync::Arc;

use oclemu_frontend::{BuildOptions, Disk, Program, Source};
use oclemu_interp::{
    Argument, Buffer, Checks, Kernel, Launch, NdRange, Options, ProgramMemory, Storage,
};
use oclemu_ir::Type;
use rustc_hash::FxHashMap;

use super::Engine;
use super::host::LastLaunch;
use crate::loading::Loaded;
use crate::protocol::{
    Binding, Breakpoint, Context, Error, InMemoryObject, MemoryObject, MemoryObjectInfo, Response,
    Result, Serve, WatchMemoryObject,
};

/// It gives a scope to expressions outside any launch, and a type to buffers that have none yet.
const BLANK_KERNEL: &str = "kernel void blank(global uchar *__bytes) {}";

/// A storage's address, and the offset and the size of a memory object in it.
type Key = (*const Storage, usize, usize);

/// The last launch that took each memory object, and the index of that argument.
#[derive(Default)]
pub(super) struct LastUses {
    uses: FxHashMap<Key, (Rc<LastLaunch>, usize)>,
    /// How many were alive when the released ones were last dropped.
    kept: usize,
}

fn buffer_of(argument: &Argument) -> Option<&Buffer> {
    match argument {
        Argument::Buffer(buffer) | Argument::Image(buffer, _) => Some(buffer),
        _ => None,
    }
}

fn key(buffer: &Buffer) -> Key {
    (Arc::as_ptr(&buffer.storage), buffer.offset, buffer.size)
}

impl LastUses {
    pub fn note(&mut self, arguments: &[Argument], launch: &Rc<LastLaunch>) {
        for (index, argument) in arguments.iter().enumerate() {
            self.uses.extend(buffer_of(argument).map(|it| (key(it), (launch.clone(), index))));
        }
        if self.uses.len() > 2 * self.kept {
            self.uses.retain(|key, (launch, _)| launch.has_live(key.0));
            self.kept = self.uses.len();
        }
    }

    /// A buffer that no kernel has had takes the type of the latest that shares its storage.
    fn find(&self, argument: &Argument) -> Option<(Loaded, usize)> {
        let own = key(buffer_of(argument)?);
        let is_alike = |(launch, index): &&(Rc<LastLaunch>, usize)| {
            std::mem::discriminant(launch.argument(*index)) == std::mem::discriminant(argument)
        };
        let sharing = self.uses.iter().filter(|(key, _)| key.0 == own.0).map(|(_, found)| found);
        let latest = || sharing.filter(is_alike).max_by_key(|(launch, _)| launch.numbers[0]);
        let (launch, index) = self.uses.get(&own).filter(is_alike).or_else(latest)?;
        Some((launch.revive(), *index))
    }
}

fn blank_launch() -> Result<Loaded> {
    let source = Source::from_text("<host>", BLANK_KERNEL);
    let program = Program::build(source, &BuildOptions::default(), &mut Disk).into_result()?;
    let launch = Launch {
        kernel: Kernel::new(program.module(0), ProgramMemory::fresh()),
        range: NdRange { dimensions: 1, global: [1; 3], local: [1; 3], offset: [0; 3] },
        arguments: vec![Argument::Buffer(Buffer::whole(Storage::zeroed(1)?))],
    };
    let (program, options) = (Arc::new(program), Options::default());
    Ok(Loaded { program, launch, options, reporter: Arc::new(|_, _| None) })
}

impl Engine {
    pub(super) fn blank(&mut self) -> Result<Loaded> {
        Ok(match &mut self.blank {
            Some(blank) => blank.clone(),
            none => none.insert(blank_launch()?).clone(),
        })
    }

    /// Does something with `loaded`, which has not started, in the place of the present launch.
    pub(super) fn within<T>(
        &mut self,
        mut loaded: Loaded,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        loaded.options.checks = Checks::NONE;
        let other = self.open(loaded, [0, 0])?;
        let present = self.run.replace(other);
        let result = work(self);
        self.run = present;
        result
    }

    /// A launch that has the memory object as an argument, and the index of that.
    fn launch_with(&mut self, handle: u64) -> Result<(Loaded, usize)> {
        let argument = self.host.access.as_ref().and_then(|access| access.memory_object(handle));
        let argument =
            argument.ok_or_else(|| Error(format!("{handle:#x} is no memory object.")))?;
        let (mut loaded, index, argument) = match self.host.last_uses.find(&argument) {
            Some((loaded, index)) => (loaded, index, argument),
            None => {
                let bytes = buffer_of(&argument).ok_or("That memory object has no bytes.")?;
                (self.blank()?, 0, Argument::Buffer(bytes.clone()))
            }
        };
        loaded.launch.arguments[index] = argument;
        Ok((loaded, index))
    }
}

impl Serve<MemoryObject> for Engine {
    fn serve(&mut self, MemoryObject { handle }: MemoryObject) -> Result<MemoryObjectInfo> {
        let (Loaded { launch, .. }, index) = self.launch_with(handle)?;
        let module = launch.kernel.module();
        let parameter = &module.kernel.parameters[index];
        let name = parameter.name.clone();
        let contents = match (module.types[parameter.ty], &launch.arguments[index]) {
            (Type::Pointer { to, .. }, Argument::Buffer(Buffer { size, .. })) => {
                match (*size as u64).checked_div(module.types.size(to)) {
                    Some(count @ 1..) => format!("{name}[0]@{count}"),
                    _ => format!("((global uchar *){name})[0]@{size}"),
                }
            }
            _ => name.clone(),
        };
        Ok(MemoryObjectInfo { name, contents })
    }
}

impl Serve<WatchMemoryObject> for Engine {
    fn serve(&mut self, call: WatchMemoryObject) -> Result<Breakpoint> {
        if call.spec.condition.is_some() {
            return Err("In the host, a watchpoint on a buffer takes no condition.".into());
        }
        let (loaded, _) = self.launch_with(call.handle)?;
        let locate =
            |engine: &mut Self| engine.stopped()?.0.locate(Context::default(), &call.expression);
        let watched = self.within(loaded, locate)?.carried().ok_or("That is not in a buffer.")?;
        let all = self.run.as_mut().map_or(&mut self.host.watched, |run| &mut run.armed.watched);
        all.push((self.client.settings.last_id + 1, watched));
        Ok(self.add_breakpoint(call.spec, Binding::Armed))
    }
}

impl Serve<InMemoryObject> for Engine {
    fn serve(
        &mut self,
        InMemoryObject { handle, request }: InMemoryObject,
    ) -> Result<Box<Response>> {
        let (loaded, _) = self.launch_with(handle)?;
        // The request is for a kernel's scope, whatever frames the host has.
        let waiting = self.host.waiting.take();
        let response = self.within(loaded, |engine| request.dispatch(engine));
        self.host.waiting = waiting;
        response.map(Box::new)
    }
}
