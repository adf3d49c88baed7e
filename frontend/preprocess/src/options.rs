//! The options of `clBuildProgram`, `clCompileProgram` and `clLinkProgram`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The code of the warnings about build options.
pub const OPTION_WARNING: &str = "build-option";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BuildOptions {
    /// `-D` and `-U`, in order.
    pub macros: Vec<MacroOption>,
    /// `-I`, in order.
    pub include_dirs: Vec<PathBuf>,
    /// `-include FILE`: headers to read before the source.
    pub forced_includes: Vec<String>,
    /// `-s FILE`: the file that the source text came from.
    pub source_file: Option<PathBuf>,
    /// `-cl-std=CL1.2` as 120, the value of `__OPENCL_C_VERSION__`.
    pub language_version: Option<u32>,
    pub single_precision_constant: bool,
    pub denorms_are_zero: bool,
    pub correctly_rounded_divide_sqrt: bool,
    pub opt_disable: bool,
    pub mad_enable: bool,
    pub no_signed_zeros: bool,
    pub unsafe_math_optimizations: bool,
    pub finite_math_only: bool,
    pub fast_relaxed_math: bool,
    pub uniform_work_group_size: bool,
    pub kernel_arg_info: bool,
    /// `-w`
    pub no_warnings: bool,
    /// `-Werror`
    pub warnings_are_errors: bool,
    /// `-create-library`, for linking.
    pub create_library: bool,
    /// `-enable-link-options`, for linking.
    pub enable_link_options: bool,
    /// Options that change no result, such as `-cl-nv-verbose` and `-Wno-comment`.
    pub ignored: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MacroOption {
    /// `NAME`, `NAME=TEXT` or `NAME(PARAMETERS)=TEXT`.
    Define(String),
    Undefine(String),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OptionsError {
    #[error("the build options have a quote that is never closed")]
    UnclosedQuote,
    #[error("the build option `{0}` needs a value")]
    MissingValue(String),
    #[error("unknown build option `{0}`")]
    Unknown(String),
    #[error("`{0}` is not a build option; if it is part of a path with spaces, quote the path")]
    NotAnOption(String),
    #[error("`-cl-std={0}` names no version of OpenCL C; use CL1.1, CL1.2, CL3.0 or CLC++")]
    UnknownVersion(String),
}

/// The values of `language_version` for C++ for OpenCL.
const CXX_1_0: u32 = 10_000;
const CXX_2021: u32 = 202_100;

/// Options of other compilers, by how they start.
const IGNORED_PREFIXES: &[&str] = &[
    "-cl-nv-",
    "-nv-",
    "-cl-intel-",
    "-cl-amd-",
    "-cl-arm-",
    "-cl-ext=",
    "-qcom-",
    "-cl-qcom-",
    "-O",
    "-g",
    "-W",
    "-f",
    "-m",
    "-save-temps",
    "-spir-std=",
    "-ze-",
];
/// The options with `-f` and `-m` that drivers built on clang take, by how they start.
const CLANG_PREFIXES: &[&str] = &[
    "-fbin-",
    "-fdenormal-",
    "-fdiagnostics-",
    "-ferror-limit",
    "-ffast-math",
    "-ffp-",
    "-finline",
    "-fno-",
    "-fstrict-",
    "-funroll-",
    "-fuse-native",
    "-fwrapv",
    "-march=",
    "-mcode-object-",
    "-mcpu=",
    "-mcumode",
    "-mllvm",
    "-mno-",
    "-mwavefrontsize",
];
const IGNORED: &[&str] = &[
    "-cl-strict-aliasing",
    "-cl-no-subgroup-ifp",
    "-cl-auto-vectorize-enable",
    "-cl-auto-vectorize-disable",
    "-legacy",
    "-profiling",
    "-pedantic",
];

impl BuildOptions {
    /// Parses options as a host program gives them.
    pub fn parse(text: &str) -> Result<Self, OptionsError> {
        let mut options = Self::default();
        options.extend(text)?;
        Ok(options)
    }

    /// Adds further options to these.
    pub fn extend(&mut self, text: &str) -> Result<(), OptionsError> {
        let mut words = crate::words::split(text)?.into_iter();
        while let Some(word) = words.next() {
            self.apply(&word, &mut words)?;
        }
        // OpenCL API, "Optimization Options": the broader options include the narrower ones.
        self.finite_math_only |= self.fast_relaxed_math;
        self.unsafe_math_optimizations |= self.fast_relaxed_math;
        self.no_signed_zeros |= self.unsafe_math_optimizations;
        self.mad_enable |= self.unsafe_math_optimizations;
        Ok(())
    }

    /// What drivers would refuse among options that are given to compile or build a source.
    pub fn faults_in_compiling(&self) -> Vec<String> {
        let for_linking = [
            (self.create_library, "-create-library"),
            (self.enable_link_options, "-enable-link-options"),
        ];
        let misplaced = given(&for_linking)
            .map(|option| format!("`{option}` is an option of clLinkProgram, and is ignored here"));
        let unknown = self.ignored.iter().filter(|option| {
            matches!(option.get(..2), Some("-f" | "-m"))
                && !CLANG_PREFIXES.iter().any(|prefix| option.starts_with(prefix))
        });
        let unknown = unknown.map(|option| {
            let standard = format!("-cl{option}");
            match Self::default().flag(&standard) {
                Some(_) => format!("`{option}` is ignored; did you mean `{standard}`?"),
                None => format!("`{option}` is no option of OpenCL, and is ignored"),
            }
        });
        misplaced.chain(unknown).collect()
    }

    /// What drivers would refuse among options that are given to `clLinkProgram`.
    pub fn faults_in_linking(&self) -> Vec<String> {
        let for_compiling = [
            (!self.macros.is_empty(), "-D"),
            (!self.include_dirs.is_empty(), "-I"),
            (self.language_version.is_some(), "-cl-std"),
            (self.opt_disable, "-cl-opt-disable"),
            (self.single_precision_constant, "-cl-single-precision-constant"),
            (self.uniform_work_group_size, "-cl-uniform-work-group-size"),
        ];
        let misplaced = given(&for_compiling)
            .map(|option| format!("`{option}` is an option for compiling, so linking ignores it"));
        let lacks_library = (self.enable_link_options && !self.create_library)
            .then(|| "`-enable-link-options` needs `-create-library`".to_owned());
        misplaced.chain(lacks_library).collect()
    }

    /// The version of C++ for OpenCL that `-cl-std` names, as clang spells it.
    pub fn cxx_standard(&self) -> Option<&'static str> {
        match self.language_version? {
            CXX_1_0 => Some("CLC++"),
            CXX_2021 => Some("CLC++2021"),
            _ => None,
        }
    }

    /// The `-D`, `-U` and `-include` options as lines of source.
    pub(crate) fn directives(&self) -> String {
        let macros = self.macros.iter().map(|option| match option {
            MacroOption::Define(text) => {
                let (name, body) = text.split_once('=').unwrap_or((text, "1"));
                format!("#define {name} {body}")
            }
            MacroOption::Undefine(name) => format!("#undef {name}"),
        });
        let includes = self.forced_includes.iter().map(|name| format!("#include \"{name}\""));
        // Each option stays on its own line, even if it holds a line end or ends in a backslash.
        let line = |text: String| {
            let ending = if text.trim_end().ends_with('\\') { "//\n" } else { "\n" };
            text.replace(['\n', '\r'], " ") + ending
        };
        macros.chain(includes).map(line).collect()
    }

    fn apply(
        &mut self,
        word: &str,
        rest: &mut impl Iterator<Item = String>,
    ) -> Result<(), OptionsError> {
        let mut value = |joined: &str| match joined {
            "" => rest.next().ok_or_else(|| OptionsError::MissingValue(word.to_owned())),
            _ => Ok(joined.to_owned()),
        };
        if let Some(flag) = self.flag(word) {
            *flag = true;
        } else if let Some(joined) = word.strip_prefix("-D") {
            self.macros.push(MacroOption::Define(value(joined)?));
        } else if let Some(joined) = word.strip_prefix("-U") {
            self.macros.push(MacroOption::Undefine(value(joined)?));
        } else if let Some(joined) = word.strip_prefix("-I").or(word.strip_prefix("-isystem")) {
            self.include_dirs.push(value(joined)?.into());
        } else if let Some(version) = word.strip_prefix("-cl-std=") {
            self.language_version = Some(language_version(version)?);
        } else if word == "-Wno-error" {
            self.warnings_are_errors = false;
        } else if word == "-include" {
            self.forced_includes.push(value("")?);
        } else if word == "-s" {
            self.source_file = Some(value("")?.into());
        } else if word == "-mllvm" || word == "-Xclang" {
            self.ignored.push(format!("{word} {}", value("")?));
        } else if IGNORED.contains(&word) || IGNORED_PREFIXES.iter().any(|p| word.starts_with(p)) {
            self.ignored.push(word.to_owned());
        } else if word.starts_with('-') {
            return Err(OptionsError::Unknown(word.to_owned()));
        } else {
            return Err(OptionsError::NotAnOption(word.to_owned()));
        }
        Ok(())
    }

    fn flag(&mut self, word: &str) -> Option<&mut bool> {
        Some(match word {
            "-cl-single-precision-constant" => &mut self.single_precision_constant,
            "-cl-denorms-are-zero" => &mut self.denorms_are_zero,
            "-cl-fp32-correctly-rounded-divide-sqrt" => &mut self.correctly_rounded_divide_sqrt,
            "-cl-opt-disable" => &mut self.opt_disable,
            "-cl-mad-enable" => &mut self.mad_enable,
            // The specification spells it in both ways.
            "-cl-no-signed-zeros" | "-cl-no-signed-zeroes" => &mut self.no_signed_zeros,
            "-cl-unsafe-math-optimizations" => &mut self.unsafe_math_optimizations,
            "-cl-finite-math-only" => &mut self.finite_math_only,
            "-cl-fast-relaxed-math" => &mut self.fast_relaxed_math,
            "-cl-uniform-work-group-size" => &mut self.uniform_work_group_size,
            "-cl-kernel-arg-info" => &mut self.kernel_arg_info,
            "-w" => &mut self.no_warnings,
            "-Werror" => &mut self.warnings_are_errors,
            "-create-library" => &mut self.create_library,
            "-enable-link-options" => &mut self.enable_link_options,
            _ => return None,
        })
    }
}

fn given<'a>(options: &'a [(bool, &str)]) -> impl Iterator<Item = &'a str> {
    options.iter().filter_map(|&(is_given, name)| is_given.then_some(name))
}

fn language_version(name: &str) -> Result<u32, OptionsError> {
    Ok(match name.to_ascii_uppercase().as_str() {
        "CL" | "CL1.0" => 100,
        "CL1.1" => 110,
        "CL1.2" => 120,
        "CL2.0" => 200,
        "CL3.0" => 300,
        "CLC++" | "CLC++1.0" => CXX_1_0,
        "CLC++2021" => CXX_2021,
        _ => return Err(OptionsError::UnknownVersion(name.to_owned())),
    })
}
