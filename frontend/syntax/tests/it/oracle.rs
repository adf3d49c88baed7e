//! Random plain C has the same shape here as in lang-c, an independent parser.

use lang_c::ast::*;
use lang_c::span::Span;
use lang_c::visit::{self, Visit};

const BINARY: [(&str, BinaryOperator, &str); 18] = [
    ("*", BinaryOperator::Multiply, "Mul"),
    ("/", BinaryOperator::Divide, "Div"),
    ("%", BinaryOperator::Modulo, "Rem"),
    ("+", BinaryOperator::Plus, "Add"),
    ("-", BinaryOperator::Minus, "Sub"),
    ("<<", BinaryOperator::ShiftLeft, "Shl"),
    (">>", BinaryOperator::ShiftRight, "Shr"),
    ("<", BinaryOperator::Less, "Lt"),
    (">", BinaryOperator::Greater, "Gt"),
    ("<=", BinaryOperator::LessOrEqual, "Le"),
    (">=", BinaryOperator::GreaterOrEqual, "Ge"),
    ("==", BinaryOperator::Equals, "Eq"),
    ("!=", BinaryOperator::NotEquals, "Ne"),
    ("&", BinaryOperator::BitwiseAnd, "BitAnd"),
    ("^", BinaryOperator::BitwiseXor, "BitXor"),
    ("|", BinaryOperator::BitwiseOr, "BitOr"),
    ("&&", BinaryOperator::LogicalAnd, "And"),
    ("||", BinaryOperator::LogicalOr, "Or"),
];

fn expression(random: &mut fastrand::Rng, depth: u32) -> String {
    if depth == 0 {
        return random.char('a'..='e').to_string();
    }
    let [a, b, c] = [(); 3].map(|()| {
        let depth = random.u32(0..depth);
        expression(random, depth)
    });
    match random.u32(0..12) {
        0 => format!("{} {a}", ["-", "!", "~", "*", "&"][random.usize(0..5)]),
        1 => format!("{a} ? {b} : {c}"),
        2 => format!("(T) {a}"),
        3 => format!("{a}[{b}].m++"),
        4 => format!("g({a}, {b})"),
        5 => format!("(a = b += {a})"),
        _ => format!("{a} {} {b}", BINARY[random.usize(..BINARY.len())].0),
    }
}

fn statement(random: &mut fastrand::Rng, depth: u32) -> String {
    let value = expression(random, 4);
    if depth == 0 {
        return format!("{value};");
    }
    let [a, b] = [(); 2].map(|()| statement(random, depth - 1));
    match random.u32(0..6) {
        0 => format!("if ({value}) {a}"),
        1 | 2 => format!("if ({value}) {a} else {b}"),
        3 => format!("while ({value}) {a}"),
        4 => format!("here: {a}"),
        _ => format!("{{ T * p; {a} {b} }}"),
    }
}

#[derive(Default)]
struct Shape(Vec<String>);

impl<'ast> Visit<'ast> for Shape {
    fn visit_declaration(&mut self, _: &'ast Declaration, _: &'ast Span) {
        self.0.push("declaration".to_owned());
    }

    fn visit_statement(&mut self, statement: &'ast Statement, span: &'ast Span) {
        self.0.extend(match statement {
            Statement::Compound(items) => Some(format!("block/{}", items.len())),
            Statement::If(it) if it.node.else_statement.is_some() => Some("if-else".to_owned()),
            Statement::If(_) => Some("if".to_owned()),
            Statement::While(_) => Some("while".to_owned()),
            Statement::Labeled(_) => Some("label".to_owned()),
            _ => None,
        });
        visit::visit_statement(self, statement, span);
    }

    fn visit_expression(&mut self, expression: &'ast Expression, span: &'ast Span) {
        let word = match expression {
            Expression::Identifier(name) => &name.node.name,
            Expression::Conditional(_) => "choice",
            Expression::Cast(_) => "cast",
            Expression::Member(_) => "member",
            Expression::Call(_) => "call",
            Expression::UnaryOperator(it) => match it.node.operator.node {
                UnaryOperator::Minus => "Minus",
                UnaryOperator::Negate => "Not",
                UnaryOperator::Complement => "Complement",
                UnaryOperator::Indirection => "Deref",
                UnaryOperator::Address => "AddressOf",
                _ => "PostIncrement",
            },
            Expression::BinaryOperator(it) => match &it.node.operator.node {
                BinaryOperator::Index => "index",
                op => BINARY.iter().find(|row| row.1 == *op).map_or("assign", |row| row.2),
            },
            other => panic!("no word for {other:?}"),
        };
        self.0.push(word.to_owned());
        visit::visit_expression(self, expression, span);
    }
}

#[test]
fn random_programs_have_the_same_shape() {
    let config = lang_c::driver::Config::with_clang();
    for seed in 0..200 {
        let body = statement(&mut fastrand::Rng::with_seed(seed), 3);
        let text = format!("typedef int T; void f(void) {{ {body} }}");
        let unit = lang_c::driver::parse_preprocessed(&config, text.clone()).unwrap().unit;
        let ExternalDeclaration::FunctionDefinition(function) = &unit.0[1].node else {
            panic!("{text}")
        };
        let mut expected = Shape::default();
        expected.visit_statement(&function.node.statement.node, &function.span);
        assert_eq!(crate::shape::of_last_function(&text), expected.0.join(" "), "{text}");
    }
}
