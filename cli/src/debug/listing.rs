//! `list`, and locations that depend on where the user is.

use anyhow::{Context, Result, ensure};
use oclemu_debug::protocol::{
    Frames, Locate, Location, Source, SourcePosition, SourceText, Sources,
};

use super::console::{Listing, Shell};
use super::{parse, style};

const PAGE: u32 = 10;

/// Reads a location, which may also be empty for the present line, or `+N` or `-N` from it.
pub fn location(shell: &Shell, text: &str) -> Result<Location> {
    if text.is_empty() || text.starts_with(['+', '-']) {
        let offset = if text.is_empty() { 0 } else { parse::number(text)? };
        let place =
            present_place(shell).context("No default location: give a line or a function.")?;
        let line = place.line.saturating_add_signed(offset).max(1);
        return Ok(Location::Line { file: Some(place.source.key), line });
    }
    Ok(match parse::location(text)? {
        Location::Line { file: None, line } => {
            // Before a host has started, that is the file of its `main`.
            let first = || {
                let has_main = shell.session.has_host_values();
                Some(has_main.then(|| shell.call(Locate { location: None }))?.ok()?.source)
            };
            let source = shell.console.current_source.clone().or_else(first);
            Location::Line { file: source.map(|source| source.key), line }
        }
        location => location,
    })
}

fn present_place(shell: &Shell) -> Option<SourcePosition> {
    shell.call(Frames { item: None }).ok()?.into_iter().nth(shell.console.frame)?.place
}

pub fn list(shell: &mut Shell, text: &str) -> Result<()> {
    let around = |place: SourcePosition| page(place.source, place.line.saturating_sub(PAGE / 2));
    let wanted = match (text, shell.console.listing.clone()) {
        (".", _) => around(present_place(shell).context("No stack.")?),
        ("" | "-", None) => around(shell.call(Locate { location: None })?),
        ("" | "-", Some(Listing { source, first, last: 0 })) => {
            page(source, first.saturating_sub(PAGE / 2))
        }
        ("", Some(Listing { source, last, .. })) => page(source, last + 1),
        ("-", Some(Listing { source, first, .. })) => {
            ensure!(first > 1, "Already at the start of {}.", source.name);
            Listing { last: first - 1, ..page(source, first.saturating_sub(PAGE)) }
        }
        _ => match text.rsplit_once(',').map(|(first, last)| (first.trim(), last.trim())) {
            None => around(locate(shell, text)?),
            Some((first, last)) => range(shell, first, last)?,
        },
    };
    show(shell, wanted)
}

fn page(source: Source, first: u32) -> Listing {
    Listing { source, first: first.max(1), last: first.max(1).saturating_add(PAGE - 1) }
}

fn range(shell: &Shell, first: &str, last: &str) -> Result<Listing> {
    let place = locate(shell, if first.is_empty() { last } else { first })?;
    Ok(match (first, last) {
        ("", _) => {
            Listing { last: place.line, ..page(place.source, place.line.saturating_sub(PAGE - 1)) }
        }
        (_, "") => page(place.source, place.line),
        _ => {
            let last = parse::number(last.rsplit(':').next().unwrap_or(last))?;
            ensure!(last >= place.line, "The last line comes before the first.");
            Listing { source: place.source, first: place.line, last }
        }
    })
}

/// A bare line is in the file listed last, and a bare file name means its first line.
fn locate(shell: &Shell, text: &str) -> Result<SourcePosition> {
    let listed = shell.console.listing.as_ref().map(|listing| listing.source.key.clone());
    let location = match parse::location(text) {
        Ok(Location::Line { file: None, line }) => Location::Line { file: listed, line },
        Ok(location) => location,
        Err(_) if text.contains(['.', '<']) && !text.contains(':') => {
            Location::Line { file: Some(parse::strip_quotes(text).into()), line: 1 }
        }
        Err(error) => return Err(error),
    };
    shell.call(Locate { location: Some(location) })
}

fn show(shell: &mut Shell, wanted: Listing) -> Result<()> {
    let Listing { source, first, last } = wanted;
    let text = shell.call(SourceText { file: source.key.clone() })?;
    let count = text.lines().count() as u32;
    ensure!(
        first <= count,
        "Line number {first} out of range; \"{}\" has {count} lines.",
        source.name
    );
    let lines = (1..=last).zip(text.lines()).skip(first as usize - 1);
    lines.for_each(|(number, line)| shell.say(style::source_line(number, line)));
    if shell.session.has_host_values() || shell.call(Sources {})?.contains(&source) {
        shell.console.current_source = Some(source.clone());
    }
    shell.console.listing = Some(Listing { source, first, last: last.min(count) });
    Ok(())
}
