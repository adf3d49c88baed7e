//! The value of the expression in `#if` (C99 6.10.1), in 64-bit arithmetic.

use oclemu_source::Span;

use crate::directives::Directive;
use crate::preprocessor::Preprocessor;
use crate::{Punct, Token, TokenKind, literal};

#[derive(Clone, Copy)]
struct Value {
    bits: u64,
    unsigned: bool,
}

impl Value {
    fn signed(value: impl Into<i64>) -> Self {
        Self { bits: value.into() as u64, unsigned: false }
    }

    fn is_true(self) -> bool {
        self.bits != 0
    }

    fn number(self, unsigned: bool) -> i128 {
        if unsigned { self.bits.into() } else { (self.bits as i64).into() }
    }
}

/// What is left of an expression.
struct Cursor<'t> {
    tokens: &'t [Token],
    directive: Span,
}

impl Cursor<'_> {
    fn take(&mut self, punct: Punct) -> bool {
        self.tokens.first().is_some_and(|token| token.is(punct))
            && self.tokens.split_off_first().is_some()
    }

    fn span(&self) -> Span {
        self.tokens.first().map_or(self.directive, |token| token.span)
    }
}

const CONDITIONAL: u8 = 1;

fn precedence(operator: Punct) -> Option<u8> {
    use Punct::*;
    Some(match operator {
        Comma => 0,
        Question => CONDITIONAL,
        PipePipe => 2,
        AmpAmp => 3,
        Pipe => 4,
        Caret => 5,
        Amp => 6,
        EqualEqual | BangEqual => 7,
        Less | Greater | LessEqual | GreaterEqual => 8,
        ShiftLeft | ShiftRight => 9,
        Plus | Minus => 10,
        Star | Slash | Percent => 11,
        _ => return None,
    })
}

/// In these methods an operand is `live` unless `&&`, `||` or `?:` passes over it, and a result of
/// `None` means that an error has been reported.
impl Preprocessor<'_> {
    pub fn evaluate_condition(&mut self, directive: Directive) -> bool {
        let tokens = self.expand_condition(directive.operands);
        let mut cursor = Cursor { tokens: &tokens, directive: directive.span };
        let Some(value) = self.operators(&mut cursor, 0, true) else { return false };
        if !cursor.tokens.is_empty() {
            self.expected("an operator", &cursor);
        }
        value.is_true()
    }

    fn operators(&mut self, cursor: &mut Cursor, weakest: u8, live: bool) -> Option<Value> {
        let mut left = self.nested(cursor.span(), |this| this.operand(cursor, live))??;
        while let Some(&Token { kind: TokenKind::Punct(operator), span, .. }) =
            cursor.tokens.first()
            && let Some(strength) = precedence(operator).filter(|&strength| strength >= weakest)
        {
            cursor.take(operator);
            if operator == Punct::Question {
                left = self.nested(span, |this| this.choice(cursor, left.is_true(), live))??;
                continue;
            }
            let decided = operator == if left.is_true() { Punct::PipePipe } else { Punct::AmpAmp };
            let right = self.operators(cursor, strength + 1, live && !decided)?;
            if live && !right.is_true() && matches!(operator, Punct::Slash | Punct::Percent) {
                self.error(span, "division by zero in `#if`");
                return None;
            }
            left = apply(operator, left, right);
        }
        Some(left)
    }

    /// Reads what follows the `?`.
    fn choice(&mut self, cursor: &mut Cursor, condition: bool, live: bool) -> Option<Value> {
        let then = self.operators(cursor, 0, live && condition)?;
        self.expect(Punct::Colon, cursor)?;
        let otherwise = self.operators(cursor, CONDITIONAL, live && !condition)?;
        let bits = if condition { then.bits } else { otherwise.bits };
        Some(Value { bits, unsigned: then.unsigned || otherwise.unsigned })
    }

    fn operand(&mut self, cursor: &mut Cursor, live: bool) -> Option<Value> {
        if cursor.take(Punct::LeftParen) {
            let value = self.operators(cursor, 0, live)?;
            return self.expect(Punct::RightParen, cursor).map(|()| value);
        }
        let prefixes = [Punct::Plus, Punct::Minus, Punct::Tilde, Punct::Bang];
        let Some(prefix) = prefixes.into_iter().find(|&prefix| cursor.take(prefix)) else {
            return self.constant(cursor);
        };
        let value = self.operators(cursor, u8::MAX, live)?;
        Some(match prefix {
            Punct::Minus => Value { bits: value.bits.wrapping_neg(), ..value },
            Punct::Tilde => Value { bits: !value.bits, ..value },
            Punct::Bang => Value::signed(!value.is_true()),
            _ => value,
        })
    }

    fn constant(&mut self, cursor: &mut Cursor) -> Option<Value> {
        let token = cursor.tokens.first().map(|token| (token.kind, self.spelling(token)));
        let is_called = cursor.tokens.get(1).is_some_and(|next| next.is(Punct::LeftParen));
        let value = match token {
            Some((TokenKind::Identifier, name)) if is_called => {
                Err(format!("`{name}` is not a function-like macro, so `#if` cannot call it"))
            }
            // `true` is a keyword of OpenCL C, and clang gives it its value here too.
            Some((TokenKind::Identifier, name)) => Ok(Value::signed(name == "true")),
            Some((TokenKind::Char, text)) => literal::character(text).map(Value::signed),
            Some((TokenKind::Number, text)) if literal::is_floating(text) => {
                Err("`#if` cannot use a floating constant".to_owned())
            }
            Some((TokenKind::Number, text)) => literal::integer(text).map(|integer| Value {
                bits: integer.value,
                unsigned: integer.unsigned || i64::try_from(integer.value).is_err(),
            }),
            _ => {
                self.expected("a value", cursor);
                return None;
            }
        };
        let span = cursor.tokens.split_off_first()?.span;
        value.map_err(|message| self.error(span, message)).ok()
    }

    fn expect(&mut self, punct: Punct, cursor: &mut Cursor) -> Option<()> {
        let found = cursor.take(punct);
        if !found {
            self.expected(&format!("`{}`", punct.text()), cursor);
        }
        found.then_some(())
    }

    fn expected(&mut self, what: &str, cursor: &Cursor) {
        let found = cursor.tokens.first().map(|token| format!("`{}`", self.spelling(token)));
        let found = found.as_deref().unwrap_or("the end of the line");
        self.error(cursor.span(), format!("expected {what} in this condition, found {found}"));
    }
}

fn apply(operator: Punct, left: Value, right: Value) -> Value {
    let unsigned = left.unsigned || right.unsigned;
    let (a, b) = (left.number(unsigned), right.number(unsigned));
    let number = |value: i128| Value { bits: value as u64, unsigned };
    let shifted = |value: i128| Value { bits: value as u64, ..left };
    match operator {
        Punct::Star => number(a.wrapping_mul(b)),
        Punct::Slash => number(a.checked_div(b).unwrap_or(0)),
        Punct::Percent => number(a.checked_rem(b).unwrap_or(0)),
        Punct::Plus => number(a + b),
        Punct::Minus => number(a - b),
        Punct::Amp => number(a & b),
        Punct::Caret => number(a ^ b),
        Punct::Pipe => number(a | b),
        Punct::ShiftLeft => shifted(a << right.bits.min(64)),
        Punct::ShiftRight => shifted(left.number(left.unsigned) >> right.bits.min(64)),
        Punct::Less => Value::signed(a < b),
        Punct::Greater => Value::signed(a > b),
        Punct::LessEqual => Value::signed(a <= b),
        Punct::GreaterEqual => Value::signed(a >= b),
        Punct::EqualEqual => Value::signed(a == b),
        Punct::BangEqual => Value::signed(a != b),
        Punct::AmpAmp => Value::signed(left.is_true() && right.is_true()),
        Punct::PipePipe => Value::signed(left.is_true() || right.is_true()),
        _ => right,
    }
}
