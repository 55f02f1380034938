"""The only code that speaks llvmlite or PTX. Algorithms see typed registers and these calls."""

from .arrays import Array
from .claims import claim, reachable_by_block, same_in_block, same_in_lanes
from .convert import convert, convert_all, saturate
from .emitter import Emitter
from .registers import Reg, State, select
from .scratch import Scratch
from .sync import WHOLE_WARP, FixedMask, Shuffle, ballot, barrier, redux, shuffle, shuffle_in_bounds, vote_any
from .values import convert_value, flatten
from .words import join_words, pack, split_words, unpack, word_count

__all__ = [
    "WHOLE_WARP",
    "Array",
    "Emitter",
    "FixedMask",
    "Reg",
    "Scratch",
    "Shuffle",
    "State",
    "ballot",
    "barrier",
    "claim",
    "convert",
    "convert_all",
    "convert_value",
    "flatten",
    "join_words",
    "pack",
    "reachable_by_block",
    "redux",
    "same_in_block",
    "same_in_lanes",
    "saturate",
    "select",
    "shuffle",
    "shuffle_in_bounds",
    "split_words",
    "unpack",
    "vote_any",
    "word_count",
]
