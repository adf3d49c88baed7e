//! What a debugger asks of a program.

use oclemu_frontend::{Expression, Program, Stop};
use oclemu_ir::{AddressSpace, InstKind};

use crate::program;

const SOURCE: &str = "typedef struct { float4 v; } item;
    int twice(int x) { return 2 * x; }
    kernel void k(global item *items, const int n) {
    #define FIRST items[0]
        const int size = 4;
        int i = 1;
        { float i = 2; barrier(0); }
    }";

/// Compiles at the last statement before the closing brace.
fn compile(program: &Program, text: &str) -> Result<Expression, String> {
    let module = program.module(0);
    let insts = module.functions[0].insts();
    let mut stops = insts.filter_map(|it| {
        if let InstKind::Statement(scope) = it.kind { Some((scope, it.span)) } else { None }
    });
    let (scope, at) = stops.nth_back(1).unwrap();
    program.compile_expression(Stop { module: &module, function: module.entry, scope, at }, text)
}

#[test]
fn expressions_see_the_names_and_macros_of_the_stop() {
    let program = program(SOURCE);
    for (text, ty, place, has_effects) in [
        ("i", "float", Some(AddressSpace::Private), false),
        ("FIRST.v.y", "float", Some(AddressSpace::Global), false),
        ("FIRST.v.yx * i", "float2", None, false),
        ("sizeof(item) + get_global_id(0)", "ulong", None, false),
        ("n = twice(size)", "int", None, true),
    ] {
        let expression = compile(&program, text).unwrap();
        assert_eq!(expression.types.name(expression.ty), ty, "{text}");
        assert_eq!((expression.place, expression.has_effects), (place, has_effects), "{text}");

        let mut module = oclemu_ir::Module::clone(&program.module(0));
        module.functions.extend(expression.functions);
        module.types = expression.types;
        module.validate().unwrap();
    }
}

#[test]
fn mistakes_get_one_line() {
    let program = program(SOURCE);
    let error = |text| compile(&program, text).unwrap_err();
    assert_eq!(error("itmes"), "use of undeclared identifier `itmes`; did you mean `items`?");
    assert_eq!(error("item"), "`item` is a type, not a value");
    assert!(error("size = 5").contains("built into the code"));
}

#[test]
fn functions_are_listed_with_whether_a_kernel_reaches_them() {
    let functions = program(SOURCE).functions();
    let listed: Vec<_> = functions
        .iter()
        .map(|it| (it.signature.as_str(), it.is_reached, it.statements.len()))
        .collect();
    assert_eq!(
        listed,
        [("int twice(int x)", false, 2), ("void k(global item *items, int n)", true, 5)]
    );
}
