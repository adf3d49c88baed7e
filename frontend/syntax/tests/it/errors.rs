//! The wording of syntax errors, and recovery from them.

use crate::parse;

#[test]
fn each_mistake_gives_one_error() {
    let text = "\
typedef struct { flaot x; int y z; } Point;
struct node { int v; };
kernel void k(global uitn *out, node *n) {
    int a = 1
    Point p = { 1, , 2 };
    if (a b) { a = 2; } else { a = 3; }
    for (int i = 0; i < (4; i++) { a++; }
    a = (flaot4)(1) + (dubble *)out;
    int local = 2;
    a = uint + 1;
    printf(“a”);
    out[a = 2;
    asm volatile(\"nop\");
    a = 1 2;
}
__kernal void j() {}
void unfinished() {
    if (1) {
}
";
    insta::assert_snapshot!(parse(text).unwrap_err());
}

#[test]
fn deep_brackets_are_refused() {
    let errors = parse(&format!("int a = {}1;", "(".repeat(200_000))).unwrap_err();
    assert!(errors.contains("limit of 1024 levels"));
}

#[test]
fn damaged_programs_give_errors_and_no_panic() {
    let text = "typedef struct { int a [ 2 ] ; } S ; kernel void k ( global S * s ) { \
        for ( int i = 0 ; i < 2 ; i ++ ) if ( i ) s -> a [ i ] = ( int ) { 1 } ; else return ; }";
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let mut words: Vec<_> = text.split(' ').collect();
        let bracket = random.choice(["(", ")", "[", "]", "{", "}"]).unwrap();
        words.insert(random.usize(..words.len()), bracket);
        let (a, b) = (random.usize(..words.len()), random.usize(..words.len()));
        words.swap(a, b);
        assert!(parse(&words.join(" ")).unwrap_err().contains("k.cl:1:"));
    }
}
