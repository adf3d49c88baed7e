//! The cases in `conformance/faults`, whose README gives their form.

use super::kinds_and_lines;
use crate::support::{Folder, Output, repository};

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

    fn run(&self, fixed: u8) -> Output {
        // Reports quote the source, where they would find the markers' texts.
        let lines = self.source.lines().map(|line| line.split("//~").next().unwrap());
        let folder = Folder::new().with("case.cl", lines.collect::<Vec<_>>().join("\n"));
        folder.oclemu(&format!("run case.cl --json --timeout 60 -DFIXED={fixed} {}", self.flags))
    }

    /// What is wrong, if anything.
    fn failure(&self) -> Option<String> {
        let complain =
            |what, output: Output| Some(format!("{}: {what}\n{}", self.name, output.stderr));
        let mut expected: Vec<_> =
            self.markers().map(|(line, kind, _)| (kind.into(), line)).collect();
        if !expected.is_empty() {
            let faulty = self.run(0);
            let mut found = (faulty.status == Some(1)).then(|| kinds_and_lines(&faulty.json()));
            found.iter_mut().chain([&mut expected]).for_each(|list| list.sort());
            if found.as_ref() != Some(&expected) {
                return complain(format!("expected {expected:?}, found {found:?}"), faulty);
            }
            if let Some((.., text)) = self.markers().find(|it| !faulty.stderr.contains(it.2)) {
                return complain(format!("the report lacks {text:?}"), faulty);
            }
        }
        let clean = self.run(1);
        if clean.status == Some(0) { None } else { complain("it should be clean".into(), clean) }
    }
}

fn check(family: &str) {
    let path = repository().join(format!("conformance/faults/{family}.cl"));
    let text = std::fs::read_to_string(path).unwrap();
    let cases: Vec<_> = text.split("// case: ").skip(1).map(Case::parse).collect();
    let failures: Vec<_> = cases.iter().filter_map(Case::failure).collect();
    assert!(!cases.is_empty() && failures.is_empty(), "\n=== {}", failures.join("\n=== "));
}

macro_rules! families {
    ($($family:ident)*) => {$(
        #[test]
        fn $family() {
            check(stringify!($family));
        }
    )*};
}

families!(arithmetic async_copies barriers bounds hangs races synchronisation unset);
