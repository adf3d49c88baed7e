//! The engine's part in debugging the host's own code, which gdb or a script's debugger steps.

use super::Engine;
use crate::link::Question;
use crate::protocol::{
    Binding, Breakpoint, Context, CountHit, EnterNextKernel, Event, HostCode, HostThread, Motion,
    PlaceInHost, Result, Resume, Serve, Variable, WaitingThread,
};
use crate::run::Phase;

impl Engine {
    fn kernel_depth(&self, item: Option<crate::protocol::Id>) -> usize {
        self.run.as_ref().and_then(|run| run.frames(item).ok()).map_or(0, |frames| frames.len())
    }

    /// Notes in which of its frames the host is to stop, should this move leave the launch. If it
    /// is sure to, the launch just continues.
    pub(super) fn plan_return(&mut self, resume: &mut Resume) {
        if self.client.settings.host_code == HostCode::Opaque
            || self.host.waiting.is_none()
            || resume.backwards
            || resume.motion == Motion::Continue
        {
            return;
        }
        let depth = self.kernel_depth(None);
        let is_before = self.run.as_ref().is_some_and(|run| run.phase == Phase::Before);
        let enters = resume.motion == Motion::Step && self.host.is_launching() && is_before;
        let finished = (resume.motion == Motion::Finish).then_some(resume.frame + 1);
        let host_frame = finished.and_then(|caller| caller.checked_sub(depth));
        self.host.return_to = Some(host_frame.unwrap_or(0));
        if host_frame.is_some() || depth == 0 && !enters {
            resume.motion = Motion::Continue;
        }
    }

    /// The launch is over, and the host's thread has not gone on yet.
    pub(super) fn hand_over_to_host(&mut self) {
        let Some(frame) = self.host.return_to.take() else { return };
        if self.client.settings.host_code == HostCode::Gdb {
            self.client.event(Event::LeftKernel(frame));
        } else if let Some(Err(error)) = self.host.ask(frame, Question::Pause) {
            self.client.notice(error);
        }
    }

    /// Nothing unless the context is a frame of a script whose variables are wanted.
    pub(super) fn ask_script(
        &self,
        context: Context,
        question: Question,
    ) -> Option<Result<Vec<Variable>>> {
        if self.client.settings.host_code == HostCode::Opaque || self.movement.is_some() {
            return None;
        }
        self.host.ask(context.frame.checked_sub(self.kernel_depth(context.item))?, question)
    }
}

impl Serve<EnterNextKernel> for Engine {
    fn serve(&mut self, EnterNextKernel { enabled }: EnterNextKernel) -> Result<()> {
        self.client.settings.stop_at_entry = enabled;
        Ok(())
    }
}

impl Serve<WaitingThread> for Engine {
    fn serve(&mut self, _: WaitingThread) -> Result<Option<HostThread>> {
        let thread = |id| HostThread { process: std::process::id(), id };
        Ok(self.host.waiting.as_ref().map(|waiting| thread(waiting.thread)))
    }
}

impl Serve<PlaceInHost> for Engine {
    fn serve(&mut self, PlaceInHost { id, spec, frame }: PlaceInHost) -> Result<Breakpoint> {
        let binding = Binding::InHost(frame);
        let Some(id) = id else { return Ok(self.add_breakpoint(spec, binding)) };
        let breakpoint = self.client.breakpoints.get_mut(id)?;
        (breakpoint.spec, breakpoint.binding) = (spec, binding);
        Ok(breakpoint.clone())
    }
}

impl Serve<CountHit> for Engine {
    fn serve(&mut self, CountHit { id }: CountHit) -> Result<Option<Breakpoint>> {
        Ok(self.client.hit(id))
    }
}
