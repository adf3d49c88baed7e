//! Functions and lines of a host's code: from a PDB file, as Visual Studio leaves it, or from DWARF,
//! as MinGW does. The `backtrace` crate reads only the kind that its own compiler makes.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use object::Object;
use pdb_addr2line::{Context, ContextPdbData, TypeFormatterFlags, pdb};

use super::image::Module;
use crate::Symbol;

enum Reader {
    Pdb(Box<Context<'static, 'static>>),
    Dwarf(Box<addr2line::Loader>),
}

// SAFETY: a reader shares nothing with any other value.
unsafe impl Send for Reader {}

pub fn symbols_at(address: usize) -> Vec<Symbol> {
    static READERS: Mutex<BTreeMap<PathBuf, Option<Reader>>> = Mutex::new(BTreeMap::new());
    let find = || {
        let module = Module::holding(address)?;
        // The call is the instruction before a return address.
        let offset = (address - module.base()).saturating_sub(1);
        let (path, mut readers) = (module.path()?, READERS.lock().ok()?);
        readers.entry(path).or_insert_with_key(|path| Reader::of(path)).as_ref()?.find(offset)
    };
    find().unwrap_or_default()
}

impl Reader {
    fn of(module: &Path) -> Option<Self> {
        let dwarf = || addr2line::Loader::new(module).ok().map(Box::new).map(Self::Dwarf);
        open_pdb(module).map(Box::new).map(Self::Pdb).or_else(dwarf)
    }

    fn find(&self, offset: usize) -> Option<Vec<Symbol>> {
        let symbol = |function: Option<String>, file: Option<&str>, line| Symbol {
            function: function.unwrap_or_default(),
            place: file.map(PathBuf::from).zip(line),
        };
        match self {
            Self::Pdb(context) => {
                let frames = context.find_frames(offset as u32).ok()??.frames.into_iter();
                Some(frames.map(|it| symbol(it.function, it.file.as_deref(), it.line)).collect())
            }
            Self::Dwarf(loader) => {
                let address = loader.relative_address_base() + offset as u64;
                let (mut frames, mut symbols) = (loader.find_frames(address).ok()?, Vec::new());
                while let Ok(Some(frame)) = frames.next() {
                    let name = frame.function.and_then(|it| Some(it.demangle().ok()?.into_owned()));
                    let (file, line) = frame.location.map_or((None, None), |it| (it.file, it.line));
                    symbols.push(symbol(name, file, line));
                }
                if symbols.is_empty() {
                    let name = addr2line::demangle_auto(loader.find_symbol(address)?.into(), None);
                    symbols.push(symbol(Some(name.into()), None, None));
                }
                Some(symbols)
            }
        }
    }
}

/// The one that the module names, or its namesake beside the module, if it is of the same build.
fn open_pdb(module: &Path) -> Option<Context<'static, 'static>> {
    let cache = object::ReadCache::new(File::open(module).ok()?);
    let image = object::read::pe::PeFile64::parse(&cache).ok()?;
    let wanted = image.pdb_info().ok()??;
    let named = PathBuf::from(&*String::from_utf8_lossy(wanted.path()));
    let open = |path: PathBuf| {
        let mut file = pdb::PDB::open(File::open(path).ok()?).ok()?;
        (file.pdb_information().ok()?.guid.to_bytes_le() == wanted.guid()).then_some(file)
    };
    let file = open(module.with_file_name(named.file_name()?)).or_else(|| open(named))?;
    let data = Box::leak(Box::new(ContextPdbData::try_from_pdb(file).ok()?));
    let flags = TypeFormatterFlags::default() | TypeFormatterFlags::NO_ARGUMENTS;
    data.make_context_with_formatter_flags(flags).ok()
}
