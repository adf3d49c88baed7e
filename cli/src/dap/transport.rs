//! Messages on standard input and output: a `Content-Length` header, then JSON.

use std::io::{self, BufRead, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crossbeam::channel::Receiver;
use oclemu_debug::ProgressSink;
use parking_lot::Mutex;
use serde_json::{Value, json};

const MAX_MESSAGE_BYTES: u64 = 16 << 20;

/// What the response to an unreadable message refers to: a valid number that no request has.
const UNKNOWN_SEQ: u64 = i32::MAX as u64;

pub struct Request {
    pub seq: u64,
    pub command: String,
    /// Or why the message is no proper request.
    pub arguments: Result<Value, String>,
}

/// Stops whatever the engine is doing, once there is one.
pub type Interrupt = Arc<Mutex<Option<Box<dyn Fn() + Send>>>>;

/// Reads requests on a thread of its own, until the input ends.
pub fn read_requests(interrupt: Interrupt) -> Receiver<Request> {
    let (sender, requests) = crossbeam::channel::unbounded();
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        // The main thread may be waiting for a long evaluation or a search of the past, which only
        // this one can end.
        let end_work = || interrupt.lock().iter().for_each(|interrupt| interrupt());
        while let Ok(Some(body)) = read_body(&mut input) {
            let request = parse(body);
            let names_progress = |arguments: &Value| arguments.get("progressId").is_some();
            let is_pause = request.command == "pause"
                || request.command == "cancel"
                    && request.arguments.as_ref().is_ok_and(names_progress);
            let is_last = request.command == "disconnect";
            if sender.send(request).is_err() || is_last {
                break;
            } else if is_pause {
                end_work();
            }
        }
        drop(sender);
        end_work();
    });
    requests
}

/// The next message's body, or what is wrong with its header. Nothing at the end of the input.
fn read_body(input: &mut impl BufRead) -> io::Result<Option<Result<Vec<u8>, String>>> {
    let mut length = None;
    let mut has_header = false;
    loop {
        let mut line = Vec::new();
        if input.take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        let line = String::from_utf8_lossy(&line).trim().to_ascii_lowercase();
        if line.is_empty() && has_header {
            break;
        }
        has_header |= !line.is_empty();
        // After a faulty message, the rest of its body comes before the next header on one line.
        if let Some((_, value)) = line.rsplit_once("content-length:") {
            length = value.trim().parse::<u64>().ok();
        }
    }
    let Some(length) = length.filter(|&length| length <= MAX_MESSAGE_BYTES) else {
        let limit = MAX_MESSAGE_BYTES >> 20;
        return Ok(Some(Err(format!("A message needs a Content-Length of at most {limit} MiB."))));
    };
    let mut body = vec![0; length as usize];
    input.read_exact(&mut body).map(|()| Some(Ok(body)))
}

fn parse(body: Result<Vec<u8>, String>) -> Request {
    let message = body.and_then(|body| {
        serde_json::from_slice::<Value>(&body)
            .map_err(|error| format!("The message is not JSON: {error}."))
    });
    let field = |name: &str| message.as_ref().ok().and_then(|message| message.get(name));
    let seq = field("seq").and_then(Value::as_u64);
    let command = field("command").and_then(Value::as_str).map(str::to_owned);
    let is_request = seq.is_some() && command.is_some() && field("type") == Some(&json!("request"));
    let arguments = field("arguments").filter(|it| !it.is_null()).cloned().unwrap_or(json!({}));
    let arguments = message.and_then(|_| match is_request {
        true => Ok(arguments),
        false => {
            Err("A request needs a \"seq\", a \"command\" and the \"type\" \"request\".".into())
        }
    });
    Request { seq: seq.unwrap_or(UNKNOWN_SEQ), command: command.unwrap_or_default(), arguments }
}

/// The way to the editor, for any thread.
#[derive(Clone)]
pub struct Client(Arc<Mutex<(Box<dyn Write + Send>, u64)>>);

impl Client {
    pub fn respond(&self, to: &Request, outcome: Result<Value, String>) {
        let (body, message) = match outcome {
            Ok(body) => (body, None),
            // In `format`, braces would name variables.
            Err(text) => {
                let error =
                    json!({"id": 1, "format": text.replace('{', "{ "), "showUser": is_shown(to)});
                (json!({"error": error}), Some(text))
            }
        };
        self.send(json!({
            "type": "response",
            "request_seq": to.seq,
            "command": to.command,
            "success": message.is_none(),
            "message": message,
            "body": body,
        }));
    }

    pub fn event(&self, name: &str, body: Value) {
        self.send(json!({"type": "event", "event": name, "body": body}));
    }

    /// Text for the debug console, from the debugger itself.
    pub fn say(&self, text: &str) {
        if !text.is_empty() {
            self.event("output", json!({"category": "console", "output": plain(text)}));
        }
    }

    /// Tells of long work: as progress if the editor shows that, and otherwise once in the console.
    pub fn progress(&self, is_shown: bool) -> ProgressSink {
        let (client, is_under_way) = (self.clone(), AtomicBool::new(false));
        Arc::new(move |line| {
            let mut body = json!({"progressId": "work", "message": line});
            match (is_under_way.swap(line.is_some(), Relaxed), line) {
                (false, Some(line)) if !is_shown => client.say(&format!("{line}...\n")),
                (false, Some(_)) => {
                    (body["title"], body["cancellable"]) = (json!("oclemu"), json!(true));
                    client.event("progressStart", body)
                }
                (true, Some(_)) if is_shown => client.event("progressUpdate", body),
                (true, None) if is_shown => client.event("progressEnd", body),
                _ => {}
            }
        })
    }

    fn send(&self, mut message: Value) {
        drop_nulls(&mut message);
        let (stream, seq) = &mut *self.0.lock();
        *seq += 1;
        message["seq"] = json!(*seq);
        let body = message.to_string();
        let framed = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        // An editor that has gone also closes our input, which ends the session.
        let _ = stream.write_all(framed.as_bytes()).and_then(|()| stream.flush());
    }
}

/// Whether a failure needs a dialog. Those of hovers and the like are shown in their place.
fn is_shown(request: &Request) -> bool {
    ["launch", "attach", "restart"].contains(&request.command.as_str())
}

pub fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// The protocol leaves out what is absent, but for `dataId`.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|name, member| !member.is_null() || name == "dataId");
            members.values_mut().for_each(drop_nulls);
        }
        Value::Array(elements) => elements.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

impl Client {
    /// Keeps standard output for messages alone. Whatever this process prints becomes an output event.
    pub fn take_standard_streams() -> io::Result<(Self, crate::system::Diversion)> {
        let (reader, writer) = io::pipe()?;
        let (guard, stream) = crate::system::Diversion::to(writer)?;
        let client = Self(Arc::new(Mutex::new((Box::new(stream), 0))));
        let relay = client.clone();
        std::thread::spawn(move || {
            for line in io::BufReader::new(reader).split(b'\n').map_while(Result::ok) {
                relay.say(&format!("{}\n", String::from_utf8_lossy(&line)));
            }
        });
        Ok((client, guard))
    }
}
