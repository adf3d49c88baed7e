//! Objects that are used after their release, shared between threads, or never released.

use oclemu_interp::Kind;
use oclemu_order::Intrusion;
use oclemu_runtime::foreign::{self, HostStack};

use super::{Fault, Faults};
use crate::driver::Handle;
use crate::objects::{self, Given, Objects, Table, Value};

/// The fault of a call that is given an object which the program no longer holds.
pub fn released<T>(table: &Table<T>, object: Handle, noun: &str, call: &str) -> Option<Fault> {
    let entry = table.entry(object).filter(|entry| entry.references == 0)?;
    Some(Fault {
        kind: Kind::ReleasedObject,
        class: "use",
        message: format!("{call} is given a {noun} that has been released"),
        related: vec![
            (entry.made_at.clone(), "it was made here".into()),
            (entry.released_at.clone(), "its last reference was released here".into()),
        ],
        help: "match each create and retain with one release, after the object's last use",
    })
}

impl Objects {
    /// It changes whenever a memory object is released or mapped.
    fn memory_epoch(&self) -> u64 {
        self.memories.releases + self.mappings_made
    }

    /// Keeps an argument that the driver has taken. Many programs set them all for each launch, so
    /// one that stays as it was costs little.
    pub fn set_argument(&mut self, kernel: Handle, index: usize, given: Given) {
        let epoch = self.memory_epoch();
        let Some(kernel) = self.kernels.get(kernel) else { return };
        let Some(argument) = kernel.bound.arguments.get_mut(index) else { return };
        let handle =
            |bytes: &[u8]| bytes.try_into().ok().map(|it| Handle(usize::from_ne_bytes(it)));
        match (given, argument) {
            (Given::Bytes(new), Value::Memory(old, _))
                if handle(new) == Some(*old) && kernel.checked_in == Some(epoch) => {}
            (Given::Bytes(new), Value::Bytes(old))
                if handle(new).is_none() && new.len() == old.len() =>
            {
                old.copy_from_slice(new)
            }
            (Given::Bytes(new), argument) => {
                let memory = handle(new).and_then(|it| Some((it, self.memories.entry(it)?.serial)));
                kernel.checked_in.take_if(|_| memory.is_some());
                *argument = memory.map_or_else(
                    || Value::Bytes(new.into()),
                    |(it, serial)| Value::Memory(it, serial),
                );
            }
            (Given::Other(value), argument) => *argument = value,
        }
        let thread = foreign::thread();
        kernel.usage.mend(index, thread);
        if let Some(wronged) = kernel.usage.set(index, thread) {
            kernel.usage.intrude(wronged, Intrusion { argument: index, site: super::site() });
        }
    }

    /// Checks a kernel that is about to be launched. Returns whether its memory objects all live.
    pub fn check_launch(
        &mut self,
        handle: Handle,
        call: &'static str,
        faults: &mut Faults,
    ) -> bool {
        released(&self.kernels, handle, "cl_kernel", call)
            .into_iter()
            .for_each(|it| faults.add(it));
        let epoch = self.memory_epoch();
        let Some(kernel) = self.kernels.get(handle) else { return true };
        let name = &kernel.bound.name;
        if let Some(Intrusion { argument, site }) = kernel.usage.end_launch(foreign::thread()) {
            faults.add(Fault {
                kind: Kind::SharedKernel,
                class: "arguments",
                message: format!(
                    "another thread has replaced argument {argument} of `{name}` before this launch"
                ),
                related: vec![(site, "it was set here".into())],
                help: "give each thread a kernel object of its own, or hold a lock from the first \
                       clSetKernelArg to the launch",
            });
        }
        if kernel.checked_in == Some(epoch) {
            return true;
        }
        let mut all_live = true;
        for (index, argument) in kernel.bound.arguments.iter().enumerate() {
            let &Value::Memory(memory, serial) = argument else { continue };
            let user = || format!("argument {index} of `{name}`");
            match self.memories.entry(memory).filter(|entry| entry.serial == serial) {
                Some(entry) if entry.references > 0 => entry.state.check_not_mapped(user, faults),
                Some(_) => released(&self.memories, memory, "cl_mem", &user())
                    .into_iter()
                    .for_each(|it| faults.add(it)),
                None => {
                    all_live = false;
                    faults.add(Fault {
                        kind: Kind::ReleasedObject,
                        class: "use",
                        message: format!("{} is a cl_mem that has been released", user()),
                        related: Vec::new(),
                        help: "clSetKernelArg does not retain an object, so release it after the launch",
                    });
                }
            }
        }
        kernel.checked_in = all_live.then_some(epoch);
        all_live
    }
}

/// For `--leaks`, at the end of the process.
pub extern "C" fn report_leaks() {
    fn held<T>(noun: &'static str, table: &Table<T>) -> Vec<(&'static str, HostStack)> {
        table.held().map(|(_, it)| (noun, it.made_at.clone())).collect()
    }
    let objects = objects::lock();
    let leaks = [
        held("cl_context", &objects.contexts),
        held("cl_command_queue", &objects.queues),
        held("cl_mem", &objects.memories),
        held("cl_sampler", &objects.samplers),
        held("cl_program", &objects.programs),
        held("cl_kernel", &objects.kernels),
        held("cl_event", &objects.events),
    ];
    drop(objects);
    let _ = crate::code::guarded(|| {
        foreign::report_leaks(leaks.concat());
        Ok(())
    });
}
