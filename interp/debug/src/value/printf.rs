//! The messages of `printf`, `dprintf` and log points.

use oclemu_frontend::Expression;
use oclemu_ir::{FunctionId, Type};
use oclemu_printf::Argument;

use super::{evaluate, top_level};
use crate::code::{Code, StopPointId, sentence};
use crate::machine::View;
use crate::protocol::{Error, Format, Log, Result};

const MAX_STRING: u64 = 4096;

/// A message whose expressions are compiled.
pub(crate) struct Message {
    layout: Layout,
    function: FunctionId,
    arguments: Vec<Expression>,
}

enum Layout {
    Printf(Vec<u8>),
    /// The text before, between and after the values.
    Pieces(Vec<String>),
}

impl Message {
    pub fn compile(code: &Code, stop_point: StopPointId, log: &Log) -> Result<Self> {
        let (layout, arguments) = match log {
            Log::Printf(text) => split_call(text)?,
            Log::Braces(text) => split_braces(text)?,
        };
        let arguments =
            arguments.iter().map(|text| code.compile(stop_point, text)).collect::<Result<_>>()?;
        Ok(Self { layout, function: code[stop_point].function, arguments })
    }

    pub fn text(&self, view: &View) -> Result<String> {
        let data = self
            .arguments
            .iter()
            .map(|argument| Ok(evaluate(view, self.function, argument)?.datum));
        let format = match &self.layout {
            Layout::Printf(format) => format,
            Layout::Pieces(pieces) => {
                let texts = data.map(|datum: Result<_>| datum?.text(view, Format::Natural));
                let texts = texts.map(|text| text.unwrap_or_else(|error| format!("<{error}>")));
                let texts = texts.chain(["\n".into()]);
                return Ok(pieces
                    .iter()
                    .zip(texts)
                    .map(|(piece, text)| format!("{piece}{text}"))
                    .collect());
            }
        };
        let mut values = Vec::new();
        for (number, datum) in (1..).zip(data) {
            let datum = datum?;
            let (scalar, components) = match (datum.kind(), datum.address()) {
                (Type::Array { .. }, address @ Some(_)) => (oclemu_ir::Scalar::U64, vec![address]),
                _ => datum.components(view)?,
            };
            let components: Option<Vec<_>> = components.into_iter().collect();
            values.push((scalar, components.ok_or(format!("Argument {number} is unset."))?));
        }
        let arguments: Vec<_> =
            values.iter().map(|(ty, values)| Argument { ty: *ty, values }).collect();
        let mut read_string = |address| {
            let bytes = view.read(address, MAX_STRING).bytes;
            Some(bytes[..bytes.iter().position(|&byte| byte == 0)?].to_vec())
        };
        let mut output = Vec::new();
        oclemu_printf::format(&mut output, format, &arguments, &mut read_string)
            .map_err(|error| sentence(error.0))?;
        Ok(String::from_utf8_lossy(&output).into())
    }
}

fn split_call(text: &str) -> Result<(Layout, Vec<&str>)> {
    let commas = top_level(text).filter(|&(_, c)| c == ',').map(|(at, _)| at);
    let mut start = 0;
    let cut = |end: usize| text[std::mem::replace(&mut start, end + 1)..end].trim();
    let mut parts: Vec<_> = commas.chain([text.len()]).map(cut).collect();
    let quoted = parts.remove(0).strip_prefix('"').and_then(|text| text.strip_suffix('"'));
    let mut bytes = quoted.ok_or("Bad format string: it must be in double quotes.")?.bytes();
    let mut format = Vec::new();
    while let Some(byte) = bytes.next() {
        format.push(match (byte == b'\\').then(|| bytes.next()) {
            None => byte,
            Some(Some(b'n')) => b'\n',
            Some(Some(b't')) => b'\t',
            Some(Some(byte @ (b'\\' | b'"' | b'\''))) => byte,
            Some(_) => return Err("Unrecognized escape in the format string.".into()),
        });
    }
    Ok((Layout::Printf(format), parts))
}

fn split_braces(mut text: &str) -> Result<(Layout, Vec<&str>)> {
    let (mut pieces, mut expressions) = (Vec::new(), Vec::new());
    while let Some(open) = text.find('{') {
        let close =
            top_level(&text[open..]).next().ok_or(Error::from("A { in the message has no }."))?;
        pieces.push(text[..open].to_owned());
        expressions.push(&text[open + 1..open + close.0]);
        text = &text[open + close.0 + 1..];
    }
    pieces.push(text.into());
    Ok((Layout::Pieces(pieces), expressions))
}
