//! The cases in `conformance/faults`, whose README gives their form.

use super::kinds_and_lines;
use crate::support::{Folder, Output, command, repository};

const DEFINITIONS: &str = "\
#if FIXED
#define FIX(...) __VA_ARGS__
#define EITHER(faulty, fixed) fixed
#else
#define FIX(...)
#define EITHER(faulty, fixed) faulty
#endif
#define gid ((int)get_global_id(0))
#define lid ((int)get_local_id(0))
#define group ((int)get_group_id(0))
#define LOCAL CLK_LOCAL_MEM_FENCE
#define GLOBAL CLK_GLOBAL_MEM_FENCE
";

struct Case<'a> {
    name: &'a str,
    flags: String,
    source: String,
}

impl<'a> Case<'a> {
    fn parse(text: &'a str) -> Self {
        let (header, code) = text.split_once('\n').unwrap();
        let (name, flags) = header.split_once(" | ").unwrap_or((header, ""));
        let mut flags = flags.to_owned();
        for (flag, value) in [("--global", 64), ("--local", 16), ("--threads", 1)] {
            if !flags.contains(flag) {
                flags += &format!(" {flag} {value}");
            }
        }
        let signature = code.lines().find(|line| line.starts_with("kernel")).unwrap();
        for (name, fill) in
            [("in", "range"), ("out", "zeros"), ("flag", "zeros"), ("fresh", "uninit")]
        {
            if signature.contains(&format!("*{name}")) && !flags.contains(&format!(" {name}=")) {
                flags += &format!(" -a {name}={fill}:64");
            }
        }
        Self { name, flags, source: format!("{DEFINITIONS}{code}") }
    }

    /// The line, the kind and the text of each marker.
    fn markers(&self) -> impl Iterator<Item = (u64, &str, &str)> {
        (1..).zip(self.source.lines()).filter_map(|(number, line)| {
            let marker = line.split_once("//~ ")?.1;
            let (kind, text) = marker.split_once(": ").unwrap_or((marker, ""));
            Some((number, kind, text))
        })
    }

    /// The case with its kernel called from another, so that all of it runs within a call. It gets
    /// one thread, where the order of the groups is fixed.
    fn called(&self) -> Self {
        let kernel = &self.source[self.source.find("\nkernel void k(").unwrap()..];
        let parameters = kernel.split(['(', ')']).nth(1).unwrap();
        let names = parameters.split(',').map(|it| it.rsplit([' ', '*']).next().unwrap());
        let arguments = Vec::from_iter(names).join(",");
        let (before, after) = self.flags.split_once("--threads ").unwrap();
        Self {
            name: self.name,
            flags: format!(
                "{before}--threads 1{} --kernel outer",
                after.trim_start_matches(char::is_numeric)
            ),
            source: format!(
                "{}\nkernel void outer({parameters}) {{ k({arguments}); }}",
                self.source
            ),
        }
    }

    fn run(&self, fixed: u8) -> Output {
        self.run_with(fixed, &[])
    }

    fn run_with(&self, fixed: u8, variables: &[(&str, &str)]) -> Output {
        // Reports quote the source, where they would find the markers' texts.
        let lines = self.source.lines().map(|line| line.split("//~").next().unwrap());
        let folder = Folder::new().with("case.cl", lines.collect::<Vec<_>>().join("\n"));
        let words = format!("run case.cl --json --timeout 60 -DFIXED={fixed} {}", self.flags);
        // The suites name an optimised binary, which is much faster.
        let own = || command(folder.path());
        let mut command = std::env::var_os("OCLEMU").map_or_else(own, std::process::Command::new);
        command.current_dir(folder.path());
        command.args(shlex::split(&words).unwrap()).envs(variables.iter().copied());
        command.output().unwrap().into()
    }

    /// The first plan whose findings, or whose clean twin's buffers, differ from the default plan's.
    fn difference_between_plans(&self) -> Option<String> {
        let observe = |fixed, variables: &[_]| {
            let output = self.run_with(fixed, variables);
            assert!(matches!(output.status, Some(0 | 1)), "{}: {output:#?}", self.name);
            let json = output.json();
            let findings = json["findings"].as_array().unwrap().iter().map(|it| {
                let related = it["related"].as_array().unwrap().iter().map(|note| &note["line"]);
                // A hang counts the work-items that had started, which depends on their speed.
                let count = (it["kind"] != "hang").then(|| &it["count"]);
                let place = ["kind", "line", "column", "message", "work_item"].map(|key| &it[key]);
                format!("{place:?} {count:?} {:?}\n", Vec::from_iter(related))
            });
            let calls = output.stderr.lines().filter(|line| line.contains("called from"));
            let buffers = (fixed == 1).then(|| json["buffers"].to_string());
            format!("{}{:?}\n{buffers:?}", String::from_iter(findings), Vec::from_iter(calls))
        };
        [0, 1].into_iter().find_map(|fixed| {
            let expected = observe(fixed, &[]);
            let compiled = if oclemu_jit::is_available() { "compiled" } else { "auto" };
            let mut plans = ["quick", "fast", "debug"].into_iter().flat_map(|plan| {
                [("auto", "interpreted"), ("auto", compiled), ("never", compiled)].map(
                    |(inline, tier)| {
                        [("OCLEMU_PLAN", plan), ("OCLEMU_INLINE", inline), ("OCLEMU_TIER", tier)]
                    },
                )
            });
            plans.find_map(|plan| {
                let found = observe(fixed, &plan);
                (found != expected)
                    .then(|| format!("{}:\n{expected}\nbut {plan:?} gives\n{found}", self.name))
            })
        })
    }

    /// What is wrong, if anything.
    fn failure(&self) -> Option<String> {
        let complain =
            |what, output: Output| Some(format!("{}: {what}\n{}", self.name, output.stderr));
        let mut expected: Vec<_> =
            self.markers().map(|(line, kind, _)| (kind.into(), line)).collect();
        if !expected.is_empty() {
            let faulty = self.run(0);
            let mut found = (faulty.status != Some(2)).then(|| found_in(&faulty));
            found.iter_mut().chain([&mut expected]).for_each(|list| list.sort());
            if found.as_ref() != Some(&expected) {
                return complain(format!("expected {expected:?}, found {found:?}"), faulty);
            }
            if let Some((.., text)) = self.markers().find(|it| !faulty.stderr.contains(it.2)) {
                return complain(format!("the report lacks {text:?}"), faulty);
            }
        }
        let clean = self.run(1);
        if clean.status == Some(0) && found_in(&clean).is_empty() {
            return None;
        }
        complain("it should be clean".into(), clean)
    }
}

/// The kind and the line of each finding, and of each warning but the compiler's.
fn found_in(output: &Output) -> Vec<(String, u64)> {
    let json = output.json();
    let mut found = kinds_and_lines(&json);
    assert_eq!(output.status, Some(i32::from(!found.is_empty())), "{}", output.stderr);
    found.extend(kinds_and_lines(&serde_json::json!({ "findings": json["warnings"] })));
    found.retain(|(kind, _)| kind != "compiler");
    found
}

fn check(family: &str, failure: impl Fn(&Case) -> Option<String>) {
    let path = repository().join(format!("conformance/faults/{family}.cl"));
    let text = std::fs::read_to_string(path).unwrap();
    let cases: Vec<_> = text.split("// case: ").skip(1).map(Case::parse).collect();
    let failures: Vec<_> = cases.iter().filter_map(failure).collect();
    assert!(!cases.is_empty() && failures.is_empty(), "\n=== {}", failures.join("\n=== "));
}

macro_rules! families {
    ($($family:ident)*) => {
        $(
            #[test]
            fn $family() {
                check(stringify!($family), |case| case.failure());
            }
        )*

        mod under_every_plan {$(
            #[test]
            #[ignore = "slow; conformance/suites/plans.sh runs it"]
            fn $family() {
                super::check(stringify!($family), |case| case.called().difference_between_plans());
            }
        )*}
    };
}

families!(arithmetic async_copies barriers bounds device_enqueue exploration hangs portability races repairs synchronisation unset);
