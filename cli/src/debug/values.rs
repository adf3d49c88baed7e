//! Commands that print and change values.

use anyhow::{Result, bail, ensure};
use oclemu_debug::protocol::{Evaluate, Format, Printf, TypeOf, Value, Why, Writer};

use super::console::{Display, Shell};
use super::{commands, parse, style};

pub fn evaluate(shell: &Shell, text: &str, format: Format, effects: bool) -> Result<Value> {
    let expression = shell.expand(text)?;
    shell.call(Evaluate { context: shell.context(), expression, format, effects })
}

/// The value of `[/FORMAT] EXPRESSION`.
fn formatted(shell: &mut Shell, text: &str) -> Result<Value> {
    let (letter, text) = parse::letters(text);
    let format = parse::format(letter)?;
    let text = if text.is_empty() { "$" } else { text };
    if let Some((name, expression)) = convenience_assignment(text) {
        let is_postfix = text.ends_with("++") || text.ends_with("--");
        let variable = format!("${name}");
        let old = is_postfix.then(|| evaluate(shell, &variable, format, false)).transpose()?;
        assign(shell, name, &expression)?;
        return old.map_or_else(|| evaluate(shell, &variable, format, false), Ok);
    }
    let recalled = text.strip_prefix('$').and_then(|name| shell.recall(name).ok());
    match recalled.filter(|_| format == Format::Natural) {
        Some(value) => Ok(value.clone()),
        None => evaluate(shell, text, format, true),
    }
}

pub fn print(shell: &mut Shell, text: &str) -> Result<()> {
    let value = formatted(shell, text)?;
    if value.type_name != "void" {
        let name = shell.remember(&value);
        shell.say(format!("{} = {}", style::variable(&name), value.text));
    }
    Ok(())
}

pub fn output(shell: &mut Shell, text: &str) -> Result<()> {
    let value = formatted(shell, parse::required(text, "an expression")?)?;
    *shell.out += &value.text;
    Ok(())
}

/// Settings that gdb scripts make, and that already hold here.
const SETTLED: &[&str] = &[
    "pagination off",
    "confirm off",
    "breakpoint pending on",
    "height 0",
    "width 0",
    "height unlimited",
    "width unlimited",
    "print pretty off",
];

pub fn set(shell: &mut Shell, text: &str) -> Result<()> {
    if SETTLED.contains(&text) {
        return Ok(());
    }
    let assignment = match commands::split_word(text) {
        ("var" | "variable", rest) if !rest.starts_with('=') => rest,
        _ => text,
    };
    if !assignment.contains('=') && !assignment.contains("++") && !assignment.contains("--") {
        bail!("\"set\" takes an assignment, as in: set var sum = 0.  There are no settings.");
    }
    match convenience_assignment(assignment) {
        Some((name, expression)) => assign(shell, name, &expression),
        None => evaluate(shell, assignment, Format::Natural, true).map(drop),
    }
}

fn assign(shell: &mut Shell, name: &str, expression: &str) -> Result<()> {
    ensure!(name.starts_with(char::is_alphabetic), "The value history cannot be changed.");
    let value = evaluate(shell, expression, Format::Natural, true)?;
    shell.console.convenience.insert(name.into(), value);
    Ok(())
}

/// The name and the new value in `$i = 0`, `$i += 2`, `$i++` and their kin.
fn convenience_assignment(text: &str) -> Option<(&str, String)> {
    let rest = text.strip_prefix('$')?;
    let end = rest.find(|c: char| !c.is_alphanumeric() && c != '_')?;
    let (name, change) = (&rest[..end], rest[end..].trim());
    if let "++" | "--" = change {
        return Some((name, format!("${name} {} 1", &change[..1])));
    }
    match change.split_once('=')? {
        ("", value) if !value.starts_with('=') => Some((name, value.into())),
        (operator @ ("+" | "-" | "*" | "/" | "%" | "&" | "|" | "^" | "<<" | ">>"), value) => {
            Some((name, format!("${name} {operator} ({value})")))
        }
        _ => None,
    }
}

pub fn display(shell: &mut Shell, text: &str) -> Result<()> {
    let (letters, expression) = parse::letters(text);
    if expression.is_empty() {
        show_displays(shell);
        return Ok(());
    }
    let display = Display {
        number: shell.console.displays_made + 1,
        letters: if letters.is_empty() { String::new() } else { format!("/{letters} ") },
        format: parse::format(letters)?,
        expression: expression.into(),
    };
    let line = display_line(shell, &display)?;
    shell.say(line);
    shell.console.displays_made += 1;
    shell.console.displays.push(display);
    Ok(())
}

fn display_line(shell: &Shell, display: &Display) -> Result<String> {
    let Display { number, letters, format, expression } = display;
    let value = evaluate(shell, expression, *format, false)?;
    Ok(format!("{number}: {letters}{} = {}", style::variable(expression), value.text))
}

/// As in gdb, a display says nothing where its variables are out of scope.
pub fn show_displays(shell: &mut Shell) {
    let line = |display: &Display| match display_line(shell, display) {
        Err(error) if error.to_string().starts_with("Cannot access") => {
            Some(format!("{}: {} = <error: {error}>", display.number, display.expression))
        }
        line => line.ok(),
    };
    let lines: Vec<_> = shell.console.displays.iter().filter_map(line).collect();
    lines.into_iter().for_each(|line| shell.say(line));
}

pub fn undisplay(shell: &mut Shell, text: &str) -> Result<()> {
    let displays = &mut shell.console.displays;
    if text.trim().is_empty() {
        displays.clear();
    }
    for range in parse::ranges(text)? {
        let removed = displays.extract_if(.., |display| range.contains(&display.number)).count();
        ensure!(removed > 0, "No display number {}.", range.start());
    }
    Ok(())
}

pub fn list_displays(shell: &mut Shell, _: &str) -> Result<()> {
    if shell.console.displays.is_empty() {
        shell.say("There are no auto-display expressions now.");
    }
    for Display { number, letters, expression, .. } in &shell.console.displays {
        *shell.out += &format!("{number}: {letters}{expression}\n");
    }
    Ok(())
}

pub fn printf(shell: &mut Shell, text: &str) -> Result<()> {
    let arguments = shell.expand(parse::required(text, "format string and values to print")?)?;
    *shell.out += &shell.call(Printf { context: shell.context(), arguments })?;
    Ok(())
}

pub fn echo(shell: &mut Shell, text: &str) -> Result<()> {
    *shell.out += &parse::strip_quotes(text).replace("\\n", "\n").replace("\\t", "\t");
    Ok(())
}

pub fn type_of(shell: &mut Shell, text: &str, expand: bool) -> Result<()> {
    let text = shell.expand(parse::required(text, "an expression or a type")?)?;
    let name = shell.call(TypeOf { context: shell.context(), text, expand })?;
    shell.say(format!("type = {name}"));
    Ok(())
}

pub fn why(shell: &mut Shell, text: &str) -> Result<()> {
    let (go, text) = text.strip_prefix("-go ").map_or((false, text), |rest| (true, rest.trim()));
    let expression = shell.expand(parse::required(text, "a variable or a buffer's element")?)?;
    let origin = shell.call(Why { context: shell.context(), expression, go })?;
    let subject = format!("{} = {}", style::variable(text), origin.value);
    match origin.writer {
        Writer::Item { item, frame, old } => {
            let place = style::frame(&frame);
            shell.say(format!("{subject} was written by work-item {item}, {place}"));
            if let Some((line, Some(text))) = frame.place.map(|place| (place.line, place.text)) {
                shell.say(style::source_line(line, &text));
            }
            shell.say(format!("Before that it was {old}."));
        }
        Writer::User => shell.say(format!("{subject} was set by you, with \"set var\".")),
        Writer::Nobody { is_set: true } => {
            shell.say(format!(
                "{subject} comes from the host: nothing has written it in this launch."
            ));
        }
        Writer::Nobody { is_set: false } => {
            shell.say(format!("{subject}: nothing has written it."))
        }
    }
    Ok(())
}
