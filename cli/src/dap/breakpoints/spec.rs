//! Reads the condition, hit count and message that the editor gives a breakpoint.

use anyhow::{Context, Result};
use oclemu_debug::protocol::{Log, Spec, Trigger};
use serde::Deserialize;

use crate::debug;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    condition: Option<String>,
    hit_condition: Option<String>,
    log_message: Option<String>,
}

/// What a breakpoint does after the first hit that counts.
#[derive(Clone, Copy, PartialEq)]
pub enum Afterwards {
    StopAlways,
    StopNever,
    /// It passes as many hits again as it did at first.
    Repeat,
}

#[derive(Clone, PartialEq)]
pub struct Wish {
    pub spec: Spec,
    pub afterwards: Afterwards,
}

impl Options {
    pub fn wish(self, trigger: Trigger) -> Result<Wish> {
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let mut spec = Spec { log: given(self.log_message).map(Log::Braces), ..trigger.into() };
        if let Some(condition) = given(self.condition) {
            restrict(&mut spec, condition.trim())?;
        }
        let counting = given(self.hit_condition).map(|text| hit_count(text.trim())).transpose()?;
        let (ignore, afterwards) = counting.unwrap_or((0, Afterwards::StopAlways));
        Ok(Wish { spec: Spec { ignore, ..spec }, afterwards })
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

/// How many hits to pass at first, and what to do then.
fn hit_count(text: &str) -> Result<(u64, Afterwards)> {
    let digits = text.trim_start_matches(['=', '>', '%', ' ']);
    let count = digits.parse::<u64>().ok();
    let earlier = count.and_then(|count| count.checked_sub(1));
    let (ignore, afterwards) = match text[..text.len() - digits.len()].trim() {
        "" | ">=" => (earlier, Afterwards::StopAlways),
        ">" => (count, Afterwards::StopAlways),
        "=" | "==" => (earlier, Afterwards::StopNever),
        "%" => (earlier, Afterwards::Repeat),
        _ => (None, Afterwards::StopAlways),
    };
    let forms = "N, >= N, > N, == N or % N, where the first hit is 1";
    Ok((ignore.with_context(|| format!("\"{text}\" is no hit count: write {forms}."))?, afterwards))
}
