//! What outlasts a launch: a kernel's plans, and its program's variables.

use std::sync::Arc;

use oclemu_ir::{AddressSpace, Function, Global, GlobalId, Module, ValidModule};
use oclemu_plan::{Plan, Settings};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::code::{Code, Target};
use crate::heat::Heat;
use crate::memory::{Pointer, Tag};
use crate::{LaunchError, Storage};

/// The storage of a program's `constant` and program-scope variables, shared by its kernels.
pub struct ProgramMemory {
    /// Made on first use, when the types tell their sizes.
    storages: Mutex<Option<Arc<[Arc<Storage>]>>>,
}

impl ProgramMemory {
    /// The variables as the program starts them.
    pub fn fresh() -> Arc<Self> {
        Arc::new(Self { storages: Mutex::new(None) })
    }

    fn storages(&self, module: &Module) -> Result<Arc<[Arc<Storage>]>, LaunchError> {
        let mut storages = self.storages.lock();
        let known = storages.as_deref().unwrap_or_default();
        if storages.is_none() || known.len() < module.globals.len() {
            let fresh =
                module.globals[known.len()..].iter().map(|global| initial_storage(module, global));
            *storages = Some(known.iter().cloned().map(Ok).chain(fresh).collect::<Result<_, _>>()?);
        }
        Ok(storages.clone().unwrap_or_default())
    }
}

fn initial_storage(module: &Module, global: &Global) -> Result<Arc<Storage>, LaunchError> {
    let storage = Storage::zeroed((module.types.size(global.ty) as usize).max(global.bytes.len()))?;
    storage.write(0, &global.bytes);
    for &(offset, target) in &global.pointers {
        let mut addend = [0; 8];
        storage.read(offset as usize, &mut addend);
        let pointer = Pointer::new(Tag::of_global(target), i64::from_le_bytes(addend));
        storage.write(offset as usize, &pointer.0.to_le_bytes());
    }
    Ok(storage)
}

/// A kernel, and the plans made for it so far. Keep it between launches.
pub struct Kernel {
    module: Arc<ValidModule>,
    memory: Arc<ProgramMemory>,
    /// Whether the order of its work-groups can show, through the result of an atomic.
    pub(crate) shows_order: bool,
    pub(crate) has_local_variables: bool,
    pub(crate) heat: Heat,
    /// The loads that give a compare-and-swap its expected value.
    pub(crate) guesses: rustc_hash::FxHashSet<oclemu_source::Span>,
    plans: Mutex<FxHashMap<Settings, Arc<Plan>>>,
    codes: Mutex<FxHashMap<(Settings, Target), Arc<Code>>>,
    /// The blocks that it has enqueued, by their site.
    children: Mutex<FxHashMap<usize, Arc<Kernel>>>,
}

impl Kernel {
    pub fn new(module: Arc<ValidModule>, memory: Arc<ProgramMemory>) -> Arc<Self> {
        let mut variables = module.functions.iter().flat_map(|function| &function.variables);
        Arc::new(Self {
            shows_order: module.functions.iter().any(Function::uses_shared_atomics),
            has_local_variables: variables.any(|variable| variable.space == AddressSpace::Local),
            guesses: module.functions.iter().flat_map(crate::checks::race::guesses).collect(),
            module,
            memory,
            heat: Heat::default(),
            plans: Mutex::default(),
            codes: Mutex::default(),
            children: Mutex::default(),
        })
    }

    pub fn module(&self) -> &Arc<ValidModule> {
        &self.module
    }

    pub fn memory(&self) -> &Arc<ProgramMemory> {
        &self.memory
    }

    /// The storage of each of the module's globals, by [`GlobalId`].
    pub fn globals(&self) -> Result<Arc<[Arc<Storage>]>, LaunchError> {
        self.memory.storages(&self.module)
    }

    pub(crate) fn child(&self, site: usize) -> Option<Arc<Self>> {
        let module = self.module.enqueues.as_ref()?.sites.get(site)?.block.as_ref()?;
        let make = || Self::new(module.clone(), self.memory.clone());
        Some(self.children.lock().entry(site).or_insert_with(make).clone())
    }

    pub(crate) fn global(&self, id: GlobalId) -> &Global {
        &self.module.globals[id.index()]
    }

    pub(crate) fn plan(&self, settings: Settings) -> Result<Arc<Plan>, LaunchError> {
        let mut plans = self.plans.lock();
        if let Some(plan) = plans.get(&settings) {
            return Ok(plan.clone());
        }
        let plan =
            oclemu_plan::plan(&self.module, settings, oclemu_plan::MAX_WORK).map_err(|error| {
                LaunchError::Limit(format!("kernel `{}` {error}", self.module.kernel.name))
            })?;
        Ok(plans.entry(settings).or_insert(Arc::new(plan)).clone())
    }

    pub(crate) fn code(
        &self,
        settings: Settings,
        plan: &Arc<Plan>,
        target: Target,
    ) -> Result<Arc<Code>, LaunchError> {
        let mut codes = self.codes.lock();
        if let Some(code) = codes.get(&(settings, target)) {
            return Ok(code.clone());
        }
        let code = Code::link(plan.clone(), target)?;
        Ok(codes.entry((settings, target)).or_insert(Arc::new(code)).clone())
    }
}
