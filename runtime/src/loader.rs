//! The variables that tell the ICD loader which platforms exist.

use std::ffi::OsString;
use std::process::Command;

use crate::system::{self, Registration};

/// Each of the loader's variables, and the one that keeps its first value; empty stands for unset.
const VARIABLES: [(&str, &str); 3] = [
    ("OCL_ICD_VENDORS", "OCLEMU_OUTER_ICD_VENDORS"),
    ("OCL_ICD_FILENAMES", "OCLEMU_OUTER_ICD_FILENAMES"),
    // It is an index among the real platforms, and some loaders do not check it.
    ("OCL_ICD_DEFAULT_PLATFORM", "OCLEMU_OUTER_ICD_DEFAULT_PLATFORM"),
];

fn original(name: &str, keeper: &str) -> OsString {
    std::env::var_os(keeper).or_else(|| std::env::var_os(name)).unwrap_or_default()
}

/// Has the loader in the command's process find only this driver. On Windows it comes first.
pub fn redirect(command: &mut Command, driver: &Registration) {
    for (name, keeper) in VARIABLES {
        command.env(keeper, original(name, keeper)).env_remove(name);
    }
    command.envs([driver.variable()]);
}

/// Lets the command's process find the real devices, even if this process is redirected.
pub fn restore(command: &mut Command) {
    system::stop_interposing(command);
    for (name, keeper) in VARIABLES {
        let value = original(name, keeper);
        if value.is_empty() {
            command.env_remove(name)
        } else {
            command.env(name, value)
        };
        command.env_remove(keeper);
    }
}
