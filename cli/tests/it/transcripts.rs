//! Runs the `console` blocks of the README and the manual. CONTRIBUTING.md gives their rules.

use std::io::{Read, Write};
use std::path::Path;
use std::process::Stdio;

use crate::support::{Folder, command, repository};

const PROMPT: &str = "(oclemu) ";

#[test]
fn every_transcript_is_true() {
    let docs = std::fs::read_dir(repository().join("docs")).unwrap();
    let pages = docs.map(|entry| entry.unwrap().path()).chain([repository().join("README.md")]);
    let pages = pages.filter(|page| page.extension().is_some_and(|it| it == "md") && page.exists());
    let failures: Vec<_> = pages.flat_map(|page| check_page(&page)).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// The blocks of a page share one folder, which starts with a copy of `kernels/`.
fn check_page(page: &Path) -> Vec<String> {
    let mut folder = Folder::new();
    for entry in std::fs::read_dir(repository().join("kernels")).unwrap().map(Result::unwrap) {
        let name = format!("kernels/{}", entry.file_name().display());
        folder = folder.with(&name, std::fs::read(entry.path()).unwrap());
    }
    let text = std::fs::read_to_string(page).unwrap();
    let (mut failures, mut status) = (Vec::new(), 0);
    for block in text.split("\n```").skip(1).step_by(2) {
        let (info, body) = block.split_once('\n').unwrap_or((block, ""));
        match info.split_once(" title=") {
            Some(("diff", name)) => patch(&folder.join(name), body),
            Some((_, name)) => folder = folder.with(name, format!("{body}\n")),
            None if info == "console" => {
                for step in format!("\n{}", body.replace(" \\\n", " ")).split("\n$ ").skip(1) {
                    let failure = check_step(&folder, step, &mut status).err();
                    failures.extend(failure.map(|text| format!("{}: {text}", page.display())));
                }
            }
            None => {}
        }
    }
    failures
}

fn patch(path: &Path, diff: &str) {
    let side = |other| {
        let lines = diff.lines().filter(|line| !line.starts_with(other));
        lines.map(|line| line.get(1..).unwrap_or("")).collect::<Vec<_>>().join("\n")
    };
    let text = std::fs::read_to_string(path).unwrap();
    assert!(text.contains(&side('+')), "{} lacks the lines of\n{diff}", path.display());
    std::fs::write(path, text.replace(&side('+'), &side('-'))).unwrap();
}

/// Checks one command, which is the first line, against the lines that follow it.
fn check_step(folder: &Folder, step: &str, status: &mut i32) -> Result<(), String> {
    let (line, rest) = step.split_once('\n').unwrap_or((step, ""));
    let input: Vec<_> = rest.lines().filter_map(|line| line.strip_prefix(PROMPT)).collect();
    let actual = match shlex::split(line).unwrap().as_slice() {
        [echo, word] if echo == "echo" && word == "$?" => status.to_string(),
        [program, words @ ..] if program == "oclemu" => run(folder, words, &input, status),
        _ => return Err(format!("cannot run `{line}`; use a `sh` or `text` block")),
    };
    let lines = |text: &str| -> Vec<String> {
        let lines =
            text.lines().filter(|line| !line.starts_with(PROMPT) && !line.trim().is_empty());
        lines.map(|line| without_times(line.trim_end())).collect()
    };
    match lines_match(&lines(rest), &lines(&actual)) {
        true => Ok(()),
        false => Err(format!("$ {line}\n-- the page has:\n{rest}\n-- the output is:\n{actual}")),
    }
}

/// Standard output and standard error, in the order written.
fn run(folder: &Folder, words: &[String], input: &[&str], status: &mut i32) -> String {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut child = command(folder.path())
        .args(words)
        .stdin(Stdio::piped())
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn()
        .unwrap();
    // The command may end without reading its input.
    let _ = writeln!(child.stdin.take().unwrap(), "{}", input.join("\n"));
    let mut output = String::new();
    reader.read_to_string(&mut output).unwrap();
    *status = child.wait().unwrap().code().unwrap_or(-1);
    output
}

fn without_times(line: &str) -> String {
    let mut words: Vec<_> = line.split(' ').collect();
    for index in 1..words.len() {
        let unit = words[index].trim_end_matches(|c: char| c.is_ascii_punctuation());
        if ["s", "ms", "µs"].contains(&unit) && words[index - 1].parse::<f64>().is_ok() {
            words[index - 1..=index].fill("TIME");
        }
    }
    words.join(" ")
}

fn lines_match(expected: &[String], actual: &[String]) -> bool {
    match expected {
        [] => actual.is_empty(),
        [skip, rest @ ..] if skip.trim() == "..." => {
            (0..=actual.len()).any(|skipped| lines_match(rest, &actual[skipped..]))
        }
        [first, rest @ ..] => {
            actual.first().is_some_and(|line| line_matches(first, line))
                && lines_match(rest, &actual[1..])
        }
    }
}

fn line_matches(pattern: &str, line: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('…') else { return pattern == line };
    line.strip_prefix(head).is_some_and(|rest| {
        (0..=rest.len()).filter_map(|at| rest.get(at..)).any(|rest| line_matches(tail, rest))
    })
}
