//! Kernels round to nearest and keep denormals, whatever mode the host program has set.

/// Holds this thread in the default floating-point mode until it is dropped.
pub struct DefaultFloatMode(u64);

impl DefaultFloatMode {
    pub fn enter() -> Self {
        Self(swap(DEFAULT))
    }
}

impl Drop for DefaultFloatMode {
    fn drop(&mut self) {
        swap(self.0);
    }
}

const DEFAULT: u64 = if cfg!(target_arch = "x86_64") { 0x1f80 } else { 0 };

#[cfg(target_arch = "x86_64")]
fn swap(mode: u64) -> u64 {
    let mut old = 0u32;
    // SAFETY: the mode is the one that Rust assumes, or the one that the thread came with.
    unsafe {
        std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &mode, options(nostack))
    };
    old.into()
}

#[cfg(target_arch = "aarch64")]
fn swap(mode: u64) -> u64 {
    let old;
    // SAFETY: the mode is the one that Rust assumes, or the one that the thread came with.
    unsafe {
        std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) mode, options(nostack))
    };
    old
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn swap(mode: u64) -> u64 {
    mode
}
