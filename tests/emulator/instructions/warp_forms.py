"""Instructions across the lanes of a warp. Their models take and return a list over its lanes."""

import functools
import operator

from .float_forms import extreme
from .harness import Form

LANES = range(32)
_FULL = "mov.b32 mask, -1;"
# Lanes with equal last sources form a team, so masks are scattered and differ within a warp.
_TEAMS = "match.any.sync.b32 mask, s1, -1;"


def _form(opcode, results, sources, model, text):
    return Form(opcode, results, sources, model, f".reg .b32 mask; {text}", across_lanes=True, nan_bits=True)


def _shuffled(mode, width, values, selectors):
    for lane, selector in zip(LANES, selectors, strict=True):
        first, step = lane - lane % width, selector % 32
        source = {"up": lane - step, "down": lane + step, "bfly": lane ^ step, "idx": first + step % width}[
            mode
        ]
        # A butterfly may reach into an earlier group, but not a later one.
        inside = source < first + width and (source >= first or mode == "bfly")
        yield values[source if inside else lane], inside


def _by_team(opcode, results, kind, reduce):
    """The instruction over a whole warp and over teams. `reduce` gets {lane: value} and the lane's value."""

    def model(values, teams):
        for lane in LANES:
            yield reduce(
                {other: values[other] for other in LANES if teams[other] == teams[lane]}, values[lane]
            )

    text = f"{opcode} {'d0|d1' if ' ' in results else 'd0'}, s0, mask;"
    yield _form(opcode, results, f"{kind} few", lambda values, _: model(values, [0] * 32), f"{_FULL} {text}")
    yield _form(f"{opcode} (teams)", results, f"{kind} few", model, f"{_TEAMS} {text}")


def _mask(lanes):
    return sum(1 << lane for lane in lanes)


def _all_match(team, own):
    agreed = set(team.values()) == {own}
    return _mask(team) * agreed, agreed


def warp():
    for mode in ("up", "down", "bfly", "idx"):
        for width in (1, 4, 16, 32):
            control = (32 - width) << 8 | (0 if mode == "up" else 31)
            text = f"shfl.sync.{mode}.b32 d0|d1, s0, s1, {control}, -1;"
            model = functools.partial(_shuffled, mode, width)
            yield _form(f"shfl.sync.{mode}.b32 (width {width})", "b32 pred", "b32 count", model, text)
    collectives = [
        ("vote.sync.all.pred", "pred", "pred", lambda team, own: all(team.values())),
        ("vote.sync.any.pred", "pred", "pred", lambda team, own: any(team.values())),
        ("vote.sync.uni.pred", "pred", "pred", lambda team, own: len(set(team.values())) == 1),
        ("vote.sync.ballot.b32", "b32", "pred", lambda team, own: _mask(filter(team.get, team))),
        ("match.all.sync.b32", "b32 pred", "few", _all_match),
    ]
    for opcode, kind in (("match.any.sync.b32", "few"), ("match.any.sync.b64", "b64")):
        collectives.append((opcode, "b32", kind, lambda team, own: _mask(k for k in team if team[k] == own)))
    reductions = [(name, kind) for name in ("add", "min", "max") for kind in ("s32", "u32")]
    for name, kind in [*reductions, ("and", "b32"), ("or", "b32"), ("xor", "b32")]:
        combine = {"min": min, "max": max}.get(name) or getattr(operator, f"__{name}__")
        reduce = functools.partial(functools.reduce, combine)
        collectives.append(
            (f"redux.sync.{name}.{kind}", kind, kind, lambda team, _, f=reduce: f(team.values()))
        )
    for opcode, results, kind, reduce in collectives:
        yield from _by_team(opcode, results, kind, reduce)
    for name in ("eq", "lt", "le", "gt", "ge"):
        masks = [_mask(other for other in LANES if getattr(operator, name)(other, lane)) for lane in LANES]
        yield _form(
            f"%lanemask_{name}", "b32", "few", lambda _, m=masks: m, f"mov.b32 d0, %%lanemask_{name};"
        )
    # PTX leaves open who is elected: one lane is, and all learn which.
    text = (
        ".reg .pred won; .reg .b32 who; elect.sync who|won, -1; vote.sync.ballot.b32 d0, won, -1; "
        "shr.b32 d0, d0, who; vote.sync.ballot.b32 who, won, -1; popc.b32 d1, who;"
    )
    yield _form("elect.sync", "b32 b32", "few", lambda _: [(1, 1)] * 32, text)
    text = ".reg .b32 all; mov.b32 mask, %%smid; mov.b32 all, %%nsmid; setp.lt.u32 d0, mask, all;"
    yield _form("%smid", "pred", "few", lambda _: [True] * 32, text)
    yield _form("%laneid", "b32", "few", lambda _: LANES, "mov.b32 d0, %%laneid;")


def float_redux():
    for pick in (min, max):
        for extra in ("", ".abs", ".NaN", ".abs.NaN"):

            def reduce(team, own, pick=pick, extra=extra):
                return extreme(pick, "NaN" in extra, *map(abs if "abs" in extra else float, team.values()))

            yield from _by_team(f"redux.sync.{pick.__name__}{extra}.f32", "f32", "f32", reduce)
