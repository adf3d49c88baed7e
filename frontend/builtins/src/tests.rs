//! Which overload a call means, as clang decides it. `cli/tests` checks the values that they give.

use oclemu_ir::{AddressSpace, Scalar, Type, Types};

use super::*;
use crate::form::NUMBERS;

/// Reads `float4` or `global int *`.
fn parse(types: &mut Types, text: &str) -> TypeId {
    if let [space, to, "*"] = text.split(' ').collect::<Vec<_>>()[..] {
        let space: AddressSpace = *shape::READABLE.iter().find(|it| it.name() == space).unwrap();
        let to = parse(types, to);
        return types.intern(Type::Pointer { to, space, qualifiers: shape::PLAIN });
    }
    let name = text.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let scalar = *NUMBERS.iter().find(|ty| ty.name() == name).unwrap_or(&Scalar::Bool);
    types.intern(
        text[name.len()..].parse().map_or(Type::Scalar(scalar), |n| Type::Vector(scalar, n)),
    )
}

/// The signature that a call resolves to, or the lines of its error.
fn resolve(call: &str) -> String {
    let (name, arguments) = call.trim_end_matches(')').split_once('(').unwrap();
    let mut types = Types::default();
    let argument = |text| Argument { ty: parse(&mut types, text), is_null: false };
    let arguments: Vec<_> = arguments.split_terminator(", ").map(argument).collect();
    match Builtin::find(name).unwrap().resolve(&mut types, &arguments, 300) {
        Ok(call) => {
            let parameters: Vec<_> = call.parameters.iter().map(|&ty| types.name(ty)).collect();
            format!("{} ({})", types.name(call.returns), parameters.join(", "))
        }
        Err(Mismatch { message, notes }) => format!("{message}\n{}", notes.join("\n")),
    }
}

#[test]
fn arguments_convert_to_the_best_overload() {
    for (call, signature) in [
        ("fmax(float, int)", "float (float, float)"),
        ("pow(float4, int)", "float4 (float4, float4)"),
        ("clamp(float4, int, double)", "float4 (float4, float, float)"),
        ("mul24(short, uchar)", "int (int, int)"),
        ("native_sqrt(int)", "float (float)"),
        ("convert_uchar_sat_rte(bool)", "uchar (int)"),
        ("isless(double2, double2)", "long2 (double2, double2)"),
        ("isless(double, double)", "int (double, double)"),
        ("shuffle(short8, ushort2)", "short2 (short8, ushort2)"),
        ("upsample(char3, uchar3)", "short3 (char3, uchar3)"),
        ("as_float3(long2)", "float3 (long2)"),
        ("atom_add(local uint *, int)", "uint (local volatile uint *, uint)"),
        ("vstore4(int, int, global float *)", "void (float4, ulong, global float *)"),
        ("vload_half(int, global ushort *)", "float (ulong, global const half *)"),
        ("to_local(generic int *)", "local int * (generic int *)"),
        ("__builtin_sqrtf(double)", "float (float)"),
    ] {
        assert_eq!(resolve(call), signature, "{call}");
    }
}

#[test]
fn ties_are_ambiguous() {
    for call in ["sqrt(int)", "max(int, uint)", "fmax(float, double)", "convert_int4(float)"] {
        assert!(resolve(call).starts_with(&format!("call to `{call}` is ambiguous")), "{call}");
    }
}

#[test]
fn misfits_are_refused() {
    for call in [
        "dot(float8, float8)",
        "fmin(float4, int4)",
        "convert_int2(float4)",
        "as_int(double)",
        "sincos(float, constant float *)",
        "atomic_inc(private int *)",
        "get_global_id()",
    ] {
        assert!(resolve(call).starts_with("no matching function"), "{call}");
    }
}

#[test]
fn a_misfit_lists_the_candidates() {
    assert_eq!(
        resolve("cross(float2, float2)"),
        "no matching function for call to `cross(float2, float2)`\n\
         candidate: gentype cross(gentype, gentype), \
         where gentype is half, float or double, with 3 or 4 elements"
    );
}

#[test]
fn each_name_has_one_entry() {
    let names = names(300);
    assert!(names.is_sorted_by(|first, second| first < second));
    for name in names {
        assert_eq!(Builtin::find(&name).unwrap().to_string(), name);
    }
    for near_miss in ["convert_float_sat", "vload5", "as_int1", "atomic_fetch_mul", "__builtin_dot"]
    {
        assert!(Builtin::find(near_miss).is_none(), "{near_miss}");
    }
}
