"""Which instructions reduce an operator over a group of lanes. `explain` reports this same choice."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from typing import NamedTuple

from ..core.groups import Group
from ..core.scalars import BOOL
from ..core.targets import Tier
from ..ops import (
    ArgExtreme,
    Extreme,
    FlagArithmetic,
    FloatReduxExtreme,
    HighHalfExtreme,
    OnlineSoftmax,
    Operator,
    Primitive,
)


class Strategy(enum.Enum):
    VOTE = "vote"
    FLOAT_REDUX = "float redux"
    REDUX = "redux"
    KEY_REDUX = "redux on keys"
    WIDE_REDUX = "redux by words"
    LIMB_REDUX = "redux by limbs"
    ARG_REDUX = "redux on key, then index"
    RESCALE = "max, then sum"
    TREE = "shuffle tree"


class Choice(NamedTuple):
    strategy: Strategy
    reason: str


def is_vote(op: Operator) -> bool:
    """Whether the operands are flags, which one ballot can combine."""
    return isinstance(op, FlagArithmetic) or (isinstance(op, Primitive) and op.state == (BOOL,))


def is_order_free(op: Operator) -> bool:
    """Whether any order of the operands will do: it gives the same bits, or none are promised."""
    return isinstance(op, OnlineSoftmax) or (isinstance(op, Primitive) and not op.state[0].is_float)


def has_integer_redux(op: Operator) -> bool:
    return isinstance(op, Primitive) and not op.state[0].is_float and op.verb != "mul"


def has_float_redux(op: Operator) -> bool:
    return isinstance(op, Extreme) and op.operands[0].is_float and op.operands[0].bits <= 32


def choose(op: Operator, group: Group, tier: Tier) -> Choice:
    """Returns the fastest way to reduce with `op` over a `group` of lanes, and the reason for it."""
    if is_vote(op):
        return Choice(Strategy.VOTE, "one vote instruction gathers the bool of every lane")
    if isinstance(op, OnlineSoftmax):
        return Choice(Strategy.RESCALE, "with the maximum known first, each lane needs one exponential")
    if not (has_integer_redux(op) or isinstance(op, ArgExtreme | FloatReduxExtreme)):
        return Choice(Strategy.TREE, "no redux instruction computes this operator on this type")
    if not group.is_warp:
        return Choice(Strategy.TREE, "redux would run once for each group of the warp, which is slower")
    if tier is Tier.SHUFFLE:
        return Choice(Strategy.TREE, "redux needs sm_80")
    if isinstance(op, ArgExtreme):
        return Choice(Strategy.ARG_REDUX, "redux finds the best key, then the lowest index that holds it")
    if tier is Tier.FLOAT_REDUX and (has_float_redux(op) or isinstance(op, FloatReduxExtreme)):
        return Choice(
            Strategy.FLOAT_REDUX, "this target has redux on float32, to which 16-bit floats convert"
        )
    assert isinstance(op, Primitive)
    if op.state[0].bits == 64 and op.verb == "add":
        return Choice(Strategy.LIMB_REDUX, "three redux add up pieces of 16, 16 and 32 bits")
    if op.state[0].bits == 64:
        return Choice(Strategy.WIDE_REDUX, "two redux, on the high word and then on the low word")
    if op.operands[0].is_float:
        return Choice(Strategy.KEY_REDUX, "floats map to integers of the same order, which one redux reduces")
    return Choice(Strategy.REDUX, "one instruction reduces integers of up to 32 bits")


def specialise(op: Operator, group: Group, tier: Tier) -> Operator:
    """Returns `op` with the kind of state that its strategy works on."""
    if not isinstance(op, Extreme):
        return op
    strategy = choose(op, group, tier).strategy
    if strategy is Strategy.FLOAT_REDUX:
        return FloatReduxExtreme(op)
    return HighHalfExtreme(op) if strategy is Strategy.KEY_REDUX and op.operands[0].is_half else op


def distinct_tiers(ops: Iterable[Operator], group: Group) -> list[Tier]:
    """Returns the lowest tier, and each higher one on which some operator has another strategy."""
    involved = set(ops)
    involved |= {op.extreme for op in involved if isinstance(op, OnlineSoftmax)}
    plans = [[choose(op, group, tier).strategy for op in involved] for tier in Tier]
    return [tier for tier in Tier if tier == 0 or plans[tier] != plans[tier - 1]]
