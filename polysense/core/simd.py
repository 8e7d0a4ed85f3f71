"""A SIMD vector type for numba, for the kernels whose loops the compiler will not vectorise by itself.

A vector has 16 lanes of float32, int32 or bool (a mask). Vectors take the usual operators, with each other or with
scalars, and LLVM splits them to fit whatever processor there is. `minimum`, `maximum`, `where`, `floor`, `sqrt`,
`to_int`, `to_float` and `gather` also take scalars, so that one function can serve one point or sixteen.

The public functions are numba intrinsics, which only compiled code can call. Python runs each one's body at compile
time, on the types of its arguments, to get a signature and a code generator. The first parameter, numba's typing
context, is left out of a call.

An index is into an array's flat, C-contiguous data. No bounds are checked, so pad arrays with `pad_to_width`.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16  # lanes in a vector

_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)
_LLVM_ELEMENT_TYPES = {types.float32: ir.FloatType(), types.int32: _INT32, types.boolean: ir.IntType(1)}
# For each of Python's operators, the IRBuilder methods for floats and for integers. None where there is none.
_BINARY_INSTRUCTIONS = {
    "add": ("fadd", "add"),
    "sub": ("fsub", "sub"),
    "mul": ("fmul", "mul"),
    "truediv": ("fdiv", None),
    "and": (None, "and_"),
    "or": (None, "or_"),
    "xor": (None, "xor"),
    "lshift": (None, "shl"),
    "rshift": (None, "lshr"),
}
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def pad_to_width(count: int) -> int:
    """Round a length up to a whole number of vectors.

    Args:
        count: The number of elements.
    """
    return count + -count % WIDTH


class SimdVector(types.Type):
    """The numba type of a vector of `WIDTH` lanes."""

    def __init__(self, dtype: Any) -> None:
        """Make the type.

        Args:
            dtype: The numba type of one lane: float32, int32 or boolean.
        """
        self.dtype = dtype
        super().__init__(f"SimdVector({dtype})")


def _llvm_vector_type(dtype: Any) -> Any:
    return ir.VectorType(_LLVM_ELEMENT_TYPES[dtype], WIDTH)


@register_model(SimdVector)
class _SimdModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: SimdVector) -> None:
        super().__init__(manager, vector_type, _llvm_vector_type(vector_type.dtype))


def _element_type(numba_type: Any) -> Any:
    return numba_type.dtype if isinstance(numba_type, SimdVector) else types.unliteral(numba_type)


def _any_float(*numba_types: Any) -> bool:
    return any(isinstance(_element_type(each), types.Float) for each in numba_types)


def _promote(*numba_types: Any) -> Any:
    """Return the type to which operands are converted: a vector if any is one, and of floats if any is."""
    vectors = [each for each in numba_types if isinstance(each, SimdVector)]
    if not vectors:
        return types.float64 if _any_float(*numba_types) else types.int64
    return SimdVector(types.float32) if _any_float(*numba_types) else vectors[0]


def _constant_indices(indices: Sequence[int]) -> Any:
    return ir.Constant(ir.VectorType(_INT32, len(indices)), list(indices))


def _shuffle(builder: Any, vector: Any, indices: Sequence[int]) -> Any:
    return builder.shuffle_vector(vector, vector, _constant_indices(indices))


def _broadcast(builder: Any, scalar: Any) -> Any:
    zeros = ir.Constant(ir.VectorType(scalar.type, WIDTH), None)
    first_lane = builder.insert_element(zeros, scalar, _INT32(0))
    return _shuffle(builder, first_lane, [0] * WIDTH)


def _cast(context: Any, builder: Any, value: Any, from_type: Any, to_type: Any) -> Any:
    if isinstance(from_type, SimdVector):
        if from_type == to_type:
            return value
        return builder.sitofp(value, context.get_value_type(to_type))
    scalar = context.cast(builder, value, from_type, _element_type(to_type))
    return _broadcast(builder, scalar) if isinstance(to_type, SimdVector) else scalar


def _compare(builder: Any, symbol: str, is_float: bool, a: Any, b: Any) -> Any:
    """Emit a comparison. One with a NaN is false."""
    if is_float:
        return builder.fcmp_ordered(symbol, a, b)
    return builder.icmp_signed(symbol, a, b)


def _register_operator(function: Any, emit: Callable[..., Any], gives_mask: bool) -> None:
    """Teach numba a binary operator on vectors. `emit(builder, is_float, a, b)` gets the promoted operands."""

    def infer_type(a: Any, b: Any) -> Any:
        if not (isinstance(a, SimdVector) or isinstance(b, SimdVector)):
            return None
        return SimdVector(types.boolean) if gives_mask else _promote(a, b)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        common = _promote(*signature.args)
        a = _cast(context, builder, values[0], signature.args[0], common)
        b = _cast(context, builder, values[1], signature.args[1], common)
        return emit(builder, _any_float(common), a, b)

    type_callable(function)(lambda context: infer_type)
    for operand_types in ((SimdVector, SimdVector), (SimdVector, types.Number), (types.Number, SimdVector)):
        lower_builtin(function, *operand_types)(generate)


def _register_arithmetic(name: str, float_instruction: str | None, integer_instruction: str | None) -> None:
    def emit(builder: Any, is_float: bool, a: Any, b: Any) -> Any:
        instruction = float_instruction if is_float else integer_instruction
        if instruction is None:
            raise TypeError(f"SIMD vectors of {'floats' if is_float else 'integers'} have no operator {name}")
        return getattr(builder, instruction)(a, b)

    _register_operator(getattr(operator, f"__{name}__"), emit, gives_mask=False)
    _register_operator(getattr(operator, f"__i{name}__"), emit, gives_mask=False)


def _register_comparison(symbol: str, function: Any) -> None:
    def emit(builder: Any, is_float: bool, a: Any, b: Any) -> Any:
        return _compare(builder, symbol, is_float, a, b)

    _register_operator(function, emit, gives_mask=True)


for _name, _instructions in _BINARY_INSTRUCTIONS.items():
    _register_arithmetic(_name, *_instructions)
for _symbol, _function in _COMPARISONS.items():
    _register_comparison(_symbol, _function)


def _define(
    return_type: Any, argument_types: tuple[Any, ...], cast_types: tuple[Any, ...], emit: Callable[..., Any]
) -> Any:
    """Return an intrinsic's signature and code generator, or None (no match) if an array is not C-contiguous.

    `emit` gets the IRBuilder, then each argument converted to its type in `cast_types`. An array comes as a pointer to
    its data.
    """
    if any(isinstance(each, types.Array) and each.layout != "C" for each in argument_types):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = []
        for value, from_type, to_type in zip(values, argument_types, cast_types, strict=True):
            if isinstance(from_type, types.Array):
                arguments.append(context.make_array(from_type)(context, builder, value).data)
            else:
                arguments.append(_cast(context, builder, value, from_type, to_type))
        result = emit(builder, *arguments)
        return context.get_dummy_value() if return_type is types.none else result

    return return_type(*argument_types), generate


def _vector_pointer(builder: Any, data: Any, offset: Any, llvm_type: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), llvm_type.as_pointer())


@intrinsic
def lane_indices(_: Any) -> Any:
    """Return the int32 vector 0, 1, ..., 15."""
    return _define(SimdVector(types.int32), (), (), lambda builder: _constant_indices(range(WIDTH)))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Load consecutive elements as a vector.

    Args:
        array: A C-contiguous array of float32 or int32.
        index: The flat index of the first element.
    """

    def emit(builder: Any, data: Any, offset: Any) -> Any:
        return builder.load(_vector_pointer(builder, data, offset, _llvm_vector_type(array.dtype)), align=4)

    return _define(SimdVector(array.dtype), (array, index), (array, types.intp), emit)


@intrinsic
def store(_: Any, array: Any, index: Any, values: Any) -> Any:
    """Store a vector in consecutive elements.

    Args:
        array: A C-contiguous array of float32 or int32.
        index: The flat index of the first element.
        values: A vector, or a scalar for every lane.
    """

    def emit(builder: Any, data: Any, offset: Any, vector: Any) -> None:
        builder.store(vector, _vector_pointer(builder, data, offset, vector.type), align=4)

    return _define(types.none, (array, index, values), (array, types.intp, SimdVector(array.dtype)), emit)


@intrinsic
def store_colours(_: Any, image: Any, pixel: Any, colours: Any, mask: Any) -> Any:
    """Store packed colours in consecutive pixels. Pixels that are masked off are rewritten with their own value.

    Args:
        image: (..., 3) C-contiguous uint8.
        pixel: The flat index of the first pixel.
        colours: An int32 vector. The low three bytes of a lane are a pixel's channels, the lowest first.
        mask: A mask of the lanes to store.
    """

    def emit(builder: Any, data: Any, first_pixel: Any, packed: Any, lane_mask: Any) -> None:
        four_bytes = builder.bitcast(packed, ir.VectorType(ir.IntType(8), 4 * WIDTH))
        new = _shuffle(builder, four_bytes, [i for i in range(4 * WIDTH) if i % 4 < 3])
        byte_mask = _shuffle(builder, lane_mask, [i // 3 for i in range(3 * WIDTH)])
        offset = builder.mul(first_pixel, first_pixel.type(3))
        pointer = _vector_pointer(builder, data, offset, new.type)
        old = builder.load(pointer, align=1)
        builder.store(builder.select(byte_mask, new, old), pointer, align=1)

    return _define(types.none, (image, pixel, colours, mask), (image, types.intp, colours, mask), emit)


@intrinsic
def gather(_: Any, array: Any, indices: Any) -> Any:
    """Load one element for each index.

    Args:
        array: A C-contiguous array, of float32 or int32 if `indices` is a vector.
        indices: An int32 vector of flat indices, none negative; or one index, which gives a scalar.
    """

    def emit_scalar(builder: Any, data: Any, offset: Any) -> Any:
        return builder.load(builder.gep(data, [offset]))

    def emit_vector(builder: Any, data: Any, offsets: Any) -> Any:
        result = ir.Constant(_llvm_vector_type(array.dtype), None)
        for lane in map(_INT32, range(WIDTH)):
            offset = builder.zext(builder.extract_element(offsets, lane), _INT64)
            result = builder.insert_element(result, emit_scalar(builder, data, offset), lane)
        return result

    cast_types = (array, _promote(indices))
    if isinstance(indices, SimdVector):
        return _define(SimdVector(array.dtype), (array, indices), cast_types, emit_vector)
    return _define(array.dtype, (array, indices), cast_types, emit_scalar)


@intrinsic
def where(_: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    """Select between two values in each lane, as `numpy.where` does.

    Args:
        mask: A mask, or one bool.
        if_true, if_false: Vectors or scalars. Both are evaluated.
    """
    if isinstance(mask, SimdVector):  # the result is then a vector, even of two scalars
        common = _promote(if_true, if_false, SimdVector(types.int32))
    else:
        common = _promote(if_true, if_false)
    return _define(common, (mask, if_true, if_false), (mask, common, common), ir.IRBuilder.select)


def _define_extremum(symbol: str, a_type: Any, b_type: Any) -> Any:
    common = _promote(a_type, b_type)

    def emit(builder: Any, a: Any, b: Any) -> Any:
        return builder.select(_compare(builder, symbol, _any_float(common), a, b), a, b)

    return _define(common, (a_type, b_type), (common, common), emit)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """Return the smaller value in each lane, or `b` where either is NaN.

    Args:
        a, b: Vectors or scalars.
    """
    return _define_extremum("<", a, b)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """Return the larger value in each lane, or `b` where either is NaN.

    Args:
        a, b: Vectors or scalars.
    """
    return _define_extremum(">", a, b)


def _define_llvm_function(name: str, argument_type: Any) -> Any:
    """Define a call of one of LLVM's own float functions: in float32 for a vector, and float64 for a scalar."""
    float_type = _promote(argument_type, types.float32)
    suffix = f"v{WIDTH}f32" if isinstance(argument_type, SimdVector) else "f64"

    def emit(builder: Any, x: Any) -> Any:
        function_type = ir.FunctionType(x.type, [x.type])
        function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}.{suffix}")
        return builder.call(function, [x])

    return _define(float_type, (argument_type,), (float_type,), emit)


@intrinsic
def floor(_: Any, x: Any) -> Any:
    """Round each lane down. The result is still a float.

    Args:
        x: A vector or a scalar.
    """
    return _define_llvm_function("floor", x)


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    """Return the square root of each lane.

    Args:
        x: A vector or a scalar.
    """
    return _define_llvm_function("sqrt", x)


@intrinsic
def to_int(_: Any, x: Any) -> Any:
    """Convert floats to integers, rounding towards zero.

    Args:
        x: A float vector, which gives int32 lanes; or a float, which gives an int64.
    """
    if isinstance(x, SimdVector):
        return_type = SimdVector(types.int32)
        llvm_type = _llvm_vector_type(types.int32)
    else:
        return_type = types.int64
        llvm_type = _INT64
    return _define(return_type, (x,), (x,), lambda builder, value: builder.fptosi(value, llvm_type))


@intrinsic
def to_float(_: Any, x: Any) -> Any:
    """Convert integers to floats.

    Args:
        x: A vector, which gives float32 lanes; or a scalar, which gives a float64.
    """
    float_type = _promote(x, types.float32)
    return _define(float_type, (x,), (float_type,), lambda builder, converted: converted)


def _define_reduction(vector_type: Any, combine: Callable[[Any, Any, Any], Any]) -> Any:
    """Define a tree reduction, which combines a vector's two halves until one lane is left."""

    def emit(builder: Any, vector: Any) -> Any:
        while vector.type.count > 1:
            half = vector.type.count // 2
            lower = _shuffle(builder, vector, range(half))
            upper = _shuffle(builder, vector, range(half, 2 * half))
            vector = combine(builder, lower, upper)
        return builder.extract_element(vector, _INT32(0))

    return _define(types.float32, (vector_type,), (vector_type,), emit)


@intrinsic
def reduce_sum(_: Any, x: Any) -> Any:
    """Return the sum of the lanes, as a float32.

    Args:
        x: A float vector.
    """
    return _define_reduction(x, ir.IRBuilder.fadd)


@intrinsic
def reduce_min(_: Any, x: Any) -> Any:
    """Return the smallest of the lanes, as a float32.

    Args:
        x: A float vector.
    """
    return _define_reduction(x, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@intrinsic
def reduce_any(_: Any, mask: Any) -> Any:
    """Return whether any lane is true.

    Args:
        mask: A mask, as a comparison of vectors gives.
    """

    def emit(builder: Any, lanes: Any) -> Any:
        bits = ir.IntType(WIDTH)
        return builder.icmp_unsigned("!=", builder.bitcast(lanes, bits), bits(0))

    return _define(types.boolean, (mask,), (mask,), emit)
