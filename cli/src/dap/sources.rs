//! Sources and places. A source that is in no file is served by reference.

use anyhow::{Context, Result};
use oclemu_debug::protocol::{self, Source, SourcePosition, SourceText};
use serde::Deserialize;
use serde_json::{Value, json};

use super::adapter::Adapter;
use crate::editor::{Spellings, from_uri, to_uri, utf16_offset};

/// The sources that the editor has heard of. A reference is an index, counted from 1.
#[derive(Default)]
pub struct Sources {
    known: Vec<Source>,
    announced: Vec<String>,
    pub spellings: Spellings,
    pub uses_uris: bool,
}

/// A source as the editor names it.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Named {
    name: Option<String>,
    path: Option<String>,
    source_reference: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TextRequest {
    #[serde(default)]
    source: Named,
    #[serde(default)]
    source_reference: usize,
}

impl Sources {
    fn describe(&mut self, source: &Source) -> Value {
        if let Some(path) = &source.path {
            let path = self.spellings.spell(path);
            let path = if self.uses_uris { to_uri(&path) } else { path.to_string_lossy().into() };
            return json!({"name": source.name, "path": path});
        }
        let index =
            self.known.iter().position(|known| known.key == source.key).unwrap_or_else(|| {
                self.known.push(source.clone());
                self.known.len() - 1
            });
        json!({"name": source.name, "sourceReference": index + 1, "origin": "held by the program"})
    }

    /// What the engine calls a source.
    pub fn file(&mut self, mut source: Named) -> Result<String> {
        if let Some(path) = &mut source.path {
            *path = from_uri(path).map_or(path.clone(), |path| path.to_string_lossy().into());
            self.spellings.learn(path.as_ref());
        }
        let known = source.source_reference.checked_sub(1).and_then(|index| self.known.get(index));
        // The editor may keep a reference from an earlier session, when only the name still holds.
        let known =
            known.filter(|known| source.name.as_ref().is_none_or(|name| *name == known.name));
        let file = known.map(|known| known.key.clone()).or(source.path).or(source.name);
        file.context("The source has no path, no name and no known reference.")
    }
}

impl Adapter {
    /// Adds a source, a line and a column to an object.
    pub fn placed(&mut self, mut object: Value, place: Option<&SourcePosition>) -> Value {
        if let Some(place) = place {
            object["source"] = self.sources.describe(&place.source);
            object["line"] =
                json!(place.line.saturating_sub(u32::from(!self.editor.lines_start_at1)));
            let before = utf16_offset(place.text.as_deref().unwrap_or_default(), place.column);
            object["column"] = json!(before + u32::from(self.editor.columns_start_at1));
        }
        object
    }

    pub fn source_text(
        &mut self,
        TextRequest { mut source, source_reference }: TextRequest,
    ) -> Result<Value> {
        source.source_reference = source.source_reference.max(source_reference);
        let file = self.sources.file(source)?;
        let content = self.call(SourceText { file })?;
        Ok(json!({"content": content, "mimeType": "text/x-opencl"}))
    }

    pub fn loaded_sources(&mut self) -> Result<Value> {
        let loaded = self.call(protocol::Sources {})?;
        Ok(json!({"sources": Vec::from_iter(loaded.iter().map(|it| self.sources.describe(it)))}))
    }

    /// Tells the editor of the sources that have been built since the last stop.
    pub fn announce_sources(&mut self) {
        for source in self.call(protocol::Sources {}).unwrap_or_default() {
            if !self.sources.announced.contains(&source.key) {
                let body = json!({"reason": "new", "source": self.sources.describe(&source)});
                self.client.event("loadedSource", body);
                self.sources.announced.push(source.key);
            }
        }
    }
}
