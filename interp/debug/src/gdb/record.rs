//! Reads the lines of gdb's machine interface, GDB/MI, into JSON values.

use serde_json::{Map, Value};

#[derive(Debug, PartialEq)]
pub(super) enum Line {
    /// The answer to a command: `done`, `running`, `error` and the like, with its fields.
    Result(Record),
    /// News that gdb gives unasked, such as `stopped`.
    Event(Record),
    /// What a command would have printed at gdb's own prompt.
    Console(String),
}

#[derive(Debug, PartialEq)]
pub(super) struct Record {
    pub class: String,
    pub fields: Value,
}

/// All of gdb's leaves are strings, and one that is missing reads as empty.
pub(super) trait Fields {
    fn text(&self, name: &str) -> &str;
    fn list(&self, name: &str) -> &[Value];

    fn number<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.text(name).parse().ok()
    }
}

impl Fields for Value {
    fn text(&self, name: &str) -> &str {
        self[name].as_str().unwrap_or_default()
    }

    fn list(&self, name: &str) -> &[Value] {
        self[name].as_array().map_or(&[], Vec::as_slice)
    }
}

/// A parameter of a command.
pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

pub(super) fn parse(line: &[u8]) -> Option<Line> {
    let (&kind, rest) = line.trim_ascii_end().split_first()?;
    let mut reader = Reader(rest);
    let mut record = || Some(Record { class: reader.word(), fields: reader.tuple()? });
    match kind {
        b'^' => record().map(Line::Result),
        b'*' | b'=' => record().map(Line::Event),
        b'~' => Some(Line::Console(reader.value()?.as_str()?.into())),
        _ => None,
    }
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn next(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn skip(&mut self, byte: u8) -> bool {
        self.0.strip_prefix(&[byte]).map(|rest| self.0 = rest).is_some()
    }

    fn word(&mut self) -> String {
        let length = self.0.iter().take_while(|byte| !b"=,\"{}[]".contains(byte)).count();
        String::from_utf8_lossy(self.0.split_off(..length).unwrap_or_default()).into()
    }

    /// The items up to `end` or to the end of the line. An item without a name has an empty one.
    fn items(&mut self, end: u8) -> Option<Vec<(String, Value)>> {
        let mut items = Vec::new();
        while !self.skip(end) && !self.0.is_empty() {
            self.skip(b',');
            let name = self.word();
            self.skip(b'=');
            items.push((name, self.value()?));
        }
        Some(items)
    }

    fn tuple(&mut self) -> Option<Value> {
        Some(Map::from_iter(self.items(b'}')?).into())
    }

    fn value(&mut self) -> Option<Value> {
        match self.next()? {
            b'{' => self.tuple(),
            b'[' => Some(self.items(b']')?.into_iter().map(|(_, value)| value).collect()),
            b'"' => self.string().map(Value::from),
            _ => None,
        }
    }

    fn string(&mut self) -> Option<String> {
        let mut bytes = Vec::new();
        loop {
            bytes.push(match self.next()? {
                b'"' => return Some(String::from_utf8_lossy(&bytes).into()),
                b'\\' => match self.next()? {
                    b'n' => b'\n',
                    b't' => b'\t',
                    b'r' => b'\r',
                    b'e' => 0x1b,
                    first @ b'0'..=b'3' => {
                        let digits = [first, self.next()?, self.next()?];
                        u8::from_str_radix(str::from_utf8(&digits).ok()?, 8).ok()?
                    }
                    other => other,
                },
                other => other,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn tuples_lists_and_escapes_are_read() {
        let line =
            br#"^done,stack=[frame={file="gr\303\266\"e.c",args=[]},frame={}],ids=["1","2"]"#;
        let fields = json!({"stack": [{"file": "grö\"e.c", "args": []}, {}], "ids": ["1", "2"]});
        assert_eq!(parse(line), Some(Line::Result(Record { class: "done".into(), fields })));
        assert_eq!(parse(b"~\"a\\n\"\r\n"), Some(Line::Console("a\n".into())));
        assert_eq!((parse(b"(gdb) "), parse(b"*stopped,a={b=")), (None, None));
    }
}
