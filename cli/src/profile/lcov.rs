//! Line, branch and function coverage as an lcov tracefile.

use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oclemu_profile::{File, Profile};

pub fn write(path: &Path, profile: &Profile) -> Result<()> {
    let mut text = String::new();
    for (index, file) in profile.files.iter().enumerate() {
        let source = match &file.path {
            Some(source) => source.clone(),
            None => save_beside(path, index + 1, file)?,
        };
        text += &Record { profile, file, source }.to_string();
    }
    super::write_file(path, text)
}

/// Coverage tools read each source from disk, so a text that is in no file is given one.
fn save_beside(tracefile: &Path, number: usize, file: &File) -> Result<PathBuf> {
    let folder = std::path::absolute(tracefile)?.with_added_extension("sources");
    std::fs::create_dir_all(&folder)
        .with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let path = folder.join(format!("program-{number}.cl"));
    super::write_file(&path, file.text.as_bytes())?;
    Ok(path)
}

struct Record<'a> {
    profile: &'a Profile,
    file: &'a File,
    source: PathBuf,
}

impl Record<'_> {
    fn functions(&self, out: &mut Formatter) -> fmt::Result {
        let all = self.profile.functions.iter().filter(|it| it.place.file == self.file.name);
        let mut names = std::collections::HashSet::new();
        for function in all.clone() {
            let (mut name, line) = (function.name.clone(), function.place.line);
            // The format has no room for overloads.
            let mut others = (1..).map(|count| match count {
                1 => format!("{}@{line}", function.name),
                _ => format!("{}@{line}.{count}", function.name),
            });
            while !names.insert(name.clone()) {
                name = others.next().unwrap_or_default();
            }
            writeln!(out, "FN:{line},{name}\nFNDA:{},{name}", function.executions)?;
        }
        let hit = all.clone().filter(|function| function.executions > 0).count();
        writeln!(out, "FNF:{}\nFNH:{hit}", all.count())
    }

    fn branches(&self, out: &mut Formatter) -> fmt::Result {
        let all = self.profile.branches.iter().filter(|it| it.place.file == self.file.name);
        let all: Vec<_> = all.collect();
        let mut hit = 0;
        for on_line in all.chunk_by(|a, b| a.place.line == b.place.line) {
            for (block, branch) in on_line.iter().enumerate() {
                for (way, count) in [branch.taken, branch.not_taken].into_iter().enumerate() {
                    let count_text = if branch.warps > 0 { count.to_string() } else { "-".into() };
                    writeln!(out, "BRDA:{},{block},{way},{count_text}", branch.place.line)?;
                    hit += usize::from(count > 0);
                }
            }
        }
        writeln!(out, "BRF:{}\nBRH:{hit}", 2 * all.len())
    }

    fn lines(&self, out: &mut Formatter) -> fmt::Result {
        let lines = self.profile.lines_of(self.file);
        lines.iter().try_for_each(|line| writeln!(out, "DA:{},{}", line.line, line.executions))?;
        let hit = lines.iter().filter(|line| line.executions > 0).count();
        writeln!(out, "LF:{}\nLH:{hit}", lines.len())
    }
}

impl Display for Record<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "TN:\nSF:{}", self.source.display())?;
        self.functions(out)?;
        self.branches(out)?;
        self.lines(out)?;
        writeln!(out, "end_of_record")
    }
}
