//! `oclemu lsp`.

use std::io::{BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

use crate::fuzz::{cases, mutate, random};
use crate::support::{Folder, command};

const RACE: &str = include_str!("../../../conformance/editors/race.cl");

struct Editor {
    server: Child,
    messages: BufReader<ChildStdout>,
    folder: Folder,
}

fn oclemu(folder: &Folder, line: &str) -> Command {
    let mut command = command(folder.path());
    command.args(line.split(' ')).env("XDG_STATE_HOME", folder.path());
    command
}

impl Editor {
    fn start(folder: Folder, line: &str) -> Self {
        let mut command = oclemu(&folder, line);
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let messages = BufReader::new(server.stdout.take().unwrap());
        let mut editor = Self { server, messages, folder };
        let root = json!({"rootUri": editor.uri(""), "capabilities": {}});
        editor.send(Request::new(1.into(), "initialize".into(), root).into());
        editor.send(Notification::new("initialized".into(), json!({})).into());
        editor
    }

    fn uri(&self, file: &str) -> String {
        let path = self.folder.path().join(file).display().to_string().replace('\\', "/");
        format!("file:///{}", path.trim_start_matches('/'))
    }

    fn send(&mut self, message: Message) {
        let input = self.server.stdin.as_mut().unwrap();
        message.write(input).and_then(|()| input.flush()).unwrap();
    }

    /// Opens a file, or changes it.
    fn enter(&mut self, action: &str, file: &str, text: &str) {
        let document = json!({"uri": self.uri(file), "text": text});
        let event = json!({"textDocument": document, "contentChanges": [{"text": text}]});
        self.send(Notification::new(format!("textDocument/did{action}"), event).into());
    }

    /// Waits until a file has this many problems.
    fn problems(&mut self, file: &str, count: usize) -> Value {
        let mut lists = std::iter::repeat_with(|| self.next_problems(file));
        lists.find(|list| list.as_array().unwrap().len() == count).unwrap()
    }

    fn next_problems(&mut self, file: &str) -> Value {
        loop {
            if let Message::Notification(mut it) =
                Message::read(&mut self.messages).unwrap().unwrap()
                && it.params["uri"].as_str().unwrap().ends_with(file)
            {
                return it.params["diagnostics"].take();
            }
        }
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        assert!(self.server.wait().unwrap().success());
    }
}

#[test]
fn errors_follow_the_unsaved_text_of_a_file_and_its_header() {
    let mut editor = Editor::start(Folder::new().with("k.cl", "").with("n.h", ""), "lsp -DM=1");
    editor.enter(
        "Open",
        "k.cl",
        "#include \"n.h\"\r\nkernel void k(global int *o) { /*😀*/ *o = NN + M; }",
    );
    let problem = &editor.problems("k.cl", 1)[0];
    let range = json!({"start": {"line": 1, "character": 43}, "end": {"line": 1, "character": 45}});
    assert_eq!((&problem["range"], &problem["severity"]), (&range, &json!(1)));
    editor.enter("Open", "n.h", "#define NN 2\n#warning careful\n");
    editor.problems("k.cl", 0);
    assert_eq!(editor.problems("n.h", 1)[0]["severity"], 2);
}

#[test]
fn a_finding_comes_from_any_run_and_moves_with_its_line() {
    let mut editor = Editor::start(Folder::new().with("race.cl", RACE), "lsp");
    editor.enter("Open", "race.cl", RACE);
    for run in ["run race.cl --global 8", "debug race.cl --global 8 --batch --ex run"] {
        editor.problems("race.cl", 0);
        editor.enter("Change", "race.cl", RACE);
        oclemu(&editor.folder, run).output().unwrap();
        assert_eq!(editor.problems("race.cl", 1)[0]["code"], "data-race");
        editor.enter("Change", "race.cl", &format!("\n{RACE}"));
        let moved = &editor.problems("race.cl", 1)[0];
        let related = &moved["relatedInformation"][0]["location"];
        assert_eq!([&moved["range"], &related["range"]].map(|it| &it["start"]["line"]), [4, 3]);
        editor.enter("Change", "race.cl", &RACE.replace("7 - id", "id"));
    }
}

#[test]
fn random_texts_and_names_get_problems_within_their_lines() {
    const NAMES: [&str; 7] = ["a.cl", "b.h", "%C3%A9 %.cl", "%FF%00", "x/../a.cl", "", "😀?#"];
    let samples = [RACE, include_str!("debug/calls.cl"), "#include \"b.h\"\r\n#warning 😀 x\r\n"];
    let (mut editor, mut random) = (Editor::start(Folder::new(), "lsp"), random());
    for round in 0..cases(2) {
        for _ in 0..10 {
            let action = random.choice(["Open", "Change", "Change", "Save", "Close"]).unwrap();
            let text = mutate(random.choice(samples).unwrap().as_bytes(), &mut random);
            editor.enter(action, random.choice(NAMES).unwrap(), &String::from_utf8_lossy(&text));
        }
        let damaged =
            json!({"textDocument": {"uri": random.choice(NAMES)}, "contentChanges": round});
        editor.send(Notification::new("textDocument/didChange".into(), damaged).into());

        let text = mutate(samples[1].as_bytes(), &mut random);
        let (text, name) = (String::from_utf8_lossy(&text), format!("{round}.cl"));
        editor.enter("Open", &name, &text);
        let lines: Vec<_> = text.split("\r\n").flat_map(|it| it.split(['\r', '\n'])).collect();
        for problem in editor.next_problems(&format!("/{name}")).as_array().unwrap() {
            let [line, end] = ["line", "character"].map(|it| problem["range"]["end"][it].as_u64());
            let line = lines.get(line.unwrap() as usize);
            let is_within = line.is_some_and(|it| end <= Some(it.encode_utf16().count() as u64));
            assert!(is_within, "{problem} in {text:?}");
        }
        editor.enter("Close", &name, "");
    }
}
