//! What names mean, and what a misspelt one may have meant.

use oclemu_builtins::Builtin;
use oclemu_ir::{Scope, ScopeId};
use oclemu_source::{Diagnostic, Span, Symbol};
use oclemu_syntax::UNSUPPORTED;
use oclemu_syntax::ast::Name;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Checked, Checker, Reported};
use crate::typed::{Declared, Entity};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Namespace {
    Ordinary,
    Tags,
}

type Key = (Symbol, Namespace);

#[derive(Clone, Copy)]
struct Binding {
    declared: Declared,
    depth: usize,
}

#[derive(Default)]
pub(super) struct Scopes {
    bindings: FxHashMap<Key, Binding>,
    /// What each inner declaration hid, and how long that list was when each scope opened.
    hidden: Vec<(Key, Option<Binding>)>,
    opened: Vec<usize>,
    /// Each undeclared name is reported once.
    missing: FxHashSet<Symbol>,
}

impl Scopes {
    /// Zero outside functions.
    pub fn depth(&self) -> usize {
        self.opened.len()
    }

    pub fn open(&mut self) {
        self.opened.push(self.hidden.len());
    }

    pub fn close(&mut self) {
        let start = self.opened.pop().unwrap_or(0);
        for (key, binding) in self.hidden.drain(start..).rev() {
            match binding {
                Some(binding) => self.bindings.insert(key, binding),
                None => self.bindings.remove(&key),
            };
        }
    }

    pub fn bind(&mut self, declared: Declared) {
        let is_tag = matches!(declared.entity, Entity::Tag(_));
        let key = (declared.name, if is_tag { Namespace::Tags } else { Namespace::Ordinary });
        let depth = self.depth();
        let previous = self.bindings.insert(key, Binding { declared, depth });
        if depth > 0 {
            self.hidden.push((key, previous));
        }
    }

    /// Lets a declaration in this scope hide a name that has just been bound in it.
    fn demote(&mut self, name: Symbol) {
        self.bindings.entry((name, Namespace::Ordinary)).and_modify(|binding| binding.depth -= 1);
    }

    pub fn find(&self, name: Symbol, namespace: Namespace) -> Option<Declared> {
        self.bindings.get(&(name, namespace)).map(|binding| binding.declared)
    }

    /// Looks in the innermost scope alone.
    pub fn find_here(&self, name: Symbol, namespace: Namespace) -> Option<Declared> {
        let binding = self.bindings.get(&(name, namespace))?;
        (binding.depth == self.depth()).then_some(binding.declared)
    }

    pub fn visible(&self) -> impl Iterator<Item = Declared> {
        self.bindings.values().map(|binding| binding.declared)
    }
}

impl Checker<'_> {
    pub(super) fn bind(&mut self, name: Name, entity: Entity) {
        let declared = Declared { name: name.symbol, span: name.span, entity };
        self.scopes.bind(declared);
        if self.flow.function.is_some() {
            self.body.declared.push((self.flow.scope, declared));
        }
    }

    /// Binds a name in a function, as if in a scope around the innermost one.
    pub(super) fn bind_weakly(&mut self, name: Name, entity: Entity) {
        self.bind(name, entity);
        self.scopes.demote(name.symbol);
    }

    /// Fails if the innermost scope has the name already.
    pub(super) fn require_new(&mut self, name: Name) -> Checked<()> {
        match self.scopes.find_here(name.symbol, Namespace::Ordinary) {
            None | Some(Declared { entity: Entity::Invalid, .. }) => Ok(()),
            Some(previous) => self.redefinition(name, previous.span),
        }
    }

    pub(super) fn redefinition<T>(&mut self, name: Name, previous: Span) -> Checked<T> {
        self.clash(name.span, format!("redefinition of `{}`", &self.names[name.symbol]), previous)
    }

    /// Opens a scope that the debugger sees.
    pub(super) fn add_scope(&mut self, span: Span) {
        let parent = (!self.body.scopes.is_empty()).then_some(self.flow.scope);
        self.flow.scope = ScopeId::new(self.body.scopes.len());
        self.body.scopes.push(Scope { parent, span });
    }

    pub(super) fn in_scope<T>(&mut self, span: Span, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.flow.scope;
        self.scopes.open();
        self.add_scope(span);
        let result = check(self);
        self.scopes.close();
        self.flow.scope = outer;
        result
    }

    pub(super) fn undeclared(&mut self, name: Name, is_called: bool) -> Reported {
        let text = &self.names[name.symbol];
        if !self.scopes.missing.insert(name.symbol) {
            return Reported;
        }
        if let Some(feature) = oclemu_builtins::missing_feature(text) {
            let message = format!("`{text}` is not supported: it needs {feature}");
            return self.report(Diagnostic::error(name.span, message).with_code(UNSUPPORTED));
        }
        let is_newer = |builtin: Builtin| builtin.since() > self.dialect.version;
        let builtin = Builtin::find(text);
        if builtin.is_some_and(|builtin| !is_newer(builtin)) {
            return self.error(name.span, format!("the built-in function `{text}` must be called"));
        }
        let what = if is_called { "function" } else { "identifier" };
        let error = Diagnostic::error(name.span, format!("use of undeclared {what} `{text}`"));
        if builtin.is_some() || oclemu_builtins::constant(text, 300).is_some() {
            let help = "it belongs to a later version of OpenCL C; build with -cl-std=CL3.0";
            return self.report(error.with_help(help));
        }
        let library = is_called.then(|| oclemu_builtins::names(self.dialect.version));
        let declared = self.scopes.visible().filter(|it| match it.entity {
            Entity::Function(_) => is_called,
            Entity::Object { .. } | Entity::Constant(..) => !is_called,
            Entity::Typedef(_) | Entity::Tag(_) | Entity::Invalid => false,
        });
        let known = declared.map(|it| &self.names[it.name]);
        let error = suggest(error, text, known.chain(library.iter().flatten().map(String::as_str)));
        if error.help.is_empty() && !is_called && !text.contains(char::is_lowercase) {
            let help =
                format!("if the host program defines it, pass the same option: -D {text}=VALUE");
            return self.report(error.with_help(help));
        }
        self.report(error)
    }
}

/// Adds "did you mean" if one of the known names is close to the one written.
pub(super) fn suggest<'a>(
    error: Diagnostic,
    written: &str,
    known: impl Iterator<Item = &'a str>,
) -> Diagnostic {
    let allowed = (written.len() / 3).min(4);
    let distance = |name: &str| {
        if name.eq_ignore_ascii_case(written) { 0 } else { strsim::osa_distance(name, written) }
    };
    let near =
        known.filter(|name| name.len() <= 100 && name.len().abs_diff(written.len()) <= allowed);
    match near.map(|name| (distance(name), name)).min() {
        Some((distance, name)) if distance <= allowed => {
            error.with_help(format!("did you mean `{name}`?"))
        }
        _ => error,
    }
}
