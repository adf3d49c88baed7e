//! Explains the common slips on a command line, where clap would misread them or point elsewhere.

use std::ffi::OsString;
use std::path::Path;

use clap::Command;
use clap::error::{ContextKind, ContextValue, Error, ErrorKind};

/// Finds a word such as `-cl-std=CL2.0` or `-batch` among the arguments of `command`. clap reads
/// one as a run of short flags, and the second even as `-b atch`.
pub fn single_dash(command: &Command, words: &[OsString]) -> Option<String> {
    let flag = |name: &str| command.get_arguments().find(|arg| arg.get_long() == Some(name));
    let mut words = words.iter().map(|word| word.to_str().unwrap_or_default());
    while let Some(word) = words.next().filter(|&word| word != "--") {
        if let Some(name) = word.strip_prefix("--") {
            if flag(name).is_some_and(|flag| flag.get_action().takes_values()) {
                words.next();
            }
        } else if let Some(text) = word.strip_prefix('-') {
            let name = text.split('=').next().unwrap_or(text);
            let is_for_compiler = name == "w" || name.starts_with("cl-") || name.starts_with('W');
            if is_for_compiler && flag("build-options").is_some() {
                return Some(format!(
                    "`{word}` is an option of the compiler; write --build-options {word}"
                ));
            } else if flag(name).is_some() {
                return Some(format!("`{word}` needs two dashes; write -{word}"));
            }
        }
    }
    None
}

/// Adds a tip to an error about a word that lacks its command or its flag.
pub fn with_tip(mut error: Error) -> Error {
    let tip = match (
        error.kind(),
        error.get(ContextKind::InvalidSubcommand),
        error.get(ContextKind::InvalidArg),
    ) {
        (ErrorKind::InvalidSubcommand, Some(ContextValue::String(word)), _) => {
            let is_launch = is_launch_file(word.as_ref());
            let command = if is_launch { "run" } else { "exec --" };
            (is_launch || word.contains(std::path::is_separator))
                .then(|| format!("name a command first, as in 'oclemu {command} {word}'"))
        }
        (ErrorKind::UnknownArgument, _, Some(ContextValue::String(word))) => stray_word(word),
        _ => None,
    };
    if let Some(tip) = tip {
        error.remove(ContextKind::SuggestedArg);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

pub fn is_launch_file(path: &Path) -> bool {
    ["cl", "clcpp", "spv", "sim", "oclcap"].iter().any(|it| oclemu_launch::has_extension(path, it))
}

fn stray_word(word: &str) -> Option<String> {
    if word == "--args" {
        Some("a kernel's argument is '--arg NAME=VALUE', and a host program goes after '--'".into())
    } else if word.starts_with(|c: char| c.is_ascii_digit()) {
        Some("numbers follow a flag, with commas between them, as in '--global 640,480'".into())
    } else if word.contains('=') && !word.starts_with('-') {
        Some(format!("for a kernel's argument, write '--arg {word}'"))
    } else {
        None
    }
}
