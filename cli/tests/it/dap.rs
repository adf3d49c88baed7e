//! `oclemu dap`, where it meets the prompt's commands. `cli/vscode/test` covers the protocol.

mod random;

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::{Folder, command};

const KERNEL: &str = "kernel void k(global int *x) {
    int id = get_global_id(0);
    x[id] = id;
    x[id] *= 2;
}";

struct Editor {
    adapter: Child,
    messages: BufReader<ChildStdout>,
    events: Vec<Value>,
    _folder: Folder,
}

impl Editor {
    fn launch(flags: &str) -> Self {
        let launch = json!({"args": shlex::split(&format!("k.cl --global 8 {flags}"))});
        let mut editor = Self::configure(Folder::new().with("k.cl", KERNEL), launch);
        editor.request("configurationDone", json!({}));
        editor
    }

    fn configure(folder: Folder, launch: Value) -> Self {
        let mut command = command(folder.path());
        let mut adapter =
            command.arg("dap").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let messages = BufReader::new(adapter.stdout.take().unwrap());
        let mut editor = Self { adapter, messages, events: Vec::new(), _folder: folder };
        editor.request("initialize", json!({}));
        editor.request("launch", launch);
        editor
    }

    fn receive(&mut self) -> Value {
        let mut header = String::new();
        while !header.ends_with("\r\n\r\n") {
            assert_ne!(self.messages.read_line(&mut header).unwrap(), 0, "{:#?}", self.events);
        }
        let mut body = vec![0; header.trim().rsplit(' ').next().unwrap().parse().unwrap()];
        self.messages.read_exact(&mut body).unwrap();
        serde_json::from_slice(&body).unwrap()
    }

    fn request_text(command: &str, arguments: &str) -> String {
        format!(r#"{{"seq":1,"type":"request","command":"{command}","arguments":{arguments}}}"#)
    }

    /// Sends a message, and gives the response.
    fn exchange(&mut self, body: &[u8]) -> Value {
        let header = format!("Content-Length: {}\r\n\r\n", body.len());
        self.adapter
            .stdin
            .as_mut()
            .unwrap()
            .write_all(&[header.as_bytes(), body].concat())
            .unwrap();
        loop {
            let message = self.receive();
            if message["type"] == "response" {
                return message;
            }
            self.events.push(message);
        }
    }

    /// Gives the body of the response, which must be a success.
    fn request(&mut self, command: &str, arguments: Value) -> Value {
        let request = Self::request_text(command, &arguments.to_string());
        let mut response = self.exchange(request.as_bytes());
        assert_eq!(response["success"], true, "{response}");
        response["body"].take()
    }

    /// Takes the body of the oldest event with this name, and waits for one if need be.
    fn event(&mut self, name: &str) -> Value {
        loop {
            if let Some(index) = self.events.iter().position(|event| event["event"] == name) {
                return self.events.remove(index)["body"].take();
            }
            let is_over = self.events.iter().any(|event| event["event"] == "terminated");
            assert!(!is_over, "no {name} in {:#?}", self.events);
            let message = self.receive();
            self.events.push(message);
        }
    }

    fn enter(&mut self, line: &str) -> Value {
        self.request("evaluate", json!({"expression": line, "context": "repl"}))["result"].take()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        // `wait` closes its input, which ends it.
        let _ = self.adapter.wait();
    }
}

#[test]
fn a_breakpoint_of_the_console_becomes_the_editors() {
    let mut editor = Editor::launch("--break 2");
    assert_eq!(editor.event("stopped")["reason"], "breakpoint");
    let first = editor.event("breakpoint");
    assert_eq!((&first["reason"], &first["breakpoint"]["line"]), (&json!("new"), &json!(2)));

    editor.enter("break 4 if id == 5");
    let made = editor.event("breakpoint")["breakpoint"].take();
    let list = json!({"source": made["source"], "breakpoints": [{"line": 4}]});
    assert_eq!(editor.request("setBreakpoints", list)["breakpoints"][0]["id"], made["id"]);
    assert!(!editor.enter("info breakpoints").as_str().unwrap().contains("k.cl:2"));

    editor.request("continue", json!({"threadId": 1}));
    assert_eq!(editor.event("stopped")["hitBreakpointIds"], json!([made["id"]]));
    assert_eq!(editor.enter("id"), "5");
    editor.enter("delete");
    assert_eq!(editor.event("breakpoint")["reason"], "removed");
}

#[test]
fn the_commands_of_a_breakpoint_run_at_its_stop() {
    let mut editor = Editor::launch("--item 3 --break 2");
    editor.event("stopped");
    for line in ["break 3", "commands", "set var id = 0", "next", "end", "continue"] {
        editor.enter(line);
    }
    assert_eq!(editor.event("stopped")["reason"], "breakpoint");
    assert_eq!(editor.event("stopped")["reason"], "step");
    assert_eq!(editor.enter("id"), "0");
}

#[test]
fn a_pause_is_followed_by_a_stop_even_if_nothing_moves() {
    let mut editor = Editor::launch("--item 3 --break 3");
    let thread = editor.event("stopped")["threadId"].take();
    editor.request("pause", json!({"threadId": thread}));
    let stop = editor.event("stopped");
    assert_eq!((&stop["reason"], &stop["threadId"]), (&json!("pause"), &thread));
    assert_eq!(editor.enter("id"), "3");
}

#[test]
fn visual_studio_gets_a_configuration_that_stops_at_its_breakpoints() {
    let folder = Folder::new().with("größere Köpfe/k.cl", KERNEL);
    let line = "dap --visual-studio 'größere Köpfe/k.cl' --global 8 --item 5";
    let launch = folder.oclemu(line).exits(0).json();
    assert!(std::path::Path::new(launch["$adapter"].as_str().unwrap()).is_file());
    // Editors give a drive's letter in either case.
    let mut path = folder.join("größere Köpfe").join("k.cl").display().to_string();
    path[..1].make_ascii_lowercase();

    let mut editor = Editor::configure(folder, launch.clone());
    editor
        .request("setBreakpoints", json!({"source": {"path": path}, "breakpoints": [{"line": 4}]}));
    editor.request("configurationDone", json!({}));
    let thread = editor.event("stopped")["threadId"].take();
    let frame = editor.request("stackTrace", json!({"threadId": thread}))["stackFrames"][0].take();
    assert_eq!((&frame["source"]["path"], &frame["line"]), (&json!(path), &json!(4)));
    let scopes = editor.request("scopes", json!({"frameId": frame["id"]}))["scopes"].take();
    assert!(scopes.as_array().unwrap().iter().any(|it| it["name"] == launch["$localsScopeName"]));
}

#[cfg(unix)]
#[test]
fn a_host_gets_the_variables_of_its_configuration() {
    let launch = json!({"args": ["--", "sh", "-c", "exit $WANTED"], "env": {"WANTED": 7}});
    let mut editor = Editor::configure(Folder::new(), launch);
    editor.request("configurationDone", json!({}));
    assert_eq!(editor.event("exited")["exitCode"], 7);
}

#[test]
fn values_are_edited_and_recalled_as_they_are_shown() {
    let mut editor = Editor::launch("--break 3");
    editor.event("stopped");
    let edit = json!({"expression": "*(global float *)x", "value": "-inf"});
    assert_eq!(editor.request("setExpression", edit)["value"], "-inf");
    editor.enter("print 20");
    assert_eq!(editor.enter("$1 + 1"), "$2 = 21");
    let named = json!({"breakpoints": [{"name": "k()"}, {"name": "k.cl:4"}]});
    let set = editor.request("setFunctionBreakpoints", named)["breakpoints"].take();
    assert_eq!((&set[0]["line"], &set[1]["line"]), (&json!(2), &json!(4)));
}
