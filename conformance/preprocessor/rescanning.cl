// The situations that the examples of C99 6.10.3 set out, in macros of our own.

// Rescanning: names that expand to themselves, and calls that are completed by later text.
#define n 7
#define scale(v) scale(n - (v))
#undef n
#define n 5
#define alias scale
#define row row[1]
#define open alias(!
#define apply(fn) fn(pair)
#define pair 8,9
#define same(v) v
#define type() uint
#define drop(v) v
scale(k * 2) / scale(scale(row)) ^ same(same(alias)(4) - same)(6);
alias(n * (1, 2) + pair) & open 3) | apply
    (scale) % apply(apply);
#define left(a) a + right
#define right(a) left(a)
left(1)(2)(3);

// Quoting and pasting, with empty arguments too.
#define quote(v) # v
#define quote_value(v) quote(v)
#define join(a, b) a ## b
#define join_values(a, b) join(a, b)
#define join3(a, b, c) a ## b ## c
type() table[drop()] = { drop(2), join(4, 5), join(6,), join(,7), join(,) };
char names[][8] = { quote(word), quote(), quote( two   words ) };
int all[] = { join3(7,8,9), join3(,1,2), join3(3,,4), join3(5,6,), join3(1,,), join3(,2,), join3(,,3), join3(,,) };
#define show(i, j) printf("v" # i " is %d, v" # j " is %d", \
    v ## i, v ## j)
show(3, 4);
puts(quote(memcmp("a\0b\\", "\"", '\7') // dropped
    != 1) quote(; `\t));
#define PART(i) part ## i
quote_value(PART(2).h)
#define TOPSIDE "top"
#define SIDE SIDE ", side"
join(TOP, SIDE); join_values(TOP, SIDE);

// A `##` that pasting has made is no operator.
#define two_hashes # ## #
#define around(a, b) quote_value(a two_hashes b)
char text[] = around(p, q);

// Redefinitions that change nothing.
#define SIZE (4*2)
#define SIZE /* the same */ (4*2) /* still */
#define wrap(v) [ v ]
#define wrap( v )[ /* a comment */ \
    v /* that goes
    on */ ]
wrap(SIZE)

// Variable arguments.
#define log(...) printf(__VA_ARGS__)
#define list(...) puts(#__VA_ARGS__)
#define check(test, ...) ((test) ? puts(#test) : \
    printf(__VA_ARGS__))
log("ready"); log("%d %d\n", i, n);
list(one, two,three , and four.);
check(a<b, "%d is not below %d", a, b);

// `_Pragma`, made by macros.
#define NOTE(v) SAY(note about #v)
#define SAY(v) _Pragma(#v)
NOTE( ..\notes.txt )
__LINE__ same(
    __LINE__
) __COUNTER__ same(__COUNTER__)
