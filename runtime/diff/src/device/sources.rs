//! A program's original text, headers and options, in the form that a driver takes.
//!
//! The headers are those that the emulator read, which may since have changed or gone, so they are
//! written to a scratch folder that mirrors their paths.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use oclemu_frontend::{BuildOptions, MacroOption, Program, Record, Source, SpirvModule};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unit {
    pub source: Source,
    pub options: BuildOptions,
    pub files: Record,
    /// It takes the place of the source and the files.
    pub spirv: Option<Spirv>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spirv {
    pub bytes: Arc<[u8]>,
    /// The bytes of specialisation constants, by their ids.
    pub constants: BTreeMap<u32, Vec<u8>>,
}

pub(crate) fn units_of(program: &Program) -> Vec<Unit> {
    let unit = |((source, options), files): ((&Source, &BuildOptions), &Record)| Unit {
        source: source.clone(),
        options: options.clone(),
        files: files.clone(),
        spirv: None,
    };
    let module = |(module, options): &(SpirvModule, BuildOptions)| Unit {
        source: Source::from_text(&module.name, ""),
        options: BuildOptions { language_version: None, ..options.clone() },
        files: Record::default(),
        spirv: Some(Spirv {
            bytes: module.bytes.clone(),
            constants: module.specializations.clone(),
        }),
    };
    let sources = program.units().zip(program.records()).map(unit);
    sources.chain(program.spirv_modules().iter().map(module)).collect()
}

/// A unit's headers on disk. The former working folder is restored when this is dropped.
pub(super) struct Staged {
    /// Those to build with.
    pub options: String,
    previous: PathBuf,
    _folder: Box<dyn AsRef<Path>>,
}

impl Drop for Staged {
    fn drop(&mut self) {
        let _ = std::env::set_current_dir(&self.previous);
    }
}

impl Unit {
    /// The source, after its `-D` and `-include` options. Drivers split options at every space,
    /// quoted or not, so those two go into the text.
    pub(super) fn text(&self) -> String {
        let macros = self.options.macros.iter().map(|option| match option {
            MacroOption::Define(text) => {
                let (head, body) = text.split_once('=').unwrap_or((text, "1"));
                format!("#define {head} {body}\n")
            }
            MacroOption::Undefine(name) => format!("#undef {name}\n"),
        });
        let includes =
            self.options.forced_includes.iter().map(|name| format!("#include \"{name}\"\n"));
        let name = self.source.file.name.replace(['"', '\\', '\n'], "_");
        let preamble: String = macros.chain(includes).collect();
        format!("{preamble}#line 1 \"{name}\"\n{}", self.source.file.text)
    }

    /// Writes the headers to a scratch folder, and makes that the working folder.
    pub(super) fn stage(&self, vendor: &str) -> io::Result<Staged> {
        let folder = oclemu_system::private_temporary_folder()?;
        let scratch = &std::path::absolute(folder.path())?;
        let (mirror, given) = (scratch.join("mirror"), scratch.join("given"));
        for (path, file) in self.files.files() {
            write(&under(&mirror, &std::path::absolute(path)?), &file.text)?;
        }
        for (name, file) in self.files.headers() {
            write(&under(&given, Path::new(name)), &file.text)?;
        }
        let folders = self.folders()?;
        let mirrored = folders.iter().map(|folder| under(&mirror, folder));
        let staged: Vec<_> = [given].into_iter().chain(mirrored).collect();
        staged.iter().try_for_each(fs::create_dir_all)?;
        let mut words = self.flags(vendor);
        // The real folders come last, for a header that only the device includes.
        for (index, folder) in staged.iter().chain(&folders).enumerate() {
            // The name is new each time, since a driver's cache may go by the options and not by
            // the headers.
            let link = format!("{}-{index}", scratch.file_name().unwrap_or_default().display());
            words.push(format!(
                "-I {}",
                oclemu_system::name_for_driver(folder, &scratch.join(link))?
            ));
        }
        let previous = std::env::current_dir()?;
        std::env::set_current_dir(scratch)?;
        Ok(Staged { options: words.join(" "), previous, _folder: Box::new(folder) })
    }

    /// The folders in which the emulator looks for a header, in its order.
    fn folders(&self) -> io::Result<Vec<PathBuf>> {
        fn folder_of(name: &str) -> &Path {
            Path::new(name).parent().unwrap_or(Path::new(""))
        }
        let mut folders = vec![folder_of(&self.source.file.name)];
        folders.extend(self.options.include_dirs.iter().map(PathBuf::as_path));
        folders.push(Path::new(""));
        folders.extend(self.source.matched.iter().map(|file| folder_of(&file.name)));
        let working = std::env::current_dir()?;
        Ok(folders.into_iter().map(|folder| working.join(folder)).collect())
    }

    pub(super) fn flags(&self, vendor: &str) -> Vec<String> {
        let options = &self.options;
        let flags = [
            (options.single_precision_constant, "-cl-single-precision-constant"),
            (options.denorms_are_zero, "-cl-denorms-are-zero"),
            (options.correctly_rounded_divide_sqrt, "-cl-fp32-correctly-rounded-divide-sqrt"),
            (options.opt_disable, "-cl-opt-disable"),
            (options.mad_enable, "-cl-mad-enable"),
            (options.no_signed_zeros, "-cl-no-signed-zeros"),
            (options.unsafe_math_optimizations, "-cl-unsafe-math-optimizations"),
            (options.finite_math_only, "-cl-finite-math-only"),
            (options.fast_relaxed_math, "-cl-fast-relaxed-math"),
            (options.uniform_work_group_size, "-cl-uniform-work-group-size"),
            // The emulator has already shown the warnings.
            (true, "-w"),
        ];
        let given = flags.into_iter().filter(|flag| flag.0).map(|flag| flag.1.to_owned());
        let version = options.language_version.filter(|&version| version > 100);
        let version = version.map(|it| format!("-cl-std=CL{}.{}", it / 100, it / 10 % 10));
        // An option of one vendor is an error to the others.
        let vendor = vendor.to_lowercase();
        let own = options.ignored.iter().filter(|option| {
            let maker = option.strip_prefix("-cl-").and_then(|rest| rest.split_once('-'));
            maker.is_some_and(|(maker, _)| !maker.is_empty() && vendor.starts_with(maker))
        });
        given.chain(version).chain(own.cloned()).collect()
    }
}

/// Where `path` lies if `root` is the root of the file system. No `..` can lead out of it.
fn under(root: &Path, path: &Path) -> PathBuf {
    let mut inside = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => inside.push(name),
            Component::ParentDir => drop(inside.pop()),
            _ => {}
        }
    }
    root.join(inside)
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, text)
}

#[test]
fn a_mirrored_path_stays_in_the_mirror() {
    let mirrored = |path| under(Path::new("/scratch"), Path::new(path));
    assert_eq!(mirrored("/a/b/../c.h"), Path::new("/scratch/a/c.h"));
    assert_eq!(mirrored("../../../etc/c.h"), Path::new("/scratch/etc/c.h"));
}
