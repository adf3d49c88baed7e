//! The statements between barriers, where work-items may diverge.

use super::Generator;
use super::types::Type;

/// There is a counter for each loop that may be open.
const DEEPEST_LOOP: usize = 3;

impl Generator {
    /// Statements whose `goto`s may go anywhere among them, even into loops.
    pub(super) fn region(&mut self, depth: u32) {
        self.function.labels =
            (0..self.pick(&[0, 0, 1, 2])).map(|_| self.new_name("label")).collect();
        self.function.unplaced = self.function.labels.clone();
        for _ in 0..self.random.usize(2..5) {
            self.statement(depth);
        }
        while let Some(label) = self.function.unplaced.pop() {
            self.line(label + ": ;");
        }
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.random.usize(1..4) {
            self.statement(depth);
        }
    }

    fn statement(&mut self, depth: u32) {
        if self.one_in(5)
            && let Some(label) = self.function.unplaced.pop()
        {
            self.line(label + ": ;");
        }
        match (self.random.u32(..23), depth.checked_sub(1)) {
            (0..=2, Some(depth)) => self.if_statement(depth),
            (3..=5, Some(depth)) if self.function.loops < DEEPEST_LOOP => {
                self.loop_statement(depth)
            }
            (6, Some(depth)) => self.switch_statement(depth),
            (7, Some(depth)) => self.block(depth),
            (8..=10, _) => self.jump(),
            (11 | 14 | 15, _) => self.call(false),
            (16, _) => {
                let atomic = self.atomic();
                self.line(atomic);
            }
            (17, _) if self.one_in(2) && std::mem::take(&mut self.owes_fault) => {
                let fault = self.fault();
                self.line(fault);
            }
            (12 | 13, _) => self.memory_statement(),
            _ => {
                let assignment = self.assignment();
                self.line(assignment + ";");
            }
        }
    }

    fn assignment(&mut self) -> String {
        let (place, ty) = self.place();
        let wraps = !ty.is_signed || ty.bits < 32;
        match self.random.u32(..8) {
            0 if wraps => format!("{place}{}", self.pick(&["++", "--"])),
            1 | 2 if wraps => {
                format!("{place} {}= {}", self.pick(&["+", "-"]), self.expression(ty, 2))
            }
            3 => {
                format!("{place} {}= {}", self.pick(&["^", "^", "|", ">>"]), self.expression(ty, 2))
            }
            4 => format!(
                "{} {} ({place} = {}, 1)",
                self.condition(1),
                self.pick(&["&&", "||"]),
                self.expression(ty, 1)
            ),
            5 => self.real_assignment(),
            _ if ty.lanes == 1 => format!("{place} = {}", self.scalar(3)),
            _ => format!("{place} = {}", self.expression(ty, 2)),
        }
    }

    fn memory_statement(&mut self) {
        let line = match self.random.u32(..7) {
            0 => format!("p = {} ? &b : a + {};", self.condition(0), self.index(5)),
            1 => format!("r = {} ? &s : r;", self.condition(0)),
            2 => format!(
                "{} = {} ? {} : {};",
                self.inner(),
                self.condition(0),
                self.inner(),
                self.inner()
            ),
            3 => format!("{} = (Inner){{ .s[1] = {} }};", self.inner(), self.scalar(1)),
            4 => format!("{} = turned({}, {});", self.inner(), self.inner(), self.scalar(1)),
            5 => format!(
                "vstore2({}, {}, own);",
                self.expression(Type::ULONG.with_lanes(2), 1),
                self.index(8)
            ),
            _ => self.pick(&["t = s;", "s = *r;", "*r = t;"]).into(),
        };
        self.line(line);
    }

    pub(super) fn call(&mut self, has_barriers: bool) {
        let helpers: Vec<_> =
            self.helpers.iter().filter(|it| it.has_barriers == has_barriers).collect();
        let Some(helper) = self.random.choice(helpers).cloned() else {
            return self.memory_statement();
        };
        let (argument, inner) = (self.expression(helper.takes, 1), self.inner());
        let lane = if helper.returns.lanes == 1 { "" } else { ".y" };
        let outer = self.pick(&["&s", "r"]);
        let context = "in, own, shared, n, picture, tile, bins";
        self.line(format!("b = {}({context}, {argument}, {inner}, {outer}){lane};", helper.name));
    }

    fn jump(&mut self) {
        let condition = self.condition(1);
        let label = self.random.choice(&self.function.labels).cloned();
        let line = match (self.random.u32(..4), label, self.function.returns) {
            (0, _, _) if self.function.breakable > 0 => format!("if {condition} break;"),
            (1, _, _) if self.function.loops > 0 => format!("if {condition} continue;"),
            (2, _, Some(ty)) => format!("if {condition} return {};", self.expression(ty, 1)),
            (_, Some(label), _) => format!("if ({condition} && fuel++ < 4) goto {label};"),
            _ => format!("if {condition} {};", self.assignment()),
        };
        self.line(line);
    }

    fn if_statement(&mut self, depth: u32) {
        let condition = self.condition(2);
        self.line(format!("if {condition} {{"));
        self.statements(depth);
        if self.random.bool() {
            self.line("} else {");
            self.statements(depth);
        }
        self.line("}");
    }

    /// The counter only rises, so the loop ends wherever it is entered.
    fn loop_statement(&mut self, depth: u32) {
        let counter = format!("i{}", self.function.loops);
        let bound = if self.one_in(3) {
            self.pick(&["2", "n"]).into()
        } else {
            format!("({} & 3)", self.scalar(1))
        };
        let (head, tail) = self.pick(&[
            (format!("for ({counter} = 0; {counter} < {bound}; {counter}++) {{"), "}".to_owned()),
            (format!("{counter} = 0; while ({counter}++ < {bound}) {{"), "}".to_owned()),
            (format!("{counter} = 0; do {{"), format!("}} while (++{counter} < {bound});")),
        ]);
        self.line(head);
        self.function.loops += 1;
        self.breakable(|this| this.statements(depth));
        self.function.loops -= 1;
        self.line(tail);
    }

    fn switch_statement(&mut self, depth: u32) {
        let value = self.scalar(1);
        self.line(format!("switch ((char){value} % 5) {{"));
        let mut labels =
            ["case 0", "case 1", "case 2", "case -1", "case 3 ... 4", "case -3", "default"];
        self.random.shuffle(&mut labels);
        for label in &labels[..self.random.usize(1..6)] {
            self.line(format!("{label}: ;"));
            self.breakable(|this| this.statement(depth));
            if !self.one_in(3) {
                self.line("break;");
            }
        }
        self.line("}");
    }

    fn breakable(&mut self, body: impl FnOnce(&mut Self)) {
        self.function.breakable += 1;
        body(self);
        self.function.breakable -= 1;
    }

    /// A block with a variable of its own, so no label may be inside.
    fn block(&mut self, depth: u32) {
        let (name, ty) = (self.new_name("w"), self.any_type());
        let value = self.expression(ty, 2);
        self.line(format!("{{ {ty} {name} = {value};"));
        let unplaced = std::mem::take(&mut self.function.unplaced);
        self.function.variables.push((name, ty));
        self.statements(depth);
        self.function.variables.pop();
        self.function.unplaced = unplaced;
        self.line("}");
    }
}
