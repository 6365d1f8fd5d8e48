//! Writes small, legal C programs whose messages depend on a tangle of pointers, calls and jumps, and
//! plants loops in them on which nothing depends.
//!
//! All arithmetic is unsigned, all loops are bounded, and an expression has no side effects. Ranks
//! diverge freely, so only the top level of `main` talks to other ranks.

use fastrand::Rng;

/// Marks the line of a planted loop.
pub const PLANTED: &str = "/* planted */";

const PRELUDE: &str = "\
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#define SWAP(x, y) do { unsigned t_ = x; x = y; y = t_; } while (0)
#define BOTH(x, y) x += 3; y ^= 5
#define UP_TO(i, n) for (i = 0; i < (n); i++)
#define SMALLER(x, y) ((x) < (y) ? (x) : (y))
struct box { unsigned a, b, *to, row[3]; double heat; struct box *next; };
static int rank, size;
static unsigned g0, g1 = 1, g2, g3 = 3, g4, g5, t0[4], t1[4] = {5, 6}, *gp = &g1, *heap, gi;
static struct box b0 = {1, 2, &g2, {0}, 0, &b0}, b1 = {.to = t1, .next = &b1}, *bp = &b1;
static double field[64], sink;
static char out[256], in[256];
static void show(unsigned n) {
    MPI_Sendrecv(out, n % 251, MPI_CHAR, 0, 0, in, 256, MPI_CHAR, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}
static unsigned mix(unsigned x, unsigned y) { return x * 31 + (y ^ 7); }
static void bump(unsigned *where, unsigned by) { *where += by; }
static void *room(size_t bytes) { return calloc(1, bytes); }
static unsigned zero(unsigned x, unsigned *p) { return x + *p; }
static unsigned (*fp)(unsigned, unsigned *) = zero;
";

pub struct Generator {
    rng: Rng,
    text: String,
    /// The function being written may call those before it. `main` comes after the helpers.
    function: usize,
    helpers: usize,
    labels: usize,
    /// The labels further down that a `goto` may go to.
    ahead: Vec<usize>,
}

/// Where a statement is.
#[derive(Clone, Copy, Default)]
struct Nest {
    depth: usize,
    in_loop: bool,
}

pub fn program(seed: u64, helpers: usize) -> String {
    let text = PRELUDE.to_owned();
    let mut generator =
        Generator { rng: Rng::with_seed(seed), text, function: 0, helpers, labels: 0, ahead: Vec::new() };
    for index in 0..helpers {
        generator.helper(index);
    }
    generator.main();
    generator.text
}

impl Generator {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text += line.as_ref();
        self.text.push('\n');
    }

    fn pick(&mut self, options: &[&str]) -> String {
        options[self.rng.usize(..options.len())].to_owned()
    }

    fn locals(&mut self) {
        let (first, second) = (self.global(), self.rng.u32(..9));
        self.line(format!(
            "unsigned v0 = {first}, v1 = {second}, v2 = x, v3 = 2, i0, i1, i2, i3, k, r, *q = &v3;"
        ));
        self.line("static unsigned calls; struct box mine = b0;");
    }

    fn helper(&mut self, index: usize) {
        self.function = index;
        self.line(format!("static unsigned f{index}(unsigned x, unsigned *p) {{"));
        self.locals();
        if self.rng.u32(..4) == 0 {
            let target = self.lvalue();
            self.line(format!("if (x % 4) {{ r = f{index}(x - 1, q); {target} += r; return r + v3; }}"));
        }
        self.block(Nest::default(), 6);
        let result = self.expression(2);
        self.line(format!("return {result};\n}}"));
    }

    fn main(&mut self) {
        self.function = self.helpers;
        self.line("int main(int argc, char **argv) {\nunsigned x = 4, *p = &g4;");
        self.locals();
        self.line("MPI_Init(&argc, &argv); MPI_Comm_rank(MPI_COMM_WORLD, &rank); MPI_Comm_size(MPI_COMM_WORLD, &size);");
        self.line("heap = room(4 * sizeof *heap); double *work = room(64 * sizeof *work);");
        // Nothing in a long program is left uncalled.
        (4..self.helpers).for_each(|index| self.line(format!("r = f{index}(v0, p); v0 += r;")));
        let repeats = self.rng.bool();
        self.line(if repeats { "for (int step = 0; step < 3; step++) {" } else { "{" });
        for _ in 0..self.rng.usize(2..5) {
            self.block(Nest::default(), 5);
            self.communicate();
        }
        self.line("}");
        let shown = self.expression(1);
        self.line(format!("show({shown});\nMPI_Finalize();\nreturn 0;\n}}"));
    }

    fn communicate(&mut self) {
        let value = self.expression(1);
        let target = self.lvalue();
        let source = self.lvalue();
        let tag = self.rng.u32(1..4);
        let tail = "MPI_COMM_WORLD, MPI_STATUS_IGNORE";
        let peers = |distance: &str| {
            (format!("(rank + {distance}) % size"), format!("(rank + size - {distance}) % size"))
        };
        let ((to, from), (next, previous)) = (peers("far % size"), peers("1"));
        let root = self.pick(&["0", "size - 1"]);
        let call = match self.rng.u32(..5) {
            0 => format!(
                "unsigned far = {value}; MPI_Bcast(&far, 1, MPI_UNSIGNED, {root}, MPI_COMM_WORLD);\n\
                 MPI_Sendrecv(field, 8, MPI_DOUBLE, {to}, 9, work, 8, MPI_DOUBLE, {from}, 9, {tail});"
            ),
            1 => format!(
                "unsigned got; MPI_Sendrecv(&{source}, 1, MPI_UNSIGNED, {next}, {tag}, &got, 1, MPI_UNSIGNED, \
                 {previous}, {tag}, {tail}); {target} = got;"
            ),
            2 => format!("MPI_Allreduce(MPI_IN_PLACE, &{target}, 1, MPI_UNSIGNED, MPI_SUM, MPI_COMM_WORLD);"),
            3 => format!(
                "MPI_Sendrecv_replace(t{}, 4, MPI_UNSIGNED, {next}, {tag}, {previous}, {tag}, {tail});",
                tag % 2
            ),
            _ => format!(
                "UP_TO(k, 64) work[k] += field[k] * {source}; {PLANTED}\n\
                 MPI_Allreduce(work, field, 64, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);"
            ),
        };
        self.line(format!("{{ {call} }}"));
    }

    fn block(&mut self, nest: Nest, most: usize) {
        let label = (self.rng.u32(..4) == 0).then_some(self.labels);
        self.labels += 1;
        self.ahead.extend(label);
        for _ in 0..self.rng.usize(1..=most) {
            self.statement(nest);
        }
        if let Some(label) = label {
            self.ahead.pop();
            self.line(format!("l{label}:;"));
        }
    }

    fn nested(&mut self, opening: String, nest: Nest, closing: &str) {
        self.line(opening);
        self.block(Nest { depth: nest.depth + 1, ..nest }, 3);
        self.line(closing);
    }

    fn statement(&mut self, nest: Nest) {
        let a = self.lvalue();
        let b = self.lvalue();
        let value = self.expression(2);
        let test = self.test();
        let counter = format!("i{}", nest.depth);
        let looping = Nest { in_loop: true, ..nest };
        let line = match self.rng.u32(..if nest.depth < 3 { 30 } else { 22 }) {
            0..=4 => format!("{a} = {value};"),
            5 => format!("{a} += {value};"),
            6 => format!("if ({test}) SWAP({a}, {b});"),
            7 => format!("if ({test}) BOTH({a}, {b});"),
            8 => format!("bump(&{a}, {value});"),
            9 => {
                format!("{} = {};", self.pick(&["gp", "b0.to", "bp->to", "mine.to"]), self.lasting_address())
            }
            10 => format!("{} = &{a};", self.pick(&["p", "q"])),
            11 => self.pick(&[
                "bp = bp->next;",
                "bp->next = &b0;",
                "b1 = mine;",
                "mine = *bp;",
                "memcpy(t0, heap, 8);",
            ]),
            12..=14 if self.function > 0 => {
                let callee = self.rng.usize(..self.function);
                match self.rng.u32(..4) {
                    0 if self.function == self.helpers => format!("fp = f{callee};"),
                    1 if self.function == self.helpers => format!("r = fp({value}, &{b}); {a} = r;"),
                    _ => format!("r = f{callee}({value}, &{b}); {a} = r;"),
                }
            }
            15 if nest.in_loop => format!("if ({test}) {};", self.pick(&["break", "continue"])),
            15 | 16 if !self.ahead.is_empty() => {
                format!("if ({test}) goto l{};", self.ahead[self.rng.usize(..self.ahead.len())])
            }
            17 if self.function < self.helpers => format!("if ({test}) return {value};"),
            18 => format!("({test}) && ({a} = {value});"),
            19 if self.rng.bool() => format!("show({a});"),
            20 | 21 => return self.plant(),
            22 | 23 => return self.nested(format!("if ({test}) {{"), nest, "}"),
            24 => {
                self.nested(format!("if ({test}) {{"), nest, "}");
                return self.nested("else {".to_owned(), nest, "}");
            }
            25 => {
                return self.nested(
                    format!("for ({counter} = {a} % 3; {counter} < 3; {counter}++) {{"),
                    looping,
                    "}",
                );
            }
            26 => {
                return self.nested(
                    format!("{counter} = 0; while ({counter}++ < 2 && {test}) {{"),
                    looping,
                    "}",
                );
            }
            27 => {
                return self.nested(
                    format!("{counter} = 0; do {{"),
                    looping,
                    &format!("}} while (++{counter} < 2);"),
                );
            }
            28 => {
                let label = self.labels;
                self.labels += 1;
                let closing = format!("}} if (++{counter} < 3 && {test}) goto l{label};");
                return self.nested(format!("{counter} = 0; l{label}: {{"), nest, &closing);
            }
            29 => {
                let ending = self.pick(&["break;", ""]);
                self.nested(format!("switch (({value}) % 3) {{ case 0:"), nest, &ending);
                return self.nested("default:".to_owned(), nest, "}");
            }
            _ => format!("{a}++;"),
        };
        self.line(line);
    }

    /// A loop that reads what matters, shares counters and helpers with it, and feeds none of it.
    fn plant(&mut self) {
        let value = self.expression(1);
        let work = match self.rng.u32(..4) {
            0 => format!("UP_TO(k, 64) field[k] += mix(k, {value});"),
            1 => format!("for (k = 0; k < 9; k++) {{ if (sink > 1e9) break; sink += {value}; }}"),
            2 => format!("for (gi = 0; gi < 9; gi++) bp->heat += sink * ({value});"),
            _ => format!("{{ unsigned n = 0; while (n < 20) bump(&n, 1 + ({value}) % 3); sink += n; }}"),
        };
        self.line(format!("{work} {PLANTED}"));
    }

    fn global(&mut self) -> String {
        format!("g{}", self.rng.u32(..6))
    }

    fn lasting_address(&mut self) -> String {
        let global = self.global();
        self.pick(&[&format!("&{global}"), "t0 + 1", "&b0.b", "bp->row + 2", "heap + 3", "gp", "bp->to"])
    }

    fn lvalue(&mut self) -> String {
        let global = self.global();
        let index = self.pick(&["0", "1", "v0 % 3", "g0 % 3", "x % 3"]);
        match self.rng.u32(..10) {
            0..=3 => self.pick(&["v0", "v1", "v2", "v3", "calls"]),
            4 | 5 => global,
            6 => format!("{}[{index}]", self.pick(&["t0", "t1", "heap", "bp->row", "mine.row"])),
            7 => self.pick(&["b0.a", "b1.b", "bp->a", "mine.b", "bp->next->b"]),
            _ => self.pick(&["(*p)", "(*q)", "(*gp)", "(*bp->to)", "(*mine.to)"]),
        }
    }

    fn test(&mut self) -> String {
        format!("{} % 3 {} 1", self.expression(1), self.pick(&["==", "!=", "<"]))
    }

    fn expression(&mut self, depth: usize) -> String {
        if depth == 0 || self.rng.bool() {
            return match self.rng.u32(..8) {
                0 => format!("{}u", self.rng.u32(..50)),
                1 => self.pick(&["(unsigned)rank", "x"]),
                _ => self.lvalue(),
            };
        }
        let (a, b) = (self.expression(depth - 1), self.expression(depth - 1));
        match self.rng.u32(..6) {
            0 => format!("mix({a}, {b})"),
            1 => format!("SMALLER({a}, {b})"),
            2 => format!("({a} / ({b} | 1))"),
            _ => format!("({a} {} {b})", self.pick(&["+", "^", "* 3 -"])),
        }
    }
}
