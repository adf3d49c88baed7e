//! Finds a kernel object whose arguments several threads set with no lock.
//!
//! A lock would cover a thread's `clSetKernelArg` calls and its launch. So no other thread may
//! replace one of those values in between, nor set any argument during the launch's call.

/// `Site` is the place of a call.
#[derive(Debug)]
pub struct ArgumentUse<Site> {
    /// For each argument, the thread that has set it and has not launched since.
    unlaunched: Vec<Option<u64>>,
    launching: Vec<u64>,
    /// With the thread that each has wronged.
    intrusions: Vec<(u64, Intrusion<Site>)>,
    first_thread: u64,
    is_shared: bool,
}

/// A `clSetKernelArg` that came in the middle of another thread's work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Intrusion<Site> {
    pub argument: usize,
    pub site: Site,
}

impl<Site> ArgumentUse<Site> {
    pub fn new(arguments: usize, creating_thread: u64) -> Self {
        Self {
            unlaunched: vec![None; arguments],
            launching: Vec::new(),
            intrusions: Vec::new(),
            first_thread: creating_thread,
            is_shared: false,
        }
    }

    /// Whether a thread other than its creator has set an argument.
    pub fn is_shared(&self) -> bool {
        self.is_shared
    }

    /// Gives the thread whose work this call disturbs, to be passed to [`Self::intrude`].
    pub fn set(&mut self, argument: usize, thread: u64) -> Option<u64> {
        self.is_shared |= thread != self.first_thread;
        let earlier = self.unlaunched[argument].replace(thread);
        self.launching.iter().copied().chain(earlier).find(|&other| other != thread)
    }

    pub fn intrude(&mut self, wronged: u64, intrusion: Intrusion<Site>) {
        const KEPT: usize = 16;
        self.intrusions.retain(|(thread, _)| *thread != wronged);
        self.intrusions.truncate(KEPT - 1);
        self.intrusions.insert(0, (wronged, intrusion));
    }

    pub fn is_wronged(&self, thread: u64) -> bool {
        self.intrusions.iter().any(|(wronged, _)| *wronged == thread)
    }

    /// A thread that sets an argument again has mended what another did to it.
    pub fn mend(&mut self, argument: usize, thread: u64) {
        self.intrusions.retain(|(wronged, it)| (*wronged, it.argument) != (thread, argument));
    }

    pub fn begin_launch(&mut self, thread: u64) {
        self.launching.push(thread);
    }

    pub fn end_launch(&mut self, thread: u64) -> Option<Intrusion<Site>> {
        self.launching.retain(|&other| other != thread);
        self.unlaunched.iter_mut().for_each(|setter| _ = setter.take_if(|it| *it == thread));
        self.intrusions.extract_if(.., |(wronged, _)| *wronged == thread).next().map(|it| it.1)
    }
}
