//! Builds a program as the imitated device's compiler would.

use oclemu_frontend::{Build, BuildOptions, EXTENSIONS, FEATURES, MacroOption, Program};
use oclemu_ir::AddressSpace;
use oclemu_source::{Diagnostic, Severity, Span};
use opencl_sys::*;

use crate::capability::{self, Capability};
use crate::file::Version;
use crate::{Breach, Device, Origin};

impl Device {
    /// The options with the device's macros before the program's own. Options are stored with a
    /// program, so its binary and its captures build alike.
    pub fn adapt(&self, options: &BuildOptions) -> BuildOptions {
        let absent = EXTENSIONS.iter().chain(FEATURES).filter(|name| !self.lists(name));
        let mut macros: Vec<_> = absent.map(|&name| MacroOption::Undefine(name.into())).collect();
        if !self.lists("__opencl_c_images") {
            macros.push(MacroOption::Undefine("__IMAGE_SUPPORT__".into()));
        }
        let version = self.stated.opencl_version.map(|it| ("__OPENCL_VERSION__", it.0.to_string()));
        let passive = self.passive_extensions().map(|name| (name, "1".to_owned()));
        let own = self.stated.macros.iter().flatten().map(|(name, text)| (&**name, text.clone()));
        for (name, text) in version.into_iter().chain(passive).chain(own) {
            macros.push(MacroOption::Undefine(name.into()));
            macros.push(MacroOption::Define(format!("{name}={text}")));
        }
        let mut adapted = options.clone();
        adapted.macros.splice(..0, macros);
        // Without `double`, compilers take `0.5` for a `float`.
        adapted.single_precision_constant |= !self.offers(capability::DOUBLE);
        if self.default_c_version() != Version(120) {
            adapted.language_version.get_or_insert(self.default_c_version().0);
        }
        adapted
    }

    /// Has `compile` build a source for this device, and gives the warnings of what the device
    /// would refuse. Under a device file those are errors of the build instead.
    pub fn build(
        &self,
        options: &BuildOptions,
        mut compile: impl FnMut(&BuildOptions) -> Build,
    ) -> (Build, Vec<Breach>) {
        let adapted = self.adapt(options);
        let (build, mut breaches) = self.judge(compile(&adapted));
        if self.origin == Origin::File || adapted == *options {
            return (build, breaches);
        }
        // A preset must not stop what builds without it, nor round the constants of its doubles.
        if let Some(program) = &build.output {
            let lacks_double = |(needed, ..): &(Capability, _, _)| *needed == capability::DOUBLE;
            if options.single_precision_constant || !self.missing(program).iter().any(lacks_double)
            {
                return (build, breaches);
            }
            return (
                compile(&BuildOptions { single_precision_constant: false, ..adapted }),
                breaches,
            );
        }
        let plain = compile(options);
        let error = build.diagnostics.iter().find(|it| it.is_error());
        let (Some(error), Some(_)) = (error, &plain.output) else { return (build, breaches) };
        let message = format!("with the device's macros it does not build: {}", error.message);
        let breach = Breach::new(false, CL_BUILD_PROGRAM_FAILURE, message)
            .with_help("It runs here as it builds without `--imitate`.");
        breaches.push(breach.at(error.span, &build.sources));
        (plain, breaches)
    }

    /// Fails a build whose program the device would refuse, or gives the warnings of that.
    pub fn judge(&self, mut build: Build) -> (Build, Vec<Breach>) {
        let breaches = build.output.as_ref().map(|it| self.check_program(it)).unwrap_or_default();
        let (refused, tolerated): (Vec<_>, _) = breaches.into_iter().partition(Breach::is_refused);
        build.output.take_if(|_| !refused.is_empty());
        let error = |breach: Breach| Diagnostic { severity: Severity::Error, ..breach.diagnostic };
        build.diagnostics.extend(refused.into_iter().map(error));
        (build, tolerated)
    }

    /// What the device's compiler would refuse.
    pub fn check_program(&self, program: &Program) -> Vec<Breach> {
        let refusal = |message| self.breach(true, CL_BUILD_PROGRAM_FAILURE, message);
        let mut breaches = Vec::new();
        let version = program.units().filter_map(|(_, options)| options.language_version).max();
        if let Some(version) = version.map(Version).filter(|&it| !self.takes_c_version(it)) {
            breaches.push(
                refusal(format!("the device has no OpenCL C {version}"))
                    .with_help(
                        "Choose `-cl-std` by `CL_DEVICE_OPENCL_C_ALL_VERSIONS`, or leave it out.",
                    )
                    .at(Span::NONE, program.sources()),
            );
        }
        for (needed, what, span) in self.missing(program) {
            let name = needed[0];
            let breach = refusal(format!("{what} needs `{name}`, which the device lacks"));
            let help = format!("Test for it with `#ifdef {name}`, and do without it elsewhere.");
            breaches.push(breach.at(span, program.sources()).with_help(help));
        }
        breaches.extend(self.check_sizes(program));
        breaches
    }

    fn takes_c_version(&self, version: Version) -> bool {
        self.lists_c_version(version) || self.takes_unlisted(&format!("CL{version}"))
    }

    fn offers(&self, capability: Capability) -> bool {
        capability.iter().any(|name| self.lists(name) || self.takes_unlisted(name))
    }

    /// The first use of each capability that the device lacks.
    fn missing(&self, program: &Program) -> Vec<(Capability, String, Span)> {
        let mut missing: Vec<(Capability, _, _)> = Vec::new();
        if self.origin == Origin::Own {
            return missing;
        }
        let is_200 = program.units().all(|(_, options)| options.language_version == Some(200));
        let mut note = |needed: Capability, what, span| {
            let is_given = is_200 && capability::is_part_of_200(needed) || self.offers(needed);
            if !is_given && missing.iter().all(|known| known.0 != needed) {
                missing.push((needed, what, span));
            }
        };
        for global in program.globals().iter().filter(|it| it.space == AddressSpace::Global) {
            let what = format!("the lasting variable `{}`", global.name);
            note(capability::GLOBAL_VARIABLES, what, global.span);
        }
        program.visit_uses(|used, span| {
            for (needed, what) in capability::needs(&used, program.types()) {
                note(needed, what, span);
            }
        });
        missing
    }
}
