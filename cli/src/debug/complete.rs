//! Completion of commands, files, functions and variables.

use oclemu_debug::Session;
use oclemu_debug::protocol::{Children, Context, Format, Functions, Names, Sources};

use super::commands::{self, COMMANDS, Command, Takes};

/// Where the last word of `line` starts, and what it could become.
pub fn complete(session: &Session, context: Context, line: &str) -> (usize, Vec<String>) {
    let (word, rest) = commands::split_word(line.trim_start());
    let (start, mut choices) = if rest.is_empty() && !line.ends_with(' ') {
        (line.len() - word.len(), names(COMMANDS))
    } else {
        let takes = commands::find(COMMANDS, word, "").map_or(Takes::Nothing, |found| found.takes);
        arguments(session, context, takes, line)
    };
    choices.retain(|choice| choice.starts_with(&line[start..]));
    choices.sort();
    choices.dedup();
    (start, choices)
}

fn names(table: &[Command]) -> Vec<String> {
    table.iter().map(|command| command.names[0].into()).collect()
}

fn arguments(
    session: &Session,
    context: Context,
    takes: Takes,
    line: &str,
) -> (usize, Vec<String>) {
    let word_start = line.trim_end_matches(|c: char| !c.is_whitespace()).len();
    let functions = || session.call(Functions {}).unwrap_or_default().into_iter().map(|f| f.name);
    let choices = match takes {
        Takes::Nothing => Vec::new(),
        Takes::Commands(table) if line.split_whitespace().nth(1) != Some("macro") => names(table),
        Takes::AnyCommand => names(COMMANDS),
        Takes::Catchable if line.contains("launch ") => functions().collect(),
        Takes::Catchable => {
            let calls = super::breakpoints::CALLS.iter().copied();
            calls.chain(["launch", "nan", "throw", "warning"]).map(String::from).collect()
        }
        Takes::Location if !line.contains(" if ") => {
            functions().chain(files(session, &line[word_start..])).collect()
        }
        Takes::Location | Takes::Expression | Takes::Commands(_) => {
            return expression(session, context, line);
        }
    };
    (word_start, choices)
}

/// The sources that are built, and OpenCL files on disk, which a host may yet build.
fn files(session: &Session, typed: &str) -> impl Iterator<Item = String> {
    let built = session.call(Sources {}).unwrap_or_default();
    let has_host_code = session.has_host_values();
    let folder = &typed[..typed.rfind(std::path::is_separator).map_or(0, |slash| slash + 1)];
    let entries = std::fs::read_dir(if folder.is_empty() { "." } else { folder });
    let on_disk = entries.into_iter().flatten().flatten().filter_map(move |entry| {
        let name = entry.file_name().into_string().ok().filter(|name| !name.starts_with('.'))?;
        let of_host = [".c", ".cc", ".cpp", ".hpp"].iter().filter(|_| has_host_code);
        let is_source = of_host.chain(&[".cl", ".clh", ".h"]).any(|end| name.ends_with(end));
        let end = if entry.path().is_dir() { Some('/') } else { is_source.then_some(':') };
        Some(format!("{folder}{name}{}", end?))
    });
    built.into_iter().map(|source| source.name + ":").chain(on_disk)
}

fn expression(session: &Session, context: Context, line: &str) -> (usize, Vec<String>) {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let before = line.trim_end_matches(is_name);
    let Some(owner) = before.strip_suffix('.').or(before.strip_suffix("->")) else {
        return (before.len(), session.call(Names { context }).unwrap_or_default());
    };
    let start = owner.trim_end_matches(|c| is_name(c) || "[].->".contains(c)).len();
    let star = if before.ends_with('>') { "*" } else { "" };
    let expression = format!("{star}({})", &owner[start..]);
    let members = Children { context, expression, start: 0, count: 1000, format: Format::Natural };
    let members = session.call(members).unwrap_or_default().into_iter().map(|member| member.name);
    (before.len(), members.filter(|name| name.starts_with(is_name)).collect())
}
