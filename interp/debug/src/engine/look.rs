//! Requests that look at a stopped launch.

use super::Engine;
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
    Items {} => Ok(run.crowds());
    Buffers {} => run.buffers();
    Variables { context, scope, format } => run.variables(context, scope, format);
    Evaluate { context, expression, format, effects } =>
        run.evaluate(context, &expression, format, effects);
    Children { context, expression, start, count, format } =>
        run.children(context, &expression, start, count, format);
    TypeOf { context, text, expand } => run.type_of(context, &text, expand);
    Printf { context, arguments } => run.printf(context, arguments);
    ReadMemory { context, address, size } => run.read(context, address, size);
    Across { frame, expression, extent } => run.across(client, frame, &expression, extent);
    Elements { context, expression } => run.elements(context, &expression);
}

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
            .filter(|_| self.travel.is_none())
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
