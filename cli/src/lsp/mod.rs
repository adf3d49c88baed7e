//! `oclemu lsp`: build errors, warnings and a run's findings, over the Language Server Protocol.

#![forbid(unsafe_code)]

mod compile;
mod problem;
mod workspace;

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Context, Result};
use lsp_server::{Connection, ErrorCode, Message, Notification, Response};
use oclemu_frontend::BuildOptions;
use oclemu_runtime::BuildFlags;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::editor::from_uri;
use crate::editor::last_run::Inbox;
use crate::{Status, terminal};
use workspace::Workspace;

/// How long the user must pause before the sources are built, and how often to look for a run.
const PAUSE: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
#[command(after_help = HELP, mut_args(|arg| arg.hide_env(true)))]
pub struct Args {
    /// Talk on standard input and output, as it always does
    #[arg(long, hide = true)]
    stdio: bool,
    #[command(flatten)]
    build: BuildFlags,
}

const HELP: &str = "\
An editor starts this command. It builds each open kernel file as it is typed, with the options
given here, and shows the findings of the last `oclemu run`, `exec` or `debug` in the workspace.
docs/editors.md gives the set-up.";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DocumentEvent {
    text_document: Document,
    #[serde(default)]
    content_changes: Vec<Change>,
}

#[derive(Deserialize)]
struct Document {
    uri: String,
    text: Option<String>,
}

#[derive(Deserialize)]
struct Change {
    text: String,
}

pub fn main(args: &Args) -> Result<Status> {
    let options = BuildOptions::parse(&args.build.text())?;
    if std::io::stdin().is_terminal() {
        terminal::note("this command waits for an editor; at a terminal, use `oclemu build`");
    }
    let (connection, threads) = Connection::stdio();
    let (id, editor) = connection.initialize_start()?;
    let mut inbox = Inbox::open()
        .inspect_err(|error| terminal::warn(format_args!("runs cannot be followed: {error}")))
        .ok();
    let whole_text = json!({"openClose": true, "change": 1, "save": true});
    let server = json!({"name": "oclemu", "version": env!("CARGO_PKG_VERSION")});
    let answer = json!({"capabilities": {"textDocumentSync": whole_text}, "serverInfo": server});
    connection.initialize_finish(id, answer)?;

    let mut workspace = Workspace::new(roots(&editor), options);
    loop {
        match connection.receiver.recv_timeout(PAUSE) {
            Ok(Message::Request(request)) if connection.handle_shutdown(&request)? => break,
            Ok(Message::Request(request)) => {
                let message = format!("the request \"{}\" is not supported", request.method);
                let refusal =
                    Response::new_err(request.id, ErrorCode::MethodNotFound as i32, message);
                connection.sender.send(refusal.into())?;
            }
            Ok(Message::Notification(notification)) => follow(&mut workspace, notification)
                .unwrap_or_else(|it| terminal::warn(format!("{it:#}"))),
            Ok(Message::Response(_)) => {}
            Err(error) if error.is_disconnected() => break,
            Err(_) => {
                inbox.iter_mut().filter_map(Inbox::take).for_each(|run| workspace.take_run(run));
                for changed in workspace.changes() {
                    let method = "textDocument/publishDiagnostics".to_owned();
                    connection.sender.send(Notification::new(method, changed).into())?;
                }
            }
        }
    }
    drop(connection);
    threads.join().context("cannot talk to the editor")?;
    Ok(Status::Clean)
}

fn roots(editor: &Value) -> Vec<std::path::PathBuf> {
    let folders = editor["workspaceFolders"].as_array().into_iter().flatten().map(|it| &it["uri"]);
    folders.chain([&editor["rootUri"]]).filter_map(|uri| from_uri(uri.as_str()?)).collect()
}

fn follow(workspace: &mut Workspace, Notification { method, params }: Notification) -> Result<()> {
    let Some(action) = method.strip_prefix("textDocument/did") else { return Ok(()) };
    let DocumentEvent { text_document: Document { uri, text }, mut content_changes } =
        serde_path_to_error::deserialize(params).with_context(|| format!("a faulty {method}"))?;
    match (action, content_changes.pop().map(|change| change.text).or(text)) {
        ("Close", _) => workspace.close(&uri),
        (_, Some(text)) => workspace.set_text(uri, &text),
        // A header that some other tool has changed is read again at a save.
        (_, None) => workspace.is_stale = true,
    }
    Ok(())
}
