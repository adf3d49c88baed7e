//! Tells which `printf` a line of output came from, by the plain text in the formats.

use oclemu_ir::{Inst, InstKind, Module};
use oclemu_source::Span;
use rustc_hash::FxHashMap;

pub(crate) struct Formats(Vec<(Span, Vec<String>)>);

impl Formats {
    pub fn of(module: &Module) -> Self {
        let mut formats = Vec::new();
        for function in &module.functions {
            let address = |inst: &Inst| match inst.kind {
                InstKind::GlobalAddress(id) => Some((inst.results[0], id)),
                _ => None,
            };
            let globals: FxHashMap<_, _> = function.insts().filter_map(address).collect();
            for call in function.insts().filter(|inst| inst.kind == InstKind::Printf) {
                let format = globals.get(&call.operands[0]).map(|id| &module.globals[id.index()]);
                let text = String::from_utf8_lossy(format.map_or(&[], |format| &format.bytes));
                let lines = text.trim_end_matches(['\0', '\n']).split('\n');
                formats.extend(lines.map(|line| (call.span, plain_pieces(line))));
            }
        }
        Self(formats)
    }

    /// The call whose format fits a line best, unless another fits as well.
    pub fn origin(&self, line: &str) -> Option<Span> {
        let fit = |(span, pieces): &(Span, Vec<String>)| {
            pieces.iter().try_fold(line, |rest, piece| Some(rest.split_once(piece.as_str())?.1))?;
            Some((pieces.iter().map(String::len).sum::<usize>(), *span))
        };
        let (most, span) = self.0.iter().filter_map(fit).max()?;
        let mut fits = self.0.iter().filter_map(fit);
        fits.all(|other| other.0 < most || other.1 == span).then_some(span)
    }
}

/// The text between the conversions.
fn plain_pieces(format: &str) -> Vec<String> {
    let mut parts = format.split('%');
    let first = parts.next().into_iter();
    let rest =
        parts.filter_map(|part| Some(part.split_once(|c| "diouxXfFeEgGaAcsp".contains(c))?.1));
    first.chain(rest).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_goes_to_the_one_format_that_fits_best() {
        let span = |start| Span { start, end: start + 1 };
        let texts = ["%d", "item %5lu: %v4hlf", "sum = %f", "sum = %d"];
        let formats = Formats((0..).map(span).zip(texts.map(plain_pieces)).collect());
        assert_eq!(formats.origin("17\n"), Some(span(0)));
        assert_eq!(formats.origin("item     3: 1,2,3,4\n"), Some(span(1)));
        assert_eq!(formats.origin("sum = 4\n"), None);
    }
}
