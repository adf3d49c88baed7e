//! `help`, from the table of commands.

use anyhow::Result;

use super::commands::{self, COMMANDS, Command, Takes, Topic};
use super::console::Shell;
use crate::terminal::BOLD;

pub fn help(shell: &mut Shell, text: &str) -> Result<()> {
    if text.is_empty() {
        overview(shell);
        return Ok(());
    }
    let (word, rest) = commands::split_word(text);
    if let Some(defined) = shell.console.scripts.defined.get(word) {
        let text = defined.help.join("\n");
        shell.say(if text.is_empty() { "User-defined." } else { &text });
        return Ok(());
    }
    let command = commands::find(COMMANDS, word, "")?;
    match command.takes {
        Takes::Commands(table) if !rest.is_empty() => {
            explain(shell, "info ", commands::find(table, rest, "info ")?);
        }
        Takes::Commands(table) => {
            table.iter().for_each(|command| summarise(shell, "info ", command))
        }
        _ => explain(shell, "", command),
    }
    Ok(())
}

fn overview(shell: &mut Shell) {
    for topic in [Topic::Stopping, Topic::Moving, Topic::Looking, Topic::Scripts, Topic::Other] {
        shell.say(format_args!("{BOLD}{topic:?}{BOLD:#}"));
        for command in COMMANDS.iter().filter(|command| command.topic == topic) {
            summarise(shell, "", command);
        }
    }
    shell.say(
        "\n\"help COMMAND\" gives examples. Commands may be shortened, Tab completes them, and an",
    );
    shell.say("empty line repeats a step. Ctrl-C stops a running kernel.");
}

fn summarise(shell: &mut Shell, family: &str, command: &Command) {
    let name = format!("{family}{}", command.names[0]);
    shell.say(format_args!("  {name:<17} {}", command.help.lines().next().unwrap_or_default()));
}

fn explain(shell: &mut Shell, family: &str, command: &Command) {
    let usage = format!("{family}{} {}", command.names[0], command.usage);
    shell.say(format_args!("{BOLD}{}{BOLD:#}", usage.trim_end()));
    if command.names.len() > 1 {
        shell.say(format_args!("Also: {}", command.names[1..].join(", ")));
    }
    let (text, examples) = command.help.split_once("\n  ").unwrap_or((command.help, ""));
    shell.say(text);
    if !examples.is_empty() {
        shell.say(format_args!("Examples:\n  {examples}"));
    }
}
