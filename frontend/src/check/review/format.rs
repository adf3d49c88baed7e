//! The format of a call to `printf`, against its arguments.

use oclemu_ir::{Scalar, Type};
use oclemu_source::Span;
use oclemu_syntax::ast;

use crate::check::Checker;
use crate::typed::ExprKind;

/// Longer ones come before their prefixes.
const LENGTHS: &[&str] = &["hh", "hl", "h", "ll", "l", "j", "z", "t", "L"];
const INTEGERS: &str = "diouxX";
const FLOATS: &str = "aAeEfFgG";

/// For each flag, the conversions that define it.
const FLAGS: &[(char, &str)] =
    &[('#', "oxXaAeEfFgG"), ('0', "diouxXaAeEfFgG"), ('+', "diaAeEfFgG"), (' ', "diaAeEfFgG")];

struct Directive<'a> {
    text: &'a str,
    flags: &'a str,
    has_precision: bool,
    /// How many of the width and the precision are arguments.
    stars: usize,
    vector: Option<&'a str>,
    length: &'a str,
    letter: Option<char>,
}

impl<'a> Directive<'a> {
    /// Reads the directive that a text starts with.
    fn parse(format: &'a str) -> Self {
        let mut rest = &format[1..];
        let mut take = |belongs: &dyn Fn(&str) -> usize| {
            let taken;
            (taken, rest) = rest.split_at(belongs(rest));
            taken
        };
        let run = |text: &str, set: &str| {
            text.len() - text.trim_start_matches(|it| set.contains(it)).len()
        };
        let flags = take(&|text| run(text, "-+ #0"));
        let sizes = take(&|text| run(text, "0123456789.*"));
        let vector = take(&|text| text.strip_prefix('v').map_or(0, |it| 1 + run(it, "0123456789")));
        let length =
            take(&|text| LENGTHS.iter().find(|it| text.starts_with(*it)).map_or(0, |it| it.len()));
        let letter = take(&|text| text.chars().next().map_or(0, char::len_utf8)).chars().next();
        Self {
            text: &format[..format.len() - rest.len()],
            flags,
            has_precision: sizes.contains('.'),
            stars: sizes.matches('*').count(),
            vector: vector.strip_prefix('v'),
            length,
            letter,
        }
    }

    fn is_any_of(&self, letters: &str) -> bool {
        self.letter.is_some_and(|letter| letters.contains(letter))
    }

    /// What is wrong with it, whatever its argument.
    fn fault(&self) -> Option<String> {
        let misplaced = FLAGS
            .iter()
            .find(|(flag, letters)| self.flags.contains(*flag) && !self.is_any_of(letters));
        let has = |flags: [char; 2]| flags.iter().all(|&flag| self.flags.contains(flag));
        let is_scalar = self.vector.is_none();
        Some(if let Some((flag, _)) = misplaced {
            format!("has the flag `{flag}`, which is undefined for it")
        } else if has(['-', '0']) || has(['+', ' ']) {
            "has two flags of which one is ignored".into()
        } else if self.has_precision && self.is_any_of("cp") {
            "has a precision, which is undefined for it".into()
        } else if is_scalar
            && (self.length == "hl" || (!self.length.is_empty() && !self.is_any_of(INTEGERS)))
        {
            format!("has the length `{}`, which is undefined for it", self.length)
        } else {
            return None;
        })
    }

    fn element_bytes(&self) -> u32 {
        match self.length {
            "hh" => 1,
            "h" => 2,
            "hl" => 4,
            "" if !self.is_any_of(FLOATS) => 4,
            _ => 8,
        }
    }
}

impl Checker<'_> {
    pub(super) fn review_printf(&mut self, arguments: &[ast::ExprId], call: Span) {
        let Some((&format, mut rest)) = arguments.split_first() else { return };
        let span = self.ast[format].span;
        let Some(text) = self.format_text(format) else {
            if rest.is_empty() && self.is_parameter(format) {
                self.warn("format-security", span, "the format of `printf` must be a literal");
            }
            return;
        };
        if text.contains('\0') {
            return self.warn("format", span, "this format ends early, at its `\\0`");
        }
        let mut text = text.as_str();
        while let Some(start) = text.find('%') {
            let directive = Directive::parse(&text[start..]);
            text = &text[start + directive.text.len()..];
            let shown = directive.text.escape_debug();
            match directive.letter {
                Some('%') => continue,
                // Arguments by position, which clang knows.
                Some('$') => return,
                None => return self.warn("format", span, format!("`{shown}` is incomplete")),
                Some(_) if ![INTEGERS, FLOATS, "csp"].iter().any(|it| directive.is_any_of(it)) => {
                    let message = format!("`{shown}` is not a conversion of OpenCL C");
                    return self.warn("format-invalid-specifier", span, message);
                }
                Some(_) => {}
            }
            let Some((&argument, after)) = rest.get(directive.stars..).and_then(<[_]>::split_first)
            else {
                return self.warn(
                    "format-insufficient-args",
                    call,
                    format!("`{shown}` has no argument"),
                );
            };
            rest = after;
            if let Some(fault) = directive.fault() {
                self.warn("format", span, format!("`{shown}` {fault}"));
            } else if let Some(ty) =
                self.type_at(argument).filter(|_| !self.suits(&directive, argument))
            {
                let message = format!("`{shown}` does not print a {}", self.quote(ty));
                self.warn("format", self.ast[argument].span, message);
            }
        }
        if let Some(&extra) = rest.first() {
            self.warn(
                "format-extra-args",
                self.ast[extra].span,
                "the format does not use this argument",
            );
        }
    }

    fn format_text(&self, format: ast::ExprId) -> Option<String> {
        let ExprKind::Global(global) = self.body[self.facts(format)?.typed].kind else {
            return None;
        };
        let is_array = matches!(self.kind_at(format)?, Type::Array { .. });
        (is_array && self.tables.global_states[global.index()].is_fixed).then_some(())?;
        let text = String::from_utf8_lossy(&self.tables.globals[global.index()].bytes);
        Some(text.trim_end_matches('\0').to_owned())
    }

    fn is_parameter(&self, expr: ast::ExprId) -> bool {
        let kind = self.facts(expr).map(|facts| &self.body[facts.typed].kind);
        matches!(kind, Some(ExprKind::Variable(it)) if self.body.variables[it.index()].is_parameter)
    }

    fn suits(&self, directive: &Directive, argument: ast::ExprId) -> bool {
        let Some(ty) = self.type_at(argument) else { return true };
        let (wants_float, bytes) = (directive.is_any_of(FLOATS), directive.element_bytes());
        match (self.kind(ty), directive.vector) {
            (Type::Vector(lane, count), Some(wanted)) => {
                wanted.parse() == Ok(count)
                    && lane.is_float() == wants_float
                    && lane.bytes() == bytes
            }
            (Type::Vector(..), None) | (_, Some(_)) => false,
            (Type::Pointer { to: element, .. } | Type::Array { element, .. }, None) => {
                let is_text = matches!(
                    self.kind(element),
                    Type::Void | Type::Scalar(Scalar::I8 | Scalar::U8)
                );
                directive.is_any_of("p") || (directive.is_any_of("s") && is_text)
            }
            _ => self.arithmetic(ty).is_none_or(|scalar| match bytes {
                _ if directive.is_any_of("sp") => false,
                _ if wants_float || scalar.is_float() => wants_float == scalar.is_float(),
                // Members and results are not followed, so any `long` may be a `long long`.
                8 => {
                    scalar.bytes() == 8
                        && (directive.length != "ll" || self.review.long_longs.is_used)
                }
                _ => {
                    scalar.bytes() <= bytes || matches!(self.bare(argument), ast::ExprKind::Char(_))
                }
            }),
        }
    }
}
