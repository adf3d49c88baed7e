//! Requests about the source text of the programs built so far.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use oclemu_source::{SourceFile, Span};

use super::Engine;
use crate::catalog::{self, Catalog, Missing, any_of};
use crate::code::sentence;
use crate::protocol::{
    Error, FunctionInfo, Functions, Locate, Location, Macro, Names, Result, Serve, Source,
    SourcePosition, SourceText, Sources,
};

const OPTIONS: &str = "<build options>";

impl From<Missing> for Error {
    /// A reason that starts with a name keeps its spelling.
    fn from(missing: Missing) -> Self {
        let reason = missing.reason();
        let is_prose = ["no ", "function ", "line ", "it ", "another "]
            .iter()
            .any(|word| reason.starts_with(word));
        Self(if is_prose { sentence(reason) } else { reason + "." })
    }
}

impl Engine {
    /// That of the present launch.
    pub(super) fn catalog(&self) -> Result<Rc<Catalog>> {
        let program = &self.run.as_ref().ok_or("No kernel is running.")?.code().program;
        let known = self.catalogs.iter().find(|catalog| Arc::ptr_eq(&catalog.program, program));
        Ok(known.cloned().unwrap_or_else(|| Rc::new(Catalog::new(program.clone()))))
    }

    /// The present launch's first, then the newest.
    fn programs(&self) -> Vec<Rc<Catalog>> {
        self.catalog().into_iter().chain(self.catalogs.iter().rev().cloned()).collect()
    }

    /// A source of some program; or else a file on disk, such as one of the host's.
    fn file(&self, name: Option<&str>) -> Result<SourceFile> {
        let only = self.run.as_ref().map(|run| &**run.code().original);
        let files = |(index, catalog): (usize, &Rc<Catalog>)| {
            let files = catalog.files(name, only.filter(|_| index == 0))?;
            Ok(files.into_iter().map(|id| catalog.sources().file(id).clone()).collect())
        };
        match any_of(self.programs().iter().enumerate().map(files)) {
            Ok(mut files) => Ok(files.swap_remove(0)),
            Err(missing) => {
                let on_disk = name.map(Path::new).filter(|path| path.is_file());
                Ok(on_disk.and_then(|path| SourceFile::read(path).ok()).ok_or(missing)?)
            }
        }
    }
}

impl Serve<Sources> for Engine {
    fn serve(&mut self, _: Sources) -> Result<Vec<Source>> {
        let mut all = Vec::new();
        for sources in self.catalogs.iter().map(|catalog| catalog.sources()) {
            let compiled = sources.files().filter(|(id, file)| {
                file.name != OPTIONS && !sources.compiled_lines(*id).is_empty()
            });
            for source in compiled.map(|(_, file)| catalog::source(file)) {
                if !all.contains(&source) {
                    all.push(source);
                }
            }
        }
        Ok(all)
    }
}

impl Serve<SourceText> for Engine {
    fn serve(&mut self, SourceText { file }: SourceText) -> Result<String> {
        Ok(self.file(Some(&file))?.text.to_string())
    }
}

impl Serve<Locate> for Engine {
    fn serve(&mut self, Locate { location }: Locate) -> Result<SourcePosition> {
        let (file, name) = match location {
            Some(Location::Line { file, line }) => {
                return Ok(catalog::place_in(&self.file(file.as_deref())?, line, 1));
            }
            Some(Location::Function { file, name }) => (file, Some(name)),
            None => (None, self.run.as_ref().map(|run| run.name().into())),
        };
        let places = |catalog: &Rc<Catalog>| {
            catalog.check_built_from(file.as_deref())?;
            let spans: Vec<_> = match &name {
                Some(name) => catalog.named(name)?.iter().map(|function| function.span).collect(),
                None => catalog.program.kernels().iter().map(|kernel| kernel.span).collect(),
            };
            Ok(spans
                .into_iter()
                .take(1)
                .filter_map(|span| catalog::place(catalog.sources(), span))
                .collect())
        };
        Ok(any_of(self.programs().iter().map(places))?.swap_remove(0))
    }
}

impl Serve<Functions> for Engine {
    fn serve(&mut self, _: Functions) -> Result<Vec<FunctionInfo>> {
        let mut all = Vec::new();
        for catalog in &self.catalogs {
            all.extend(catalog.functions().iter().filter_map(|function| {
                let (name, signature) = (function.name.clone(), function.signature.clone());
                Some(FunctionInfo {
                    name,
                    signature,
                    place: catalog::place(catalog.sources(), function.span)?,
                })
            }));
        }
        let key = |function: &FunctionInfo| {
            (function.place.source.key.clone(), function.place.line, function.signature.clone())
        };
        all.sort_by_cached_key(key);
        all.dedup_by_key(|function| key(function));
        Ok(all)
    }
}

impl Serve<Macro> for Engine {
    fn serve(
        &mut self,
        Macro { context, name }: Macro,
    ) -> Result<(String, Option<SourcePosition>)> {
        let at = self.stopped().and_then(|(run, _)| run.span(context)).ok();
        let searched = if at.is_some() { 1 } else { usize::MAX };
        let definition = |catalog: &Rc<Catalog>| {
            let definition = catalog.program.macro_at(&name, at.unwrap_or(Span::NONE))?;
            let place = catalog::place(catalog.sources(), definition.span);
            Some((definition.text, place.filter(|place| place.source.name != OPTIONS)))
        };
        let found = self.programs().iter().take(searched).find_map(definition);
        found.ok_or_else(|| {
            Error(format!("The symbol \"{name}\" has no definition as a macro here."))
        })
    }
}

impl Serve<Names> for Engine {
    fn serve(&mut self, Names { context }: Names) -> Result<Vec<String>> {
        let mut names = self.stopped()?.0.names(context)?;
        names.extend(self.catalog()?.functions().iter().map(|function| function.name.clone()));
        names.extend(oclemu_builtins::names(oclemu_builtins::Version::MAX));
        Ok(names)
    }
}
