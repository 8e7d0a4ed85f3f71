"""Sixteen numbers at once, for the kernels whose loops the compiler will not vectorise by itself.

Lanes hold float32, int32 or truth values. They take the usual operators, with each other or with plain numbers, and
LLVM splits them to fit whatever processor there is. `least`, `most`, `where`, `floor`, `root`, `whole`, `real` and
`gather` also take plain numbers, so that one function can serve one point or sixteen.

An index is into an array's flat, contiguous data. Nothing checks it, so arrays are padded to a whole number of lanes.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
_HELD = {types.float32: ir.FloatType(), types.int32: ir.IntType(32), types.boolean: ir.IntType(1)}


def pad_to_width(count: int) -> int:
    return count + -count % WIDTH


class SimdVector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(SimdVector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: SimdVector) -> None:
        super().__init__(manager, kind, ir.VectorType(_HELD[kind.dtype], WIDTH))


def _element(kind: Any) -> Any:
    return kind.dtype if isinstance(kind, SimdVector) else types.unliteral(kind)


def _is_real(*kinds: Any) -> bool:
    return any(isinstance(_element(kind), types.Float) for kind in kinds)


def _common(*kinds: Any) -> Any:
    """The type that operands are brought to."""
    wide = [kind for kind in kinds if isinstance(kind, SimdVector)]
    if not wide:
        return types.float64 if _is_real(*kinds) else types.int64
    return SimdVector(types.float32) if _is_real(*kinds) else wide[0]


def _numbered(order: Any) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(32), len(order)), list(order))


def _spread(builder: Any, value: Any) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, WIDTH), None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, _numbered([0] * WIDTH))


def _cast(context: Any, builder: Any, value: Any, kind: Any, to: Any) -> Any:
    if isinstance(kind, SimdVector):
        return value if kind == to else builder.sitofp(value, context.get_value_type(to))
    value = context.cast(builder, value, kind, _element(to))
    return _spread(builder, value) if isinstance(to, SimdVector) else value


def _llvm(builder: Any, name: str, gives: Any, *values: Any) -> Any:
    kind = ir.FunctionType(gives, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values)


def _operator(function: Any, on_reals: str, on_integers: str) -> None:
    comparing = not on_integers.isidentifier()

    def typer(a: Any, b: Any) -> Any:
        if isinstance(a, SimdVector) or isinstance(b, SimdVector):
            return SimdVector(types.boolean) if comparing else _common(a, b)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        to = _common(*signature.args)
        a, b = (_cast(context, builder, *each, to) for each in zip(values, signature.args, strict=True))
        if comparing:
            return (builder.fcmp_ordered if _is_real(to) else builder.icmp_signed)(on_integers, a, b)
        return getattr(builder, on_reals if _is_real(to) else on_integers)(a, b)

    type_callable(function)(lambda context: typer)
    for kinds in ((SimdVector, SimdVector), (SimdVector, types.Number), (types.Number, SimdVector)):
        lower_builtin(function, *kinds)(build)


for _name, *_instructions in (
    ("add", "fadd", "add"),
    ("sub", "fsub", "sub"),
    ("mul", "fmul", "mul"),
    ("truediv", "fdiv", "none"),
    ("and", "none", "and_"),
    ("or", "none", "or_"),
    ("xor", "none", "xor"),
    ("lshift", "none", "shl"),
    ("rshift", "none", "lshr"),
):
    for _form in (f"__{_name}__", f"__i{_name}__"):
        _operator(getattr(operator, _form), *_instructions)
for _name, _sign in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">=")):
    _operator(getattr(operator, _name), _sign, _sign)


def _typed(gives: Any, takes: tuple[Any, ...], to: tuple[Any, ...], build: Callable[..., Any]) -> Any:
    """An intrinsic's signature and code. `build` gets the builder, then each argument as its type in `to`; an array
    comes as a pointer to its data."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else _cast(context, builder, value, kind, wanted)
            for value, kind, wanted in zip(values, takes, to, strict=True)
        ]
        found = build(builder, *given)
        return context.get_dummy_value() if gives is types.none else found

    if all(kind.layout == "C" for kind in takes if isinstance(kind, types.Array)):
        return gives(*takes), generate


def _at(builder: Any, data: Any, index: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), kind.as_pointer())


@intrinsic
def lane_indices(_: Any) -> Any:
    """0 to 15."""
    return _typed(SimdVector(types.int32), (), (), lambda builder: _numbered(range(WIDTH)))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def build(builder: Any, data: Any, at: Any) -> Any:
        return builder.load(_at(builder, data, at, ir.VectorType(_HELD[array.dtype], WIDTH)), align=4)

    return _typed(SimdVector(array.dtype), (array, index), (array, types.intp), build)


@intrinsic
def store(_: Any, array: Any, index: Any, values: Any) -> Any:
    def build(builder: Any, data: Any, at: Any, lanes: Any) -> None:
        builder.store(lanes, _at(builder, data, at, lanes.type), align=4)

    return _typed(types.none, (array, index, values), (array, types.intp, SimdVector(array.dtype)), build)


@intrinsic
def store_colours(_: Any, image: Any, pixel: Any, colours: Any, wanted: Any) -> Any:
    """The low three bytes of each wanted lane, as a pixel of an image of bytes. The other pixels are rewritten."""

    def build(builder: Any, data: Any, at: Any, lanes: Any, mask: Any) -> None:
        octets = builder.bitcast(lanes, ir.VectorType(ir.IntType(8), 4 * WIDTH))
        new = builder.shuffle_vector(octets, octets, _numbered([i for i in range(4 * WIDTH) if i % 4 < 3]))
        mask = builder.shuffle_vector(mask, mask, _numbered([i // 3 for i in range(3 * WIDTH)]))
        place = _at(builder, data, builder.mul(at, at.type(3)), new.type)
        builder.store(builder.select(mask, new, builder.load(place, align=1)), place, align=1)

    return _typed(types.none, (image, pixel, colours, wanted), (image, types.intp, colours, wanted), build)


@intrinsic
def gather(_: Any, array: Any, indices: Any) -> Any:
    def build(builder: Any, data: Any, at: Any) -> Any:
        if not isinstance(indices, SimdVector):
            return builder.load(builder.gep(data, [at]))
        found = ir.Constant(ir.VectorType(_HELD[array.dtype], WIDTH), None)
        for lane in map(ir.IntType(32), range(WIDTH)):
            place = builder.zext(builder.extract_element(at, lane), ir.IntType(64))
            found = builder.insert_element(found, builder.load(builder.gep(data, [place])), lane)
        return found

    gives = SimdVector(array.dtype) if isinstance(indices, SimdVector) else array.dtype
    return _typed(gives, (array, indices), (array, _common(indices)), build)


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    to = _common(chosen, otherwise, *[SimdVector(types.int32)] * isinstance(mask, SimdVector))
    return _typed(to, (mask, chosen, otherwise), (mask, to, to), ir.IRBuilder.select)


def _extreme(sign: str, a: Any, b: Any) -> Any:
    def build(builder: Any, x: Any, y: Any) -> Any:
        return builder.select((builder.fcmp_ordered if _is_real(a, b) else builder.icmp_signed)(sign, x, y), x, y)

    return _typed(to := _common(a, b), (a, b), (to, to), build)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """`b`, where `a` is NaN. So does `most`."""
    return _extreme("<", a, b)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _extreme(">", a, b)


def _maths(name: str, kind: Any) -> Any:
    to, suffix = _common(kind, types.float32), f"v{WIDTH}f32" if isinstance(kind, SimdVector) else "f64"
    return _typed(to, (kind,), (to,), lambda builder, x: _llvm(builder, f"{name}.{suffix}", x.type, x))


@intrinsic
def floor(_: Any, x: Any) -> Any:
    return _maths("floor", x)


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    return _maths("sqrt", x)


@intrinsic
def to_int(_: Any, x: Any) -> Any:
    """As an integer, rounded towards zero."""
    wide = isinstance(x, SimdVector)
    gives, held = (
        (SimdVector(types.int32), ir.VectorType(ir.IntType(32), WIDTH)) if wide else (types.int64, ir.IntType(64))
    )
    return _typed(gives, (x,), (x,), lambda builder, value: builder.fptosi(value, held))


@intrinsic
def to_float(_: Any, x: Any) -> Any:
    return _typed(to := _common(x, types.float32), (x,), (to,), lambda builder, value: value)


def _folded(x: Any, join: Callable[[Any, Any, Any], Any]) -> Any:
    def build(builder: Any, lanes: Any) -> Any:
        while half := lanes.type.count // 2:
            halves = (builder.shuffle_vector(lanes, lanes, _numbered(range(at, at + half))) for at in (0, half))
            lanes = join(builder, *halves)
        return builder.extract_element(lanes, ir.IntType(32)(0))

    return _typed(types.float32, (x,), (x,), build)


@intrinsic
def reduce_sum(_: Any, x: Any) -> Any:
    return _folded(x, ir.IRBuilder.fadd)


@intrinsic
def reduce_min(_: Any, x: Any) -> Any:
    return _folded(x, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@intrinsic
def reduce_any(_: Any, mask: Any) -> Any:
    def build(builder: Any, lanes: Any) -> Any:
        return builder.icmp_unsigned("!=", builder.bitcast(lanes, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))

    return _typed(types.boolean, (mask,), (mask,), build)
