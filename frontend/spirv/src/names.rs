//! Readable forms of C++ symbols.

use cpp_demangle::{DemangleOptions, Symbol};

/// Demangling can grow a symbol exponentially, so longer results are given up.
const MAX_BYTES: usize = 1 << 16;

struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0 += text;
        if self.0.len() > MAX_BYTES { Err(std::fmt::Error) } else { Ok(()) }
    }
}

fn demangle_with(symbol: &str, options: &DemangleOptions) -> Option<String> {
    let parsed = Symbol::new(Some(symbol).filter(|it| it.starts_with("_Z"))?).ok()?;
    let mut text = Bounded(String::new());
    parsed.structured_demangle(&mut text, options).ok().map(|()| text.0)
}

/// A function's name with its parameters, if the symbol is mangled.
pub fn signature(symbol: &str) -> Option<String> {
    demangle_with(symbol, &DemangleOptions::new().no_return_type())
}

/// The qualified name of a function or variable. SYCL names a kernel by the `typeinfo` symbol of a
/// class, which gives the class's own name.
pub fn demangle(symbol: &str) -> String {
    let options = DemangleOptions::new().no_params().no_return_type();
    let Some(name) = demangle_with(symbol, &options) else { return symbol.into() };
    match name.strip_prefix("typeinfo name for ") {
        Some(class) if unqualified(class).starts_with('{') => "lambda".into(),
        Some(class) => unqualified(class).into(),
        None => name,
    }
}

/// A name without its namespaces, classes and enclosing function.
pub fn unqualified(name: &str) -> &str {
    let (mut depth, mut start) = (0i32, 0);
    for (index, byte) in name.bytes().enumerate() {
        match byte {
            b'<' | b'(' | b'{' => depth += 1,
            b'>' | b')' | b'}' => depth -= 1,
            b':' if depth == 0 => start = index + 1,
            _ => {}
        }
    }
    &name[start..]
}
