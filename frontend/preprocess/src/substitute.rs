//! Builds a macro's replacement from its body and arguments, with `#` and `##` (C99 6.10.3.1 to 3).

use std::num::NonZeroU32;

use oclemu_source::{ExpansionId, Span};

use crate::definition::{Macro, Piece, PieceKind};
use crate::lexer::single_token;
use crate::preprocessor::Preprocessor;
use crate::token::quoted;
use crate::{Punct, Token, TokenKind};

#[derive(Default)]
pub(crate) struct Arguments {
    written: Vec<Vec<Token>>,
    /// Each is expanded when it is first needed, and only once.
    expanded: Vec<Option<Vec<Token>>>,
    /// There is not even an empty argument for the `...`.
    variadic_omitted: bool,
}

impl Arguments {
    pub fn new(written: Vec<Vec<Token>>, variadic_omitted: bool) -> Self {
        Self { expanded: vec![None; written.len()], written, variadic_omitted }
    }
}

/// One use of a macro, while its replacement is built.
struct Replacement {
    arguments: Arguments,
    variadic: Option<usize>,
    expansion: ExpansionId,
    site: Span,
    substitutions: u32,
    tokens: Vec<Token>,
}

impl Preprocessor<'_> {
    pub fn substitute(
        &mut self,
        definition: &Macro,
        arguments: Arguments,
        site: Span,
    ) -> Vec<Token> {
        if !self.spend(definition.body.len(), site) {
            return Vec::new();
        }
        let mut replacement = Replacement {
            variadic: arguments.written.len().checked_sub(1).filter(|_| definition.variadic),
            arguments,
            expansion: self.sources.begin_expansion(self.names.shared(definition.name), site),
            site,
            substitutions: 0,
            tokens: Vec::with_capacity(definition.body.len()),
        };
        self.add_pieces(&definition.body, &mut replacement);
        replacement.tokens
    }

    fn add_pieces(&mut self, pieces: &[Piece], to: &mut Replacement) {
        // Whether the operand to the left of a `##` has any tokens.
        let mut left_present = false;
        let mut space_owed = false;
        for (index, piece) in pieces.iter().enumerate() {
            let mut pasted = piece.pasted;
            // GNU C: `, ## __VA_ARGS__` pastes nothing, and drops the comma if there are no arguments.
            if pasted.is_some()
                && pieces[index - 1].token.is(Punct::Comma)
                && matches!(piece.kind, PieceKind::Parameter(p) if Some(p) == to.variadic)
            {
                to.tokens.pop_if(|_| to.arguments.variadic_omitted);
                pasted = None;
            }
            let start = to.tokens.len();
            let pasted_to_next = pieces.get(index + 1).is_some_and(|next| next.pasted.is_some());
            self.add_piece(piece, piece.pasted.is_some() || pasted_to_next, to);
            let present = to.tokens.len() > start;
            space_owed |= piece.token.space_before && piece.pasted.is_none();
            if let Some(first) = to.tokens.get_mut(start) {
                first.space_before = std::mem::take(&mut space_owed);
            }
            if let Some(operator) = pasted.filter(|_| left_present && present) {
                self.paste(start, operator, to);
            }
            left_present = present || (pasted.is_some() && left_present);
        }
    }

    fn add_piece(&mut self, piece: &Piece, beside_paste: bool, to: &mut Replacement) {
        match &piece.kind {
            PieceKind::Token => {
                let span = self.sources.expanded(to.expansion, piece.token.span, None);
                to.tokens.push(Token { span, ..piece.token });
            }
            &PieceKind::Quoted(parameter) => {
                let text = quoted(&to.arguments.written[parameter], self.names);
                if self.spend(text.len(), to.site) {
                    let span = self.sources.expanded(to.expansion, piece.token.span, None);
                    to.tokens.push(Token::new(TokenKind::String, self.names.intern(&text), span));
                }
            }
            &PieceKind::Parameter(parameter) => {
                let argument = match beside_paste {
                    true => &to.arguments.written[parameter],
                    false => self.expanded_argument(&mut to.arguments, parameter),
                };
                if self.spend(argument.len(), to.site) {
                    to.substitutions += 1;
                    let substitution = NonZeroU32::new(to.substitutions);
                    to.tokens.extend(argument.iter().map(|token| {
                        let span = self.sources.expanded(to.expansion, token.span, substitution);
                        Token { span, ..*token }
                    }));
                }
            }
            PieceKind::IfVariadic(pieces) => {
                let given = |last| !self.expanded_argument(&mut to.arguments, last).is_empty();
                if to.variadic.is_some_and(given) {
                    self.add_pieces(pieces, to);
                }
            }
        }
    }

    fn expanded_argument<'t>(&mut self, arguments: &'t mut Arguments, index: usize) -> &'t [Token] {
        arguments.expanded[index].get_or_insert_with(|| self.expand_all(&arguments.written[index]))
    }

    /// Joins the token at `index` to the one before it.
    fn paste(&mut self, index: usize, operator: Span, to: &mut Replacement) {
        let (left, right) = (to.tokens[index - 1], to.tokens[index]);
        let text = [self.spelling(&left), self.spelling(&right)].concat();
        if !self.spend(1 + text.len() / 8, to.site) {
            return;
        }
        let span = self.sources.expanded(to.expansion, operator, None);
        match single_token(&text, self.names) {
            Some(joined) => {
                to.tokens[index - 1] = Token { span, space_before: left.space_before, ..joined };
                to.tokens.remove(index);
            }
            None => self.error(span, format!("`##` makes `{text}`, which is not one token")),
        }
    }
}
