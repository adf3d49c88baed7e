//! The ways in which oclemu can run a program, all of which must give the same results.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy)]
pub struct Configuration {
    /// Settings of the environment, without the prefix `OCLEMU_`.
    variables: &'static str,
    /// A command of oclemu with its options.
    words: &'static str,
    /// The level at which clang makes SPIR-V of the source, if it does.
    spirv: Option<&'static str>,
}

const fn source(variables: &'static str, words: &'static str) -> Configuration {
    Configuration { variables, words, spirv: None }
}

/// Each plan is tried with inlining and without.
pub const PLANS: &[Configuration] = &[
    source("TIER=interpreted PLAN=fast", "exec --check all"),
    source("TIER=interpreted PLAN=fast", "exec --check none"),
    source("TIER=compiled PLAN=fast", "exec --check all"),
    source("TIER=compiled PLAN=fast", "exec --check none"),
    source("PLAN=quick ISA=avx2", "exec --check all --threads 3"),
    source("PLAN=debug", "exec --check all"),
    source("", "profile --warp 8"),
    source("INLINE=never PLAN=fast", "exec --check all --threads 1"),
    source("INLINE=never PLAN=quick ISA=baseline", "exec --check none --threads 1"),
    source("INLINE=never PLAN=debug", "exec --check all"),
    source("INLINE=never", "profile --warp 32"),
];

pub const SPIRV: &[Configuration] = &[
    source("", "exec --check all"),
    Configuration { spirv: Some("-O0"), ..source("", "exec --check all") },
    Configuration { spirv: Some("-O2"), ..source("", "exec --check all") },
];

impl Configuration {
    pub fn is_checked(&self) -> bool {
        self.words.contains("--check all")
    }

    fn environment(&self) -> impl Iterator<Item = (String, &'static str)> {
        let settings = self.variables.split(' ').filter_map(|setting| setting.split_once('='));
        settings.map(|(name, value)| (format!("OCLEMU_{name}"), value))
    }

    /// It still lacks the host program.
    pub fn command(&self, oclemu: &Path) -> Command {
        let mut command = Command::new(oclemu);
        command.envs(self.environment());
        command.args(self.words.split(' ')).args(["--timeout", "60"]);
        command
    }

    /// The file that the host is to load. `None` if LLVM's translator refuses the program, as it
    /// does with some of what the optimiser writes.
    pub fn program(&self, source: &Path) -> Result<Option<PathBuf>> {
        let Some(level) = self.spirv else { return Ok(Some(source.into())) };
        let [text, bitcode, module] = ["ll", "bc", "spv"].map(|it| source.with_extension(it));
        // The translator knows few of the vectorisers' intrinsics, and not every expression that
        // describes an optimised variable.
        let flags = "-cl-std=CL1.2 -S -gline-tables-only -fno-vectorize -fno-slp-vectorize";
        clang(&format!("{level} {flags}"), source, &text)?;
        fs::write(&text, fs::read_to_string(&text)?.lines().map(thawed).collect::<String>())?;
        clang("-c", &text, &bitcode)?;
        let mut translator = Command::new("llvm-spirv-15");
        translator.arg("--spirv-ext=+SPV_KHR_no_integer_wrap_decoration");
        translator.arg(bitcode).arg("-o").arg(&module).stderr(Stdio::null());
        Ok(translator.status().context("cannot start llvm-spirv-15")?.success().then_some(module))
    }
}

fn clang(flags: &str, input: &Path, output: &Path) -> Result<()> {
    let mut clang = Command::new("clang-15");
    clang.args(["-target", "spir64", "-w", "-emit-llvm"]).args(flags.split(' '));
    let status = clang.arg(input).arg("-o").arg(output).status();
    ensure!(status.context("cannot start clang-15")?.success(), "clang-15 failed");
    Ok(())
}

/// A line of LLVM's text, with a copy in place of a `freeze`. Later translators make that change
/// themselves, and this one refuses the instruction.
fn thawed(line: &str) -> String {
    let copy = || {
        let (result, rest) = line.split_once(" = freeze ")?;
        let operand = rest.split(", !").next()?;
        Some(format!("{result} = bitcast {operand} to {}", operand.rsplit_once(' ')?.0))
    };
    copy().unwrap_or_else(|| line.into()) + "\n"
}

impl fmt::Display for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.environment().try_for_each(|(name, value)| write!(f, "{name}={value} "))?;
        write!(f, "oclemu {}", self.words)?;
        self.spirv.map_or(Ok(()), |level| write!(f, ", from SPIR-V at {level}"))
    }
}
