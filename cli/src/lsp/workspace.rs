//! The open files, their problems, and which of those the editor has been told.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use oclemu_frontend::BuildOptions;
use oclemu_source::SourceFile;
use serde_json::{Value, json};

use super::compile::{Texts, compile};
use super::problem::{Mark, Problem, Severity};
use crate::editor::last_run::{self, Run};
use crate::editor::{Spellings, from_uri, to_uri};

pub struct Workspace {
    /// Whether the problems must be worked out again.
    pub is_stale: bool,
    roots: Vec<PathBuf>,
    options: BuildOptions,
    texts: Texts,
    /// The editor's own name for each file that it has opened.
    uris: HashMap<PathBuf, String>,
    spellings: Spellings,
    of_run: Vec<Problem>,
    published: BTreeMap<String, Vec<Value>>,
}

fn canonical(path: PathBuf) -> PathBuf {
    oclemu_source::real_path(&path).unwrap_or(path)
}

fn file_of(uri: &str) -> PathBuf {
    from_uri(uri).map_or_else(|| uri.into(), canonical)
}

impl Workspace {
    pub fn new(roots: Vec<PathBuf>, options: BuildOptions) -> Self {
        let (texts, uris, of_run, published) = Default::default();
        let mut spellings = Spellings::default();
        roots.iter().for_each(|root| spellings.learn(root));
        let roots = roots.into_iter().map(canonical).collect();
        Self { is_stale: false, roots, options, texts, uris, spellings, of_run, published }
    }

    pub fn set_text(&mut self, uri: String, text: &str) {
        let path = file_of(&uri);
        let mut file = SourceFile::new(path.to_string_lossy(), text);
        file.path = Some(path.clone());
        match self.texts.insert(path.clone(), file) {
            Some(old) => follow_edit(&mut self.of_run, &path, &old.text, &self.texts[&path].text),
            None => from_uri(&uri).iter().for_each(|spelled| self.spellings.learn(spelled)),
        }
        self.uris.insert(path, uri);
        self.is_stale = true;
    }

    pub fn close(&mut self, uri: &str) {
        self.texts.remove(&file_of(uri));
        self.is_stale = true;
    }

    /// A run replaces the last one, unless it has nothing to do with this workspace.
    pub fn take_run(&mut self, Run { folder, findings, warnings }: Run) {
        let mut read = HashMap::new();
        let mut mark = |it: &last_run::Problem| {
            let path = oclemu_source::real_path(folder.join(&it.file)).ok()?;
            let file = read.entry(path.clone()).or_insert_with(|| SourceFile::read(&path).ok());
            let text = file.as_ref()?.line(it.line)?;
            Some(Mark::new((&path, it.line, it.column), text, None, it.message.clone()))
        };
        let levels = [(Severity::Error, findings), (Severity::Warning, warnings)];
        let all = levels.iter().flat_map(|(level, list)| list.iter().map(move |it| (*level, it)));
        let problems = all.filter_map(|(severity, it)| {
            let related = it.related.iter().filter_map(&mut mark).collect();
            Some(Problem { severity, code: Some(it.kind.clone()), mark: mark(it)?, related })
        });
        let mut problems: Vec<_> = problems.collect();
        // The run has seen what is saved.
        for (path, saved) in &read {
            if let Some((saved, open)) = saved.as_ref().zip(self.texts.get(path)) {
                follow_edit(&mut problems, path, &saved.text, &open.text);
            }
        }
        let is_ours = |path: &Path| {
            self.roots.iter().any(|root| path.starts_with(root))
                || self.texts.keys().any(|open| open == path || open.parent() == Some(path))
        };
        if is_ours(&canonical(folder)) || problems.iter().any(|it| is_ours(&it.mark.file)) {
            (self.of_run, self.is_stale) = (problems, true);
        }
    }

    /// A header is judged as part of an open file that includes it, where there is one.
    fn of_builds(&self) -> Vec<Problem> {
        let build = |path| (path, compile(path, &self.texts, &self.options));
        let builds: Vec<_> = self.texts.keys().map(PathBuf::as_path).map(build).collect();
        let headers: HashSet<_> =
            builds.iter().flat_map(|(_, it)| &it.headers).map(PathBuf::as_path).collect();
        let mut problems = Vec::new();
        for (_, build) in builds.iter().filter(|(path, _)| !headers.contains(path)) {
            let new = build.problems.iter().filter(|it| !problems.contains(*it));
            problems.extend(new.cloned().collect::<Vec<_>>());
        }
        problems
    }

    /// The parameters of `publishDiagnostics`, for each file whose problems have changed.
    pub fn changes(&mut self) -> Vec<Value> {
        if !std::mem::take(&mut self.is_stale) {
            return Vec::new();
        }
        let uri = |path: &Path| {
            self.uris.get(path).cloned().unwrap_or_else(|| to_uri(&self.spellings.spell(path)))
        };
        let built = self.of_builds();
        // A run reports the compiler's warnings too.
        let is_twin = |it: &Problem| {
            let same_line = |own: &Mark| (&own.file, own.line) == (&it.mark.file, it.mark.line);
            built
                .iter()
                .any(|own| same_line(&own.mark) && own.mark.message.starts_with(&it.mark.message))
        };
        let found = self.of_run.iter().filter(|it| !is_twin(it)).map(|it| (it, "oclemu run"));
        let open = self.texts.keys().map(|path| (uri(path), Vec::new()));
        let mut latest: BTreeMap<_, _> = open.collect();
        for (problem, source) in built.iter().map(|it| (it, "oclemu")).chain(found) {
            latest.entry(uri(&problem.mark.file)).or_default().push(problem.json(source, uri));
        }
        let gone = self.published.keys().filter(|uri| !latest.contains_key(*uri));
        let changed = latest.iter().filter(|(uri, list)| self.published.get(*uri) != Some(list));
        let changes = gone.map(|uri| (uri, &[][..])).chain(changed.map(|(uri, it)| (uri, &it[..])));
        let changes = changes.map(|(uri, list)| json!({"uri": uri, "diagnostics": list})).collect();
        self.published = latest;
        changes
    }
}

/// Moves findings along with their lines, and drops those whose own line has been edited.
fn follow_edit(problems: &mut Vec<Problem>, file: &Path, old: &str, new: &str) {
    let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
    let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = tail.take_while(|(a, b)| a == b).count();
    let survives = |mark: &mut Mark| match mark.line as usize {
        line if mark.file != file || line < head => true,
        line if line < old.len() - tail => false,
        line => {
            mark.line = (line + new.len() - old.len()) as u32;
            true
        }
    };
    problems.retain_mut(|problem| {
        problem.related.retain_mut(survives);
        survives(&mut problem.mark)
    });
}
