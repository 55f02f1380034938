"""Writes small valid kernels whose threads branch apart between collectives that all of them reach.

In a program `t` is the rank and `a` the thread's own state. `u` is the same on the whole block, so only
conditions on `u`, on loop counters and on block reductions may stand round a collective.
"""

import itertools
import random

THREADS = 64
_HEADER = f"""
plain = nw.AllReduce("sum", {THREADS})
named = nw.AllReduce("max", {THREADS}, barrier=3)
renamed = nw.block_reduce
rows = nw.Layout(70, threads={THREADS})
"""
_OWN_CONDITIONS = ("t % 2", "t % 3 == 0", "a & 2", "t < 40", "t > 5 and a % 2", "t == 7 or not a % 3")
# With a value of at least 0 in place of `{}`, each of these is the same on the whole block.
_BLOCK_CALLS = (
    "nw.block_reduce({})",
    'nw.block_reduce({}, "max")',
    'nw.block_reduce({}, op="max")',
    "nw.block_reduce({}, lambda x, y: x + y)",
    "nw.block_reduce({}, valid=t % 5)",
    "plain({})",
    "named({})",
    "renamed({})",
    "given({})",
)
_OTHER_CALLS = (
    "nw.warp_reduce({})",
    'nw.warp_reduce({}, "min")',
    "nw.warp_reduce({}, lambda x, y: x ^ y)",
    "nw.warp_scan({})",
    "nw.block_scan({})",
)


def _indented(lines):
    return ["    " + line for line in lines]


class Program:
    """`source` defines `kernel(out)`."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), itertools.count()
        self.block_calls, self.other_calls = list(_BLOCK_CALLS), list(_OTHER_CALLS)
        self.lines = _HEADER.splitlines()
        for _ in range(3):
            self._add_helper()
        body = ["t, given = rank(), plain", "a, u = t, 1", *self._together(2, 2, leave="return")]
        body += [f"a += {self.block_calls[-1].format('a')}", "out[t] = a * 1000 + u"]
        self.source = "\n".join([*self.lines, "def kernel(out):", *_indented(body)])

    def _pick(self, *choices):
        return self.random.choice(choices)

    def _own_condition(self):
        return self._pick(*_OWN_CONDITIONS)

    def _value(self):
        own = self._own_condition()
        return self._pick("a", f"a if {own} else 0", f"t if {own} else a", "a % 2 and t", "a % 3 or t")

    def _block_call(self, value=None):
        # The last ones are helpers, which reach deeper.
        return self._pick(*self.block_calls, *self.block_calls[-2:]).format(value or self._value())

    def _any_call(self):
        return self._pick(self._block_call(), self._pick(*self.other_calls).format(self._value()))

    def _add_helper(self):
        """A device function whose result is the same on the block, and is 0 if every `a` is."""
        name, own = f"helper{next(self.numbers)}", self._own_condition()
        value = self._pick(f"a if {own} else 0", f"a * 2 if {own} else a", "a % 2 and a", "a % 3 or a")
        ending = self._pick(
            [f"return {self._block_call(value)}"],
            [f"return abs({self._block_call(value)})"],
            [f"if {own}:", "    v = a", "else:", "    v = a * 3", f"return {self._block_call('v')}"],
            [f"return {self._block_call(value)} if u % 2 else {self._block_call(value)}"],
            ["if u % 3 == 1:", f"    return {self._block_call(value)}", f"return {self._block_call(value)}"],
        )
        options = self._pick("", 'inline="always"', 'inline="never"')
        self.lines += [f"@jit({options})", f"def {name}(t, u, given, a):", *_indented(ending)]
        self.block_calls.append(f"{name}(t, u, given, {{}})")

    def _apart(self, depth, in_loop=False):
        """Statements with no collective, in which threads may go different ways."""
        change = f"a = (a * {self.random.randrange(2, 9)} + t) % 101"
        kind = self._pick("change", "if", "if", "for", "while", "leave") if depth else "change"
        counter = f"i{next(self.numbers)}"
        if kind == "if":
            otherwise = self._pick([], ["else:", *_indented(self._apart(depth - 1, in_loop))])
            return [f"if {self._own_condition()}:", *_indented(self._apart(depth - 1, in_loop)), *otherwise]
        if kind == "for":
            return [f"for {counter} in range(t % 3):", *_indented([*self._apart(depth - 1, True), change])]
        if kind == "while":
            body = [f"{counter} -= 1", *self._apart(depth - 1, True), change]
            return [f"{counter} = a % 4", f"while {counter} > 0:", *_indented(body)]
        if kind == "leave" and in_loop:
            return [f"if {self._own_condition()}:", f"    {self._pick('break', 'continue')}"]
        return [change]

    def _together(self, depth, count, leave):
        """Statements that all threads start and end together. `leave` is how they may all get out."""
        return [line for _ in range(count) for line in self._statement(depth, leave)]

    def _statement(self, depth, leave):
        kind = self._pick("while", "while", "for", "if") if depth else None
        if kind is None or self.random.random() < 0.2:
            own = self._own_condition()
            return self._pick(
                [*self._apart(2), f"a = (a + {self._any_call()}) % 103"],
                [f"u = {self._block_call()} % 7"],
                [f"u = u % 2 and {self._block_call()} % 5"],
                [f"a += {self._any_call()} % 9 if u % 2 else {self._any_call()} % 4"],
                # The same test on both sides of a call tempts LLVM to copy it.
                [f"b = 1 if {own} else t", f"b = {self._any_call()}", f"if {own}:", "    a = b % 89"],
                [f"if {self._block_call()} % 4 == 3:", "    out[t] = a", f"    {leave}"],
            )
        if kind == "if":
            test = self._pick("u % 2", f"{self._block_call()} % 2", f"u > 2 or {self._block_call()} % 3")
            arms = [_indented(self._together(depth - 1, 1, leave)) for _ in range(2)]
            return [f"if {test}:", *arms[0], "else:", *arms[1]]
        return self._loop(kind, depth)

    def _loop(self, kind, depth):
        """After a round's last collective, some threads may skip the rest of it."""
        left = f"n{next(self.numbers)}"
        body = self._together(depth - 1, 1, self._pick("break", "continue", "return"))
        body += [f"if {self._own_condition()}:", "    continue", *self._apart(1)]
        if kind == "for":
            return [f"for {left} in range(2):", *_indented(body)]
        call = self._block_call(self._pick(left, f"{left} if t % 3 else 0"))
        test = self._pick(f"{call} > 0", call, f"u >= 0 and {call}", f"not {call} == 0")
        ending = self._pick([], [], ["else:", "    a += 1"])
        countdown = f"{left} = max({left} - 1, 0)"
        return [f"{left} = t % 4 // 2 + t % 2", f"while {test}:", *_indented([countdown, *body]), *ending]


class FragmentProgram(Program):
    """Also has calls on fragments, and its `while` loops count down in one."""

    def _block_call(self, value=None):
        row = self._pick("(rows.arange(70) * u)", "rows.arange(u + 1)")
        calls = (
            f"{row}.sum()",
            f"np.max({row})",
            f"{row}[u]",
            f"rows.reduce({row}, 'xor')",
            f"{row}.cumsum()[-1]",
        )
        return self._pick(*calls, super()._block_call(value))

    def _loop(self, kind, depth):
        left = f"n{next(self.numbers)}"
        body = self._together(depth - 1, 1, self._pick("break", "continue", "return"))
        body += [f"if {self._own_condition()}:", "    continue", *self._apart(1)]
        test = self._pick(
            *(f"{left}[68] > 0", f"{left}[u + 2 - u]", f"{left}.max() > 0", f"({left} > 0).any()"),
            *(f"np.any({left} > 0)", f"u >= 0 and {left}[-2] > 0", f"rows.reduce({left}, 'max')"),
        )
        return [f"{left} = rows.arange(70) % 3", f"while {test}:", *_indented([f"{left} -= 1", *body])]
