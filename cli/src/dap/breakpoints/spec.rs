//! Reads the condition, hit count and message that the editor gives a breakpoint.

use anyhow::{Result, bail};
use oclemu_debug::protocol::{Hits, Log, Spec, Trigger};
use serde::Deserialize;

use crate::debug;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    condition: Option<String>,
    hit_condition: Option<String>,
    log_message: Option<String>,
}

impl Options {
    pub fn spec(self, trigger: Trigger) -> Result<Spec> {
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let mut spec = Spec { log: given(self.log_message).map(Log::Braces), ..trigger.into() };
        if let Some(condition) = given(self.condition) {
            restrict(&mut spec, condition.trim())?;
        }
        if let Some(text) = given(self.hit_condition) {
            spec.hits = hits(text.trim())?;
        }
        Ok(spec)
    }
}

/// A condition is an expression, or what may follow a place at the prompt: `item 5 if sum > 0`.
fn restrict(spec: &mut Spec, condition: &str) -> Result<()> {
    let (before, found) = debug::clauses(condition, debug::KEYWORDS);
    let is_clause = |&(keyword, text): &(&str, &str)| {
        keyword == "if" || text.starts_with(|c: char| c.is_ascii_digit() || c == '(')
    };
    if !before.is_empty() || !found.iter().all(is_clause) {
        spec.condition = Some(condition.to_owned());
        return Ok(());
    }
    debug::restrict(spec, &found)
}

fn hits(text: &str) -> Result<Hits> {
    let digits = text.trim_start_matches(['=', '>', '%', ' ']);
    Ok(match (text[..text.len() - digits.len()].trim(), digits.parse::<u64>()) {
        ("" | ">=", Ok(first @ 1..)) => Hits::From(first),
        (">", Ok(before)) => Hits::From(before.saturating_add(1)),
        ("=" | "==", Ok(only @ 1..)) => Hits::Only(only),
        ("%", Ok(period @ 1..)) => Hits::Every(period),
        _ => bail!(
            "\"{text}\" is no hit count: write N, >= N, > N, == N or % N, where the first hit is 1."
        ),
    })
}
