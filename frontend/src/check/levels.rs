//! The names of warnings, and what options and pragmas make of each.

use oclemu_preprocess::{
    BuildOptions, INCLUDE_WARNING, OPTION_WARNING, REFUSED_BY_DRIVERS, Token, TokenKind,
};
use oclemu_source::{Diagnostic, Interner, Severity, SourceMap, Span};

/// The warnings that clang 15 gives too, each followed by the groups that hold it.
const CLANG: &[&str] = &[
    "#pragma-messages",
    "#warnings cpp",
    "absolute-value",
    "address-of-packed-member",
    "array-bounds",
    "backslash-newline-escape",
    "bitwise-conditional-parentheses parentheses all",
    "bool-conversion conversion",
    "braced-scalar-init",
    "builtin-macro-redefined",
    "c2x-extensions",
    "c99-extensions",
    "comment comments all",
    "compare-distinct-pointer-types",
    "conditional-type-mismatch",
    "constant-conversion conversion",
    "constant-logical-operand",
    "dangling-else parentheses all",
    "deprecated-declarations deprecated",
    "division-by-zero div-by-zero",
    "duplicate-decl-specifier",
    "empty-body",
    "enum-compare",
    "enum-conversion conversion",
    "enum-overflow",
    "excess-initializers",
    "expansion-to-defined",
    "extern-initializer",
    "extra-tokens endif-labels",
    "format all",
    "format-extra-args format all",
    "format-insufficient-args format all",
    "format-invalid-specifier format all",
    "format-security format all",
    "gnu-designator gnu",
    "ignored-attributes attributes",
    "ignored-pragmas pragmas",
    "implicit-const-int-float-conversion implicit-int-float-conversion conversion",
    "implicit-int implicit all",
    "incompatible-pointer-types",
    "incompatible-pointer-types-discards-qualifiers incompatible-pointer-types",
    "initializer-overrides override-init extra",
    "int-to-pointer-cast all",
    "integer-overflow",
    "invalid-noreturn",
    "invalid-pp-token",
    "invalid-source-encoding",
    "literal-conversion conversion",
    "literal-range",
    "logical-not-parentheses parentheses all",
    "macro-redefined",
    "many-braces-around-scalar-init",
    "missing-declarations",
    "missing-semicolon",
    "multichar all",
    "non-literal-null-conversion conversion",
    "null-dereference",
    "opencl-unsupported-rgba",
    "parentheses all",
    "parentheses-equality parentheses all",
    "pointer-bool-conversion bool-conversion conversion address",
    "pointer-compare",
    "pointer-integer-compare",
    "pointer-sign",
    "pointer-to-int-cast",
    "pointer-type-mismatch",
    "pragma-once-outside-header",
    "pragma-pack pragmas",
    "return-stack-address return-local-addr",
    "return-type all",
    "reversed-assignment",
    "shift-op-parentheses parentheses all",
    "sizeof-array-argument all",
    "sizeof-array-decay all",
    "sizeof-array-div",
    "sizeof-pointer-div",
    "string-compare address",
    "string-plus-int all",
    "switch all",
    "switch-bool all",
    "tautological-compare all",
    "tautological-constant-compare tautological-compare all",
    "tautological-constant-out-of-range-compare tautological-constant-compare tautological-compare all",
    "tautological-pointer-compare tautological-compare address all",
    "trigraphs all",
    "typedef-redefinition",
    "unevaluated-expression unused-value unused all",
    "unknown-attributes attributes",
    "unknown-directives",
    "unknown-escape-sequence",
    "unknown-pragmas pragmas all",
    "unsequenced sequence-point",
    "unused-comparison unused-value unused all",
    "unused-result unused-value unused all",
    "unused-value unused all",
    "visibility",
    "xor-used-as-pow",
];

/// Our own warnings. A driver may not give them, so only `-Werror=NAME` makes one an error.
const OWN: &[&str] = &[
    OPTION_WARNING,
    INCLUDE_WARNING,
    REFUSED_BY_DRIVERS,
    "assumed-sub-group-size",
    "evaluation-order",
    "inline-without-definition",
    "library-macro-redefined macro-redefined",
    "long-long-width",
    "memory-order",
    "nan-infinity-disabled",
    "spir-compat",
    "strict-aliasing",
    "unknown-warning-option",
    "weak-alignment",
];

/// Warnings of clang that we never give, by how their names start. Naming one is no mistake.
const NEVER_GIVEN: &str = "assign- bad-function- bitwise- bool- c++ c11- cast- char- comma \
    conditional- covered- declaration- deprecated- disabled- documentation double- empty- error- \
    everything extra- fatal- float- format gnu- header- ignored- implicit- infinite- int- invalid- \
    logical- long-long loop- main misleading- missing- most newline- nonnull null- old-style- \
    over packed padded pass-failed pedantic pointer- psabi redundant- reserved- self- shadow shift- \
    shorten- sign- sometimes- static- strict- switch- tautological- type-limits undef \
    uninitialized unneeded- unreachable- unused- variadic- vec vla write- zero-";

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Ignored,
    /// As `-Werror` says.
    Default,
    Warning,
    Error,
}

/// One option or pragma, and the index of the one that was last in force before it.
struct Rule {
    name: String,
    level: Level,
    previous: Option<usize>,
}

/// What one unit asks of warnings.
#[derive(Default)]
pub(crate) struct Levels {
    rules: Vec<Rule>,
    /// From each place on, the last rule in force. Those of the options have no place.
    changes: Vec<(Span, Option<usize>)>,
    is_silent: bool,
    are_errors: bool,
}

fn groups_of(table: &[&'static str], code: &str) -> Option<std::str::Split<'static, char>> {
    table.iter().map(|row| row.split(' ')).find(|row| row.clone().next() == Some(code))
}

/// Whether `-WNAME` means something.
pub(crate) fn is_warning_name(name: &str) -> bool {
    CLANG.iter().chain(OWN).flat_map(|row| row.split(' ')).any(|known| known == name)
        || NEVER_GIVEN.split(' ').any(|start| name.starts_with(start))
}

impl Levels {
    /// Adds to `warnings` what is wrong with the options and pragmas themselves.
    pub fn new(
        options: &BuildOptions,
        tokens: &[Token],
        names: &Interner,
        warnings: &mut Vec<Diagnostic>,
    ) -> Self {
        let (is_silent, are_errors) = (options.no_warnings, options.warnings_are_errors);
        let mut levels = Self { is_silent, are_errors, ..Self::default() };
        let prefixes = [
            ("-Wno-error=", Level::Warning),
            ("-Werror=", Level::Error),
            ("-Wno-", Level::Ignored),
            ("-W", Level::Default),
        ];
        for option in &options.ignored {
            let rule = prefixes
                .iter()
                .find_map(|&(prefix, level)| Some((option.strip_prefix(prefix)?, level)));
            warnings.extend(rule.and_then(|(name, level)| levels.add(name, level, Span::NONE)));
        }
        let mut pushed = Vec::new();
        for pragma in tokens.iter().filter(|token| token.kind == TokenKind::Pragma) {
            let words: Vec<_> =
                names[pragma.symbol].split([' ', '"']).filter(|it| !it.is_empty()).collect();
            if let ["clang" | "GCC", "diagnostic", ref words @ ..] = words[..] {
                warnings.extend(levels.read_pragma(words, pragma.span, &mut pushed));
            }
        }
        levels
    }

    fn read_pragma(
        &mut self,
        words: &[&str],
        span: Span,
        pushed: &mut Vec<Option<usize>>,
    ) -> Option<Diagnostic> {
        let malformed =
            |message| Some(Diagnostic::warning(span, message).with_code("unknown-pragmas"));
        let (level, option) = match *words {
            ["push", ..] => {
                pushed.push(self.latest());
                return None;
            }
            ["pop", ..] => {
                let Some(rule) = pushed.pop() else { return malformed("this `pop` has no `push`") };
                self.changes.push((span, rule));
                return None;
            }
            ["ignored", option] => (Level::Ignored, option),
            ["warning", option] => (Level::Warning, option),
            ["error" | "fatal", option] => (Level::Error, option),
            _ => {
                return malformed(
                    "expected `push`, `pop`, or `ignored`, `warning` or `error` and \"-WNAME\"",
                );
            }
        };
        self.add(option.trim_start_matches("-W"), level, span)
    }

    fn latest(&self) -> Option<usize> {
        self.changes.last().and_then(|&(_, rule)| rule)
    }

    fn add(&mut self, name: &str, level: Level, span: Span) -> Option<Diagnostic> {
        self.rules.push(Rule { name: name.into(), level, previous: self.latest() });
        self.changes.push((span, Some(self.rules.len() - 1)));
        (!name.is_empty() && !is_warning_name(name)).then(|| {
            Diagnostic::warning(span, format!("there is no warning named `{name}`"))
                .with_code("unknown-warning-option")
        })
    }

    /// The diagnostic as it is to be reported, if at all.
    pub fn apply(&self, diagnostic: Diagnostic, sources: &SourceMap) -> Option<Diagnostic> {
        let (Severity::Warning, Some(code)) = (diagnostic.severity, diagnostic.code) else {
            return Some(diagnostic);
        };
        let note = match self.level(code, diagnostic.span, sources) {
            _ if self.is_silent => return None,
            Level::Ignored => return None,
            Level::Error => "an option or a pragma makes this warning an error",
            Level::Default if self.are_errors && groups_of(OWN, code).is_none() => {
                "-Werror makes this warning an error"
            }
            Level::Default | Level::Warning => return Some(diagnostic),
        };
        Some(Diagnostic { severity: Severity::Error, ..diagnostic }.with_note(note))
    }

    fn level(&self, code: &str, at: Span, sources: &SourceMap) -> Level {
        let own = groups_of(OWN, code);
        let is_own = own.is_some();
        let groups: Vec<_> = own.or_else(|| groups_of(CLANG, code)).into_iter().flatten().collect();
        debug_assert!(!groups.is_empty(), "the warning `{code}` is in no table");
        // Within one use of a macro, the positions of tokens follow their order.
        let is_passed = |&(change, _): &(Span, _)| {
            change == Span::NONE
                || sources.precedes(change, at)
                || (!sources.precedes(at, change) && change <= at)
        };
        let last = self.changes[..self.changes.partition_point(is_passed)]
            .last()
            .and_then(|&(_, rule)| rule);
        let rules = std::iter::successors(last, |&index| self.rules[index].previous);
        let mut rules = rules.map(|index| &self.rules[index]).filter(|rule| {
            let is_in_group = rule.name == "everything" || groups.contains(&rule.name.as_str());
            rule.name == code || (is_in_group && !(is_own && rule.level == Level::Error))
        });
        // `-Wall` does not undo an earlier `-Wno-error=NAME`.
        match rules.next().map_or(Level::Default, |rule| rule.level) {
            Level::Default => rules
                .map(|rule| rule.level)
                .find(|&it| matches!(it, Level::Warning | Level::Error))
                .unwrap_or(Level::Default),
            level => level,
        }
    }
}
