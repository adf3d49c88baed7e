//! The subjects of `info`.

use anyhow::{Context, Result};
use oclemu_debug::protocol::{
    Buffers, CurrentLaunch, Format, Functions, Id, Items, ItemsAtLine, Macro, Progress, Scope,
    Sources, Variables,
};
use oclemu_report::counted;

use super::commands::{self, INFO};
use super::console::Shell;
use super::{frames, parse, style};
use crate::data::byte_size;

pub fn info(shell: &mut Shell, text: &str) -> Result<()> {
    if text.is_empty() {
        return launch(shell, text).or_else(|_| super::help::help(shell, "info"));
    }
    let (word, rest) = commands::split_word(text);
    match commands::find(INFO, word, "info ") {
        Ok(_) if word == "threads" && frames::is_in_host(shell) => frames::thread(shell, rest),
        Ok(subject) => (subject.run)(shell, rest),
        Err(error) => frames::gdb(shell, &format!("info {text}")).map_err(|_| error),
    }
}

pub fn locals(shell: &mut Shell, text: &str) -> Result<()> {
    variables(shell, Scope::Locals, text, "No locals.")
}

pub fn arguments(shell: &mut Shell, text: &str) -> Result<()> {
    variables(shell, Scope::Arguments, text, "No arguments.")
}

pub fn item(shell: &mut Shell, text: &str) -> Result<()> {
    variables(shell, Scope::Ids, text, "No such id.")
}

fn variables(shell: &mut Shell, scope: Scope, filter: &str, if_none: &str) -> Result<()> {
    let mut found =
        shell.call(Variables { context: shell.context(), scope, format: Format::Natural })?;
    found.retain(|variable| variable.name.contains(filter));
    if found.is_empty() {
        shell.say(if_none);
    }
    for variable in found {
        shell.say(format!("{} = {}", style::variable(&variable.name), variable.value.text));
    }
    Ok(())
}

pub fn launch(shell: &mut Shell, text: &str) -> Result<()> {
    parse::nothing(text)?;
    let launch = shell.call(CurrentLaunch {})?.context("No kernel is running.")?;
    let range = launch.range;
    shell.say(format!("Launch {} of kernel {}", launch.number, style::function(&launch.kernel)));
    shell.say(format!("Global size:   {}", Id(range.global)));
    shell.say(format!("Global offset: {}", Id(range.offset)));
    shell.say(format!("Local size:    {}", Id(range.local)));
    if let Some(id) = launch.chosen {
        shell.say(format!("Work-item:     {id}"));
    }
    Ok(())
}

pub fn items(shell: &mut Shell, text: &str) -> Result<()> {
    parse::nothing(text)?;
    let lines = shell.call(Items {})?;
    let row = |line: &ItemsAtLine| {
        let place = match &line.progress {
            Progress::NotStarted => "not started".into(),
            Progress::Finished => "finished".into(),
            Progress::At(frame) => style::frame(frame),
        };
        let run = |&(first, last): &(Id, Id)| {
            if first == last { first.to_string() } else { format!("{first}..{last}") }
        };
        let runs: Vec<_> = line.runs.iter().map(run).collect();
        let more = if line.has_more { ", ..." } else { "" };
        let mark = if line.has_chosen { '*' } else { ' ' };
        format!("{mark} {:>8}  {place}: {}{more}", line.count, runs.join(", "))
    };
    shell.say("     Count  Where");
    lines.iter().for_each(|line| shell.say(row(line)));
    Ok(())
}

pub fn buffers(shell: &mut Shell, text: &str) -> Result<()> {
    parse::nothing(text)?;
    let buffers = shell.call(Buffers {})?;
    if buffers.is_empty() {
        shell.say("No buffers.");
    }
    for buffer in buffers {
        let (count, size) = (counted(buffer.elements, "element"), byte_size(buffer.bytes));
        let remarks: String = buffer.remarks.iter().map(|remark| format!(", {remark}")).collect();
        let (name, ty) = (style::variable(&buffer.name), buffer.type_name);
        shell.say(format!("{name}: {ty}, {count}, {size} at {:#x}{remarks}", buffer.address));
    }
    Ok(())
}

pub fn functions(shell: &mut Shell, filter: &str) -> Result<()> {
    let mut functions = shell.call(Functions {})?;
    functions.retain(|function| function.name.contains(filter));
    if functions.is_empty() {
        shell.say("No functions.");
    }
    for file in functions.chunk_by(|a, b| a.place.source == b.place.source) {
        shell.say(format!("File {}:", style::file(&file[0].place.source.name)));
        for function in file {
            shell.say(format!("{}:\t{};", function.place.line, function.signature));
        }
    }
    Ok(())
}

pub fn sources(shell: &mut Shell, text: &str) -> Result<()> {
    parse::nothing(text)?;
    let sources = shell.call(Sources {})?;
    if sources.is_empty() {
        shell.say("No program has been built yet.");
    }
    for source in sources {
        let place = source.path.map_or("not on disk".into(), |path| path.display().to_string());
        shell.say(format!("{}\t{place}", style::file(&source.name)));
    }
    Ok(())
}

pub fn definition(shell: &mut Shell, text: &str) -> Result<()> {
    let name = parse::required(text, "the name of a macro")?.into();
    let (text, place) = shell.call(Macro { context: shell.context(), name })?;
    shell.say(match place {
        Some(place) => format!("Defined at {}", style::place(&place)),
        None => "Defined by the compiler or a build option".into(),
    });
    shell.say(format!("#define {text}"));
    Ok(())
}
