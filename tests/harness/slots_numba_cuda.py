"""`fetch` and `keep` of slots.py, in numba-cuda's LLVM IR."""

from numba import types


def _pointers(context, builder, signature, args):
    """A function that gives a pointer to the next slot, as a pointer to the given type."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    position = builder.add(args[1], args[2])

    def next_pointer(kind):
        nonlocal position
        pointer, position = builder.gep(data, [position]), builder.add(position, position.type(1))
        return builder.bitcast(pointer, context.get_data_type(kind).as_pointer())

    return next_pointer


def fetch(context, builder, signature, args):
    next_pointer = _pointers(context, builder, signature, args)

    def read(kind):
        if isinstance(kind, types.BaseTuple):
            return context.make_tuple(builder, kind, [read(item) for item in kind])
        return context.unpack_value(builder, kind, next_pointer(kind))

    return read(signature.return_type)


def keep(context, builder, signature, args):
    next_pointer = _pointers(context, builder, signature, args)

    def write(kind, value):
        if not isinstance(kind, types.BaseTuple):
            context.pack_value(builder, kind, value, next_pointer(kind))
            return
        for position, item in enumerate(kind):
            write(item, builder.extract_value(value, position))

    write(signature.args[4], args[4])
    return context.get_dummy_value()
