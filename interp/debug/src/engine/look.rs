//! Requests that look at a stopped launch.

use super::Engine;
use crate::link::Question;
use crate::protocol::*;

/// Serves each request with an expression over the launch, the client and the request's fields.
macro_rules! serve {
    (|$run:ident, $client:ident| $($name:ident { $($field:ident),* } => $body:expr;)*) => {$(
        impl Serve<$name> for Engine {
            #[allow(unused_variables, reason = "few requests need the client")]
            fn serve(&mut self, $name { $($field),* }: $name) -> Result<<$name as Call>::Answer> {
                let ($run, $client) = self.stopped()?;
                $body
            }
        }
    )*};
}

serve! { |run, client|
    Items {} => Ok(run.items_by_line());
    Buffers {} => run.buffers();
    TypeOf { context, text, expand } => run.type_of(context, &text, expand);
    ReadMemory { context, address, size } => run.read(context, address, size);
    Across { frame, expression, extent } => run.across(client, frame, &expression, extent);
    Elements { context, expression } => run.elements(context, &expression);
}

/// What a script's frame does not know may still be an argument of the kernel that it launches.
fn either<T>(of_script: Option<Result<T>>, of_kernel: impl FnOnce() -> Result<T>) -> Result<T> {
    match of_script {
        Some(answer) => answer.or_else(|error| of_kernel().map_err(|_| error)),
        None => of_kernel(),
    }
}

impl Serve<Variables> for Engine {
    fn serve(&mut self, Variables { context, scope, format }: Variables) -> Result<Vec<Variable>> {
        let of_script = match scope {
            Scope::Locals => self.ask_script(context, Question::Locals),
            Scope::Arguments => self.ask_script(context, Question::Arguments),
            _ => None,
        };
        of_script.unwrap_or_else(|| self.stopped()?.0.variables(context, scope, format))
    }
}

impl Serve<Evaluate> for Engine {
    fn serve(&mut self, call: Evaluate) -> Result<Value> {
        let Evaluate { context, expression, format, effects } = call;
        let question = Question::Evaluate { expression: expression.clone(), effects };
        let only = |mut all: Vec<Variable>| all.pop().map(|it| it.value).unwrap_or_default();
        let of_script = self.ask_script(context, question).map(|answer| answer.map(only));
        let evaluate =
            |engine: &mut Self| engine.stopped()?.0.evaluate(context, &expression, format, effects);
        either(of_script, || self.even_without_launch(evaluate))
    }
}

impl Serve<Children> for Engine {
    fn serve(&mut self, call: Children) -> Result<Vec<Variable>> {
        let Children { context, expression, start, count, format } = call;
        let question = Question::Children { expression: expression.clone(), start, count };
        either(self.ask_script(context, question), || {
            self.stopped()?.0.children(context, &expression, start, count, format)
        })
    }
}

impl Serve<Printf> for Engine {
    fn serve(&mut self, Printf { context, arguments }: Printf) -> Result<String> {
        let print = |engine: &mut Self| engine.stopped()?.0.printf(context, arguments.clone());
        self.even_without_launch(print)
    }
}

impl Engine {
    /// A script of the user's may count, compare and print while no kernel runs.
    fn even_without_launch<T>(&mut self, work: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        match work(self) {
            Err(error) if self.run.is_none() => {
                self.blank().and_then(|blank| self.within(blank, work)).map_err(|_| error)
            }
            answer => answer,
        }
    }
}

impl Serve<GdbCommand> for Engine {
    fn serve(&mut self, _: GdbCommand) -> Result<String> {
        Err(NO_GDB.into())
    }
}

impl Serve<SelectThread> for Engine {
    fn serve(&mut self, _: SelectThread) -> Result<()> {
        Err(NO_GDB.into())
    }
}

const NO_GDB: &str = "That needs gdb, which `oclemu debug --host -- PROGRAM` starts.";

impl Serve<CurrentLaunch> for Engine {
    fn serve(&mut self, _: CurrentLaunch) -> Result<Option<LaunchInfo>> {
        let chosen = self.client.settings.chosen;
        let describe = |run: &crate::run::Run| LaunchInfo {
            kernel: run.name().into(),
            number: run.number,
            range: run.space().0,
            chosen,
        };
        Ok(self.run.as_ref().map(describe))
    }
}

impl Serve<Threads> for Engine {
    fn serve(&mut self, _: Threads) -> Result<Vec<Id>> {
        Ok(self
            .run
            .as_ref()
            .filter(|_| self.movement.is_none())
            .map_or(Vec::new(), |run| run.threads(&self.visited)))
    }
}

impl Serve<Frames> for Engine {
    fn serve(&mut self, Frames { item }: Frames) -> Result<Vec<Frame>> {
        let mut frames =
            if self.run.is_some() { self.stopped()?.0.frames(item)? } else { Vec::new() };
        frames.extend_from_slice(self.host.frames());
        Ok(frames)
    }
}
