//! What a release has promised: its flags, JSON and exit statuses keep working, and its files open.
//!
//! `0.1.0.json` holds what that release did. To add a case, add its line here and run these tests on
//! one thread with `OCLEMU_RELEASE` set to that release's binary, which records them again.

mod formats;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{self, Folder, Output, repository};

const RECORD: &str = "cli/tests/it/released/0.1.0.json";
/// Fields whose text is for people, or whose value depends on the machine. Only their type must stay.
const FREE_FIELDS: &[&str] = &["message", "help", "debug", "path", "seconds", "advice", "note"];

const KERNELS: &str = r#"#include "scale.h"
kernel void scale(global float *y, global const float *x, float by) {
    y[get_global_id(0) - get_global_offset(0)] = SCALE * by * x[get_global_id(0)];
}
kernel void race(global int *x, local int *s) { s[0] = get_local_id(0); x[get_global_id(0)] = 1; }
kernel void part(global int *x) { if (get_local_id(0) < 2) barrier(CLK_LOCAL_MEM_FENCE); }
kernel void unset(global int *x) { int v[2]; if (v[x[0]]) x[0] = 1; }
kernel void sums(global int *x, float f) {
    x[0] = x[1] / x[2];
    x[1] = x[3] + 1;
    x[2] = (int)f;
}
kernel void wait(volatile global int *x) { while (x[0] == 0) {} }
kernel void odd(global float *y, int4 v) {
    y[0] = NAN; y[1] = -INFINITY; y[2] = 0.1f; printf("%d\n", v.w);
}
"#;
const SIM: &str =
    "k.cl scale\n2 1 1\n1 1 1\n<size=8 fill=0 dump>\n<size=8 range=1:1:2>\n<size=4> 3\n";

const SCALE: &str = "k.cl -I include -k scale --global 4 -a y=zeros:4 -a by=2";
const RUN_FLAGS: &str = "-D SCALE=3 --build-options=-cl-mad-enable --check all,-signed-overflow \
    --suppressions rules --max-findings 5 --timeout 100 --threads 2 --sub-group-size 8";
const HOST_FLAGS: &str = "-I include --report report.json --capture saved --capture-kernel k \
    --capture-launches 1-2 --log log.txt --source-dir include --trace --verbose --quick \
    --imitate cpu --device-type gpu --device-name d --platform-name p --vendor v --compute-units 3 \
    --max-group-size 128 --global-mem-size 1G --max-alloc-size 256M --local-mem-size 32K \
    --constant-mem-size 64K";

const LINES: &[&str] = &[
    "run $SCALE --arg x=range:4 --json",
    "run $SCALE -a x=7:4 $RUN_FLAGS --json --out results",
    "run $SCALE -a x=@x.csv --local 2 --groups 1 --json",
    "run $SCALE -a x=random:6 --offset 2 --json",
    "run $SCALE -a x=1,2,3 --json",
    "run $SCALE -a x=1,2,3 --report report.json",
    "run $SCALE -a x=1,2,3 --report report.sarif",
    "run $SCALE -a x=1,2,3 --check none --json",
    "run $SCALE -a x=1,2,3 --suppressions all --json",
    "run $SCALE -a x=null --json",
    "run $SCALE --json",
    "run k.cl -I include --kernel race --global 4 -a s=1 --json",
    "run k.cl -I include -k part --global 4 --json",
    "run k.cl -I include -k unset --global 1 -a x=0 --json",
    "run k.cl -I include -k sums --global 1 -a x=1,1,0,2147483647 -a f=1e20 --json",
    "run k.cl -I include -k wait --global 1 -a x=0 --json",
    "run k.cl -I include -k odd --global 1 -a y=zeros:3 -a v=1,2,3,4 --json",
    "run k.sim -I include --json",
    "run k.sim -I include",
    "run absent.cl --global 1",
    "run k.cl --global 1",
    "run k.cl -I include --global 1",
    "run $SCALE --local 3 --build-options=-cl-std=CL1.2",
    "run $SCALE -a z=1",
    "run $SCALE --check nonsense",
    "build k.cl -I include -D SCALE=2 --build-options=-w",
    "build k.cl -I include -E",
    "build k.cl -I include --includes",
    "build include/scale.h",
    "build k.cl",
    "debug $SCALE -a x=range:4 $RUN_FLAGS --item 1 -b 3 --ex run --ex 'print by' --batch",
    "debug $SCALE -a x=range:4 --break scale -x script --batch",
    "debug $SCALE -a x=range:4 --command script --ex 'print nothing' --batch",
    "debug --attach 0 --batch",
    "profile $SCALE -a x=range:4 $RUN_FLAGS --warp 4 --segment 64 --banks 16 --json",
    "profile $SCALE -a x=range:4 --html profile.html --lcov profile.info",
    "profile $SCALE -a x=1,2,3",
    "diff saxpy.oclcap --json",
    "diff struct_member.oclcap --json --no-trace --out maps",
    "diff struct_member.oclcap --ulp 2 --rtol 1e9 --atol 1e9 --device-timeout 9 --record new.oclcap",
    "diff saxpy.oclcap --device no-such-device",
    "devices --device no-such-device --toml device.toml --json",
    "dap",
    "completions bash",
    "man --out pages",
    "nonsense",
];

fn folder() -> Folder {
    let recorded = |name| std::fs::read(repository().join("conformance/diff/recorded").join(name));
    let folder = Folder::new()
        .with("k.cl", KERNELS)
        .with("k.sim", SIM)
        .with("include/scale.h", "#ifndef SCALE\n#define SCALE 1\n#endif\n")
        .with("x.csv", "1.5,2\n3,4\n")
        .with("rules", "data-race race()\n")
        .with("all", "* k.cl\n")
        .with("script", "break 3\nrun\nprint by\n");
    let captures = ["saxpy.oclcap", "struct_member.oclcap"].into_iter();
    captures.fold(folder, |folder, name| folder.with(name, recorded(name).unwrap()))
}

fn command(folder: &Folder, line: &str) -> Command {
    let flags = [("$SCALE", SCALE), ("$RUN_FLAGS", RUN_FLAGS), ("$HOST_FLAGS", HOST_FLAGS)];
    let line = flags.iter().fold(line.to_owned(), |line, (name, text)| line.replace(name, text));
    let mut command = std::env::var_os("OCLEMU_RELEASE")
        .map_or_else(|| support::command(folder.path()), Command::new);
    command.current_dir(folder.path()).env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command.args(shlex::split(&line).unwrap());
    command
}

/// What a script can see of a run.
fn observe(folder: &Folder, line: &str, output: &Output) -> Value {
    let mut seen = json!({
        "status": output.status,
        "is_usage_error": output.stderr.contains("For more information, try"),
    });
    if let Ok(printed) = serde_json::from_str(&output.stdout) {
        seen["printed"] = printed;
    } else if line.starts_with("run k.sim") {
        seen["printed"] = output.stdout.as_str().into();
    }
    if folder.join("report.json").exists() {
        seen["report"] = folder.json("report.json");
    }
    let names = ["results/y.npy", "report.sarif", "profile.html", "profile.info", "maps", "pages"];
    let names = names.into_iter().chain(["new.oclcap", "saved/0001-k.oclcap", "log.txt"]);
    seen["files"] = names.filter(|name| folder.join(name).exists()).collect();
    blank_free_fields(&mut seen);
    seen
}

fn blank_free_fields(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(blank_free_fields),
        Value::Object(fields) => {
            for (name, field) in fields {
                let is_saved_text = name == "file" && field.to_string().contains("program-");
                match field {
                    _ if !FREE_FIELDS.contains(&name.as_str()) && !is_saved_text => {
                        blank_free_fields(field)
                    }
                    Value::String(text) => text.clear(),
                    Value::Array(items) => items.clear(),
                    Value::Number(number) => *number = 0.into(),
                    _ => {}
                }
            }
        }
        _ => {}
    }
}

/// An object may have gained fields, and a null may have gained a value.
fn compare(then: &Value, now: &Value, at: &str, breaks: &mut Vec<String>) {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => {
            for (name, then) in then {
                match now.get(name) {
                    Some(now) => compare(then, now, &format!("{at}.{name}"), breaks),
                    None => breaks.push(format!("{at}.{name} is gone")),
                }
            }
        }
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            for (index, (then, now)) in then.iter().zip(now).enumerate() {
                compare(then, now, &format!("{at}[{index}]"), breaks);
            }
        }
        _ if then == now || then.is_null() => {}
        _ => breaks.push(format!("{at} was {then}, and is {now}")),
    }
}

fn check(lines: &[&str], run: impl Fn(Command) -> Output) {
    let path = repository().join(RECORD);
    let mut record: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    let (is_recording, mut breaks) = (std::env::var_os("OCLEMU_RELEASE").is_some(), Vec::new());
    for &line in lines {
        let folder = folder();
        let seen = observe(&folder, line, &run(command(&folder, line)));
        if is_recording {
            record[line] = seen;
        } else {
            assert!(record[line].is_object(), "`{line}` has not been recorded");
            compare(&record[line], &seen, &format!("`{line}`: "), &mut breaks);
        }
    }
    assert!(breaks.is_empty(), "{}", breaks.join("\n"));
    if is_recording {
        let entries = record.as_object().unwrap().iter();
        let entries: Vec<_> =
            entries.map(|(line, seen)| format!("{}: {seen}", json!(line))).collect();
        std::fs::write(path, format!("{{\n{}\n}}\n", entries.join(",\n"))).unwrap();
    }
}

#[test]
fn the_commands_of_0_1_0_do_as_they_did() {
    check(LINES, |mut command| command.output().unwrap().into());
}

#[cfg(target_os = "linux")]
#[test]
fn host_programs_run_as_in_0_1_0() {
    let lines = [
        "exec $HOST_FLAGS $RUN_FLAGS --require-launch --",
        "exec --report report.json --check none --groups 0 -v -q --",
        "exec --data-races --uninitialized --check-api --uniform-writes --inst-counts --",
        "exec --leaks --check api --",
        "exec --capture-kernel k --",
        "debug $HOST_FLAGS --ex run --ex continue --batch --stdin x.csv --",
        "profile $HOST_FLAGS --lcov profile.info --",
    ];
    check(&lines, |command| {
        crate::host::with_host(command, |device| {
            let (x, source) = (device.buffer(0, &[0; 4]), "x[get_global_id(0) + 1] = 1;");
            for items in [3, 4] {
                device.launch(&format!("kernel void k(global int *x) {{ {source} }}"), &[x], items);
            }
            assert_eq!(device.read(x), [0, 1, 1, 1]);
        })
    });
    let lines = [
        "exec --report report.json -- true",
        "exec --require-launch true",
        "exec -- sh -c 'exit 7'",
        "exec -- sh -c 'kill -TERM $$'",
        "exec -- ./absent",
        "icd install --dir vendors",
        "icd uninstall --dir vendors",
    ];
    check(&lines, |mut command| command.output().unwrap().into());
}
