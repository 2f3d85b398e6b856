"""Seeded C++ functions of three integers. None has undefined behaviour, so every compiler must agree on them."""

import random

INTEGERS = ["bool", *(f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64))]
FLOATS = ["float", "double", "_Float16"]
EDGES = [0, 1, 2, 7, 127, 128, 255, 256, 32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1, 2**63 - 1, 2**63, 2**64 - 1]

PRELUDE = """
struct Bits { uint32_t a : 3; int32_t b : 9; uint32_t c : 20; uint8_t d : 5; };
struct __attribute__((packed)) Packed { uint8_t a; uint32_t b; int16_t c; };
struct Pair { float x, y; int16_t k; };
struct Wide { int64_t a[3]; uint8_t b; };
union Pun { uint64_t word; uint16_t halves[4]; int8_t bytes[8]; struct { uint8_t low; uint32_t high; } parts; };
struct Shape { virtual uint64_t area(uint64_t k) const { return k + 1; } };
struct Square : Shape { uint64_t side = 3; uint64_t area(uint64_t k) const override { return k * side; } };
static const int16_t table[8] = {3, -1, 400, -32768, 9, 0, 77, 12345};
static uint32_t calls;
static Pair turned(Pair p) { return {p.y, p.x + 1, int16_t(p.k ^ 5)}; }
static uint64_t spoilt(Wide w, uint64_t k) { w.a[k % 3] = int64_t(k); return uint64_t(w.a[0]) + w.a[1] + w.b; }
static uint64_t deep(uint64_t n, uint64_t* up) { uint64_t a[2] = {*up + n, 1}; return n ? deep(n - 1, a) ^ a[0] : 5; }
static void bump(uint64_t& x, uint64_t by) { x += by + ++calls; }
static uint64_t twice(uint64_t x) { return 2 * x; }
static uint64_t flipped(uint64_t x) { return ~x; }
template <class T> T quotient(T a, T b) { return b == 0 || b == T(-1) ? a : T(a / b); }
template <class T> T rest(T a, T b) { return b == 0 || b == T(-1) ? b : T(a % b); }
template <class T> uint64_t bits_of(T x) { uint64_t w = 0; if (x == x) __builtin_memcpy(&w, &x, sizeof x); return w; }
template <class T> int64_t whole(T x) { return x > -30000 && x < 30000 ? int64_t(x) : 0; }
"""


class Writer:
    def __init__(self, seed):
        self.random, self.labels = random.Random(seed), 0
        self.integers = [(f"v{k}", self.random.choice(INTEGERS)) for k in range(6)]
        self.floats = [(f"x{k}", type) for k, type in enumerate(FLOATS)]

    def place(self):
        """Something to assign an integer to."""
        index = f"(uint64_t({self.random.choice(self.integers)[0]})"
        others = ["bits.a", "bits.b", "bits.c", "bits.d", "packed.a", "packed.b", "packed.c", "pun.word", "pair.k"]
        others += [f"pun.halves[{index} % 4)]", f"pun.bytes[{index} % 8)]", "pun.parts.high", f"wide.a[{index} % 3)]"]
        others += [f"grid[{index} % 2)][{index} % 3)]", "*at", "wide.b"]
        return self.random.choice(others if self.random.random() < 0.35 else [name for name, _ in self.integers])

    def integer(self, depth=3):
        pick, type = self.random.choice, self.random.choice(INTEGERS[1:])
        if depth == 0 or self.random.random() < 0.15:
            return self.place() if self.random.random() < 0.75 else f"{type}({pick(EDGES)}ull)"
        a, b, unsigned = self.integer(depth - 1), self.integer(depth - 1), pick(["uint32_t", "uint64_t"])
        return pick(
            [
                lambda: f"({unsigned}({a}) {pick('+-*')} {unsigned}({b}))",
                lambda: f"(int16_t({a}) {pick('+-*')} {pick(['int8_t', 'uint8_t', 'int16_t'])}({b}))",
                lambda: f"(int64_t(int32_t({a})) {pick('+-*')} int32_t({b}))",
                lambda: f"({a} {pick('&|^')} {b})",
                lambda: f"({a} {pick(['<', '<=', '>', '>=', '==', '!=', '&&', '||'])} {b})",
                lambda: f"({unsigned}({a}) << {pick([f'({b} & 31)', 1, 7, 31])})",
                lambda: f"({a} >> {pick([f'({b} & 31)', 1, 7, 31])})",
                lambda: f"{pick(['quotient', 'rest'])}<{type}>({a}, {b})",
                lambda: f"({type}({a}) {pick('/%')} {pick([3, 8, 1000])})",
                lambda: f"({a} ? {b} : {self.integer(depth - 1)})",
                lambda: f"{pick([type, '~', '!', f'-{unsigned}'])}({a})",
                lambda: f"table[uint8_t({a}) % 8]",
                lambda: f"{pick(['whole', 'bits_of'])}({self.real(depth - 1)})",
                lambda: f"({self.real(depth - 1)} {pick(['<', '>=', '==', '!='])} {self.real(depth - 1)})",
                lambda: f"__builtin_{pick(['popcountll', 'clzll', 'ctzll', 'bswap64'])}(uint64_t({a}) | 256)",
                lambda: pick([f"spoilt(wide, {a})", f"deep(uint64_t({a}) % 5, &sum)", f"({a} ? twice : flipped)({b})"]),
                lambda: f"({a} ? &shape : &square)->area({b})",
                lambda: f"[&, k = uint32_t({a})](uint32_t j) {{ return k * j + uint64_t(v0); }}({b})",
            ]
        )()

    def real(self, depth):
        pick, type = self.random.choice, self.random.choice(FLOATS)
        if depth == 0:
            return pick(
                [*(name for name, _ in self.floats), "pair.x", "pair.y", f"{type}({pick([0.1, -2.5, 1e-6, 6e4])})"]
            )
        a, b = self.real(depth - 1), self.real(depth - 1)
        converted = f"{pick(FLOATS[:2])}({self.integer(depth - 1)})"
        return pick([f"{type}({type}({a}) {pick('+-*/')} {type}({b}))", f"(-{type}({a}))", converted])

    def statements(self, depth, in_loop=False):
        return " ".join(self.statement(depth, in_loop) for _ in range(self.random.randint(1, 3)))

    def statement(self, depth, in_loop):
        pick, test = self.random.choice, self.integer(2)
        simple = [
            lambda: f"{{ auto value = {self.integer()}; {self.place()} {pick(['=', '=', '^=', '|=', '&='])} value; }}",
            lambda: f"sum = sum * 31 + {self.integer()};",
            lambda: f"{pick(self.floats)[0]} = float({self.real(2)});",
            lambda: pick(
                ["pair = turned(pair);", "bump(sum, 3);", "{ Pun copy = pun; copy.bytes[2] ^= 9; pun = copy; }"]
            ),
            lambda: pick([f"at = &grid[1][uint8_t({test}) % 3];", "__builtin_memcpy(pun.bytes + 1, &packed, 7);"]),
            lambda: (
                f"if (({test}) % 4 == 1) {pick(['break', 'continue', 'goto done'] if in_loop else ['return sum'])};"
            ),
        ]
        if depth == 0 or self.random.random() < 0.4:
            return pick(simple)()
        self.labels += 1
        k, inner, body = f"k{self.labels}", self.statements(depth - 1, in_loop), self.statements(depth - 1, True)
        other, label = self.statements(depth - 1, in_loop), f"next{self.labels}{k}"
        return pick(
            [
                f"if ({test}) {{ {inner} }}",
                f"if ({test}) {{ {inner} }} else {{ {other} }}",
                f"for (uint8_t {k} = 0; {k} < (({test}) & 3); {k}++) {{ sum += {k}; {body} }}",
                f"{{ int {k} = 3; do {{ {body} }} while (--{k} && {test}); }}",
                f"for (int {k} = 2; {k}--;) {{ for (int j : {{1, 2}}) {{"
                f" if ({test}) goto {label}; sum += j; {body} }} {label}:; }}",
                f"switch (int8_t({test}) % 4) {{ case 0: {{ {inner} }}"
                f" case -1: case 2: sum++; break; default: {{ {other} }} }}",
            ]
        )

    def function(self, name):
        variables = [f"{type} {each} = {'abc'[k % 3]} >> {k};" for k, (each, type) in enumerate(self.integers)]
        variables += [f"{type} {each} = float(int16_t(a + {k})) / 7;" for k, (each, type) in enumerate(self.floats)]
        ends = [each for each, _ in self.integers] + [f"bits_of({each})" for each, _ in self.floats]
        ends += ["bits.a", "bits.b", "bits.c", "packed.b", "pun.word", "pair.k", "wide.a[1]", "grid[1][1]"]
        return f"""
static uint64_t {name}(uint64_t a, uint64_t b, uint64_t c) {{
    {" ".join(variables)}
    Bits bits; bits.a = a; bits.b = b; bits.c = c; bits.d = 1;
    Packed packed{{uint8_t(a), uint32_t(b), int16_t(c)}}; Pun pun{{c}}; Pair pair{{1.5f, -3, 9}};
    Wide wide{{{{1, 2, 3}}, 4}};
    int32_t grid[2][3] = {{}}, *at = grid[0]; uint64_t sum = 0; Shape shape; Square square;
    {self.statements(3)} {self.statements(2)}
done:
    {" ".join(f"sum = sum * 31 + {each};" for each in ends)}
    return sum;
}}"""


def program(seeds):
    """Its `run` fills `out[case][function]` from three words of `in` for each case."""
    functions = "".join(Writer(seed).function(f"f{seed}") for seed in seeds)
    calls = " ".join(f"*out++ = f{seed}(a, b, c);" for seed in seeds)
    return f"""#include <initializer_list>
{PRELUDE}{functions}
KERNEL run(const uint64_t* in, uint64_t* out, int cases) {{
    for (int k = 0; k < cases; k++, in += 3) {{ uint64_t a = in[0], b = in[1], c = in[2]; {calls} }}
}}
"""
