//! Commands that make, change and list breakpoints.

use anyhow::{Context, Result, bail, ensure};
use oclemu_debug::protocol::{
    Access, AddBreakpoint, Binding, Breakpoint, Breakpoints, ChangeBreakpoint, DeleteBreakpoint,
    Frame, Locate, Location, Log, SourcePosition, Spec, Trigger, Who,
};

use super::console::Shell;
use super::parse::{self, Clause};
use super::{listing, style};

pub use oclemu_icd::CALLS;

pub const KEYWORDS: &[&str] = &["item", "group", "launch", "if"];

pub fn code(shell: &mut Shell, text: &str, temporary: bool) -> Result<()> {
    let spec = code_spec(shell, text)?;
    add(shell, Spec { temporary, ..spec })
}

pub fn dprintf(shell: &mut Shell, text: &str) -> Result<()> {
    let starts_format =
        |&(at, c): &(usize, char)| c == ',' && text[at + 1..].trim().starts_with('"');
    let (comma, _) = parse::unquoted(text)
        .find(starts_format)
        .context("Format string required, as in: dprintf 8, \"i = %d\\n\", i")?;
    let spec = code_spec(shell, &text[..comma])?;
    let arguments = shell.expand(text[comma + 1..].trim())?;
    add(shell, Spec { log: Some(Log::Printf(arguments)), ..spec })
}

fn code_spec(shell: &mut Shell, text: &str) -> Result<Spec> {
    let (place, clauses) = parse::clauses(text, KEYWORDS);
    let location = listing::location(shell, place)?;
    with_clauses(shell, Trigger::Code(location), &clauses)
}

pub fn watch(shell: &mut Shell, text: &str, access: Access) -> Result<()> {
    let text =
        ["-location ", "-l "].iter().find_map(|flag| text.strip_prefix(flag)).unwrap_or(text);
    let (expression, clauses) = parse::expression_clauses(text.trim(), KEYWORDS);
    let expression = shell.expand(parse::required(expression, "expression to watch")?)?;
    let trigger = Trigger::Watch { expression, access, frame: shell.console.frame };
    let spec = with_clauses(shell, trigger, &clauses)?;
    add(shell, spec)
}

pub fn catch(shell: &mut Shell, text: &str, temporary: bool) -> Result<()> {
    let (subject, clauses) = parse::clauses(text, &["item", "group", "if"]);
    let words: Vec<_> = subject.split_whitespace().collect();
    let is_number = |word: &str| word.starts_with(|c: char| c.is_ascii_digit());
    let (trigger, number) = match words[..] {
        ["nan"] => (Trigger::Nan, None),
        ["throw"] => {
            ensure!(shell.session.has_host_values(), "Only --host can catch a C++ exception.");
            (Trigger::Code(Location::function("__cxa_throw")), None)
        }
        ["warning"] => (Trigger::Warning, None),
        ["launch" | "clEnqueueNDRangeKernel"] => (Trigger::Launch(None), None),
        ["launch", number] if is_number(number) => (Trigger::Launch(None), Some(number)),
        ["launch", kernel] => (Trigger::Launch(Some(kernel.into())), None),
        ["launch", kernel, number] => (Trigger::Launch(Some(kernel.into())), Some(number)),
        [name] if CALLS.contains(&name) => (Trigger::Call(name.into()), None),
        [name] if name.starts_with("cl") => {
            let nearest = CALLS.iter().min_by_key(|call| strsim::levenshtein(call, name));
            bail!("OpenCL has no function {name}.  Did you mean {}?", nearest.unwrap_or(&""))
        }
        _ => bail!(
            "Catch what? Give launch [KERNEL] [N], nan, warning, throw, or the name of an OpenCL function."
        ),
    };
    let mut spec = Spec { temporary, ..with_clauses(shell, trigger, &clauses)? };
    spec.launch = number.map(launch_number).transpose()?;
    add(shell, spec)
}

fn launch_number(text: &str) -> Result<u64> {
    let number = parse::number(text)?;
    ensure!(number > 0, "Launches are numbered from 1.");
    Ok(number)
}

fn with_clauses(shell: &Shell, trigger: Trigger, clauses: &[Clause]) -> Result<Spec> {
    let mut spec = Spec::from(trigger);
    restrict(&mut spec, clauses)?;
    spec.condition = spec.condition.map(|condition| shell.expand(&condition)).transpose()?;
    Ok(spec)
}

/// Applies clauses that start with the [`KEYWORDS`].
pub fn restrict(spec: &mut Spec, clauses: &[Clause]) -> Result<()> {
    for &(keyword, text) in clauses {
        match keyword {
            "item" | "group" if spec.who != Who::Default => bail!("Give one item or one group."),
            "item" => spec.who = Who::Item(text.parse()?),
            "group" => spec.who = Who::Group(text.parse()?),
            "launch" => spec.launch = Some(launch_number(text)?),
            _ => spec.condition = Some(parse::required(text, "boolean expression")?.into()),
        }
    }
    Ok(())
}

fn add(shell: &mut Shell, spec: Spec) -> Result<()> {
    let breakpoint = shell.call(AddBreakpoint { spec })?;
    announce(shell, &breakpoint);
    Ok(())
}

/// Says where a breakpoint is, or why it is nowhere.
pub fn announce(shell: &mut Shell, breakpoint: &Breakpoint) {
    let (title, subject) = (title(breakpoint), subject(&breakpoint.spec.trigger));
    match (&breakpoint.binding, &breakpoint.spec.trigger) {
        (Binding::Pending(reason), _) => {
            shell.say(format!("{title} ({subject}) pending: {reason}."))
        }
        (Binding::Armed | Binding::InHost(None), Trigger::Watch { .. }) => {
            shell.say(format!("{title}: {subject}"))
        }
        (Binding::Armed | Binding::InHost(None), _) => shell.say(format!("{title} ({subject})")),
        (Binding::InHost(Some(Frame { function, place, .. })), _) => {
            let line = |it: &SourcePosition| {
                format!(": file {}, line {}", style::file(&it.source.name), it.line)
            };
            let line = place.as_ref().map_or(String::new(), line);
            shell.say(format!("{title} at {} in the host{line}.", style::function(function)))
        }
        (Binding::Bound { place, function, moved }, _) => {
            let (function, file) = (style::function(function), style::file(&place.source.name));
            shell.say(format!("{title} at {function}: file {file}, line {}.", place.line));
            if let Some(reason) = moved {
                shell.say(format!("It moved to {}, because {reason}.", style::place(place)));
            }
        }
    }
}

fn kind(spec: &Spec) -> &'static str {
    match spec.trigger {
        Trigger::Code(_) if spec.log.is_some() => "dprintf",
        Trigger::Code(_) => "breakpoint",
        Trigger::Watch { access: Access::Write, .. } => "watchpoint",
        Trigger::Watch { access: Access::Read, .. } => "read watchpoint",
        Trigger::Watch { access: Access::Any, .. } => "access watchpoint",
        Trigger::Launch(_) | Trigger::Call(_) | Trigger::Nan | Trigger::Warning => "catchpoint",
    }
}

/// Such as `Temporary breakpoint 2`.
pub fn title(breakpoint: &Breakpoint) -> String {
    let temporary = if breakpoint.spec.temporary { "temporary " } else { "" };
    let words = format!("{temporary}{} {}", kind(&breakpoint.spec), breakpoint.id);
    words[..1].to_uppercase() + &words[1..]
}

pub fn subject(trigger: &Trigger) -> String {
    match trigger {
        Trigger::Code(location) => location.to_string(),
        Trigger::Watch { expression, .. } => expression.clone(),
        Trigger::Launch(None) => "launch".into(),
        Trigger::Launch(Some(kernel)) => format!("launch {kernel}"),
        Trigger::Call(name) => name.clone(),
        Trigger::Nan => "nan".into(),
        Trigger::Warning => "warning".into(),
    }
}

pub fn list(shell: &mut Shell, text: &str) -> Result<()> {
    let found = selected(shell, text)?;
    table(shell, found, "No breakpoints or watchpoints.")
}

pub fn list_watchpoints(shell: &mut Shell, text: &str) -> Result<()> {
    let mut found = selected(shell, text)?;
    found.retain(|it| matches!(it.spec.trigger, Trigger::Watch { .. }));
    table(shell, found, "No watchpoints.")
}

fn table(shell: &mut Shell, breakpoints: Vec<Breakpoint>, if_none: &str) -> Result<()> {
    if breakpoints.is_empty() {
        shell.say(if_none);
        return Ok(());
    }
    shell.say("Num     Type              Disp Enb What");
    for Breakpoint { id, spec, binding, hits, .. } in &breakpoints {
        let what = match binding {
            Binding::Pending(_) => format!("<PENDING> {}", subject(&spec.trigger)),
            Binding::Armed | Binding::InHost(None) => subject(&spec.trigger),
            Binding::InHost(Some(frame)) => format!("in the host's {}", style::frame(frame)),
            Binding::Bound { place, function, .. } => {
                format!("in {} at {}", style::function(function), style::place(place))
            }
        };
        let disposal = if spec.temporary { "del" } else { "keep" };
        let enabled = if spec.enabled { 'y' } else { 'n' };
        shell.say(format!("{id:<7} {:<17} {disposal:<4} {enabled:<3} {what}", kind(spec)));
        for detail in details(spec, binding, *hits) {
            shell.say(format!("\t{detail}"));
        }
        for command in shell.console.scripts.list(*id) {
            *shell.out += &format!("        {command}\n");
        }
    }
    Ok(())
}

fn details(spec: &Spec, binding: &Binding, hits: u64) -> impl Iterator<Item = String> {
    let pending = if let Binding::Pending(reason) = binding { Some(reason.clone()) } else { None };
    let who = match spec.who {
        Who::Default => None,
        Who::Item(id) => Some(format!("stop only in work-item {id}")),
        Who::Group(id) => Some(format!("stop only in group {id}")),
    };
    let log = spec.log.as_ref().map(|log| match log {
        Log::Printf(arguments) => format!("printf {arguments}"),
        Log::Braces(text) => format!("log {text}"),
    });
    let times = oclemu_report::counted(hits, "time");
    let lines = [
        pending,
        who,
        spec.launch.map(|number| format!("stop only in launch {number}")),
        spec.condition.as_ref().map(|condition| format!("stop only if {condition}")),
        (hits > 0).then(|| format!("breakpoint already hit {times}")),
        (spec.ignore > 0).then(|| format!("ignore next {} hits", spec.ignore)),
        log,
    ];
    lines.into_iter().flatten()
}

/// The breakpoints with the numbers in `text`, or all of them.
pub fn selected(shell: &Shell, text: &str) -> Result<Vec<Breakpoint>> {
    let ranges = parse::ranges(text.trim_start_matches("breakpoints"))?;
    if ranges.is_empty() {
        return shell.call(Breakpoints::ALL);
    }
    let mut all = Vec::new();
    for numbers in ranges {
        let found = shell.call(Breakpoints { numbers: numbers.clone() })?;
        ensure!(!found.is_empty(), "No breakpoint number {}.", numbers.start());
        all.extend(found);
    }
    all.sort_by_key(|breakpoint| breakpoint.id);
    all.dedup_by_key(|breakpoint| breakpoint.id);
    Ok(all)
}

fn change(shell: &Shell, numbers: &str, edit: impl Fn(&mut Spec)) -> Result<()> {
    for Breakpoint { id, mut spec, .. } in selected(shell, numbers)? {
        edit(&mut spec);
        shell.call(ChangeBreakpoint { id, spec })?;
    }
    Ok(())
}

fn number_and_rest(text: &str) -> Result<(&str, &str)> {
    let text = parse::required(text, "breakpoint number")?;
    let (number, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    parse::number::<u32>(number)?;
    Ok((number, rest.trim()))
}

pub fn condition(shell: &mut Shell, text: &str) -> Result<()> {
    let (number, condition) = number_and_rest(text)?;
    let condition = Some(shell.expand(condition)?).filter(|condition| !condition.is_empty());
    change(shell, number, |spec| spec.condition = condition.clone())?;
    if condition.is_none() {
        shell.say(format!("Breakpoint {number} now unconditional."));
    }
    Ok(())
}

pub fn ignore(shell: &mut Shell, text: &str) -> Result<()> {
    let (number, count) = number_and_rest(text)?;
    let count = parse::number(count)?;
    change(shell, number, |spec| spec.ignore = count)?;
    shell.say(match count {
        0 => format!("Will stop next time breakpoint {number} is reached."),
        1 => format!("Will ignore next crossing of breakpoint {number}."),
        _ => format!("Will ignore next {count} crossings of breakpoint {number}."),
    });
    Ok(())
}

pub fn enable(shell: &mut Shell, text: &str, enabled: bool) -> Result<()> {
    match text.split_once(' ').filter(|_| enabled) {
        Some(("delete", numbers)) => {
            change(shell, numbers, |spec| (spec.enabled, spec.temporary) = (true, true))
        }
        Some((word @ ("once" | "count"), _)) => {
            bail!("gdb's \"enable {word}\" is not supported.  Use \"enable delete\" or \"tbreak\".")
        }
        _ => change(shell, text, |spec| spec.enabled = enabled),
    }
}

pub fn delete(shell: &mut Shell, text: &str) -> Result<()> {
    if let Some(numbers) = text.strip_prefix("display") {
        return super::values::undisplay(shell, numbers);
    }
    selected(shell, text)?
        .iter()
        .try_for_each(|found| shell.call(DeleteBreakpoint { id: found.id }))
}

pub fn clear(shell: &mut Shell, text: &str) -> Result<()> {
    let location = listing::location(shell, text)?;
    let located = shell.call(Locate { location: Some(location.clone()) }).ok();
    let is_there = |breakpoint: &Breakpoint| match (breakpoint.binding.place(), &location, &located)
    {
        _ if breakpoint.spec.trigger == Trigger::Code(location.clone()) => true,
        (Some(place), Location::Line { .. }, Some(there)) => {
            (&place.source, place.line) == (&there.source, there.line)
        }
        _ => false,
    };
    let found: Vec<_> = selected(shell, "")?.into_iter().filter(is_there).collect();
    ensure!(!found.is_empty(), "No breakpoint at {location}.");
    for Breakpoint { id, .. } in found {
        shell.call(DeleteBreakpoint { id })?;
        shell.say(format!("Deleted breakpoint {id}"));
    }
    Ok(())
}
