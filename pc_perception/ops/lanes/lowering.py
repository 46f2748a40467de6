"""The types and LLVM instructions behind lanes. Writing a kernel takes no knowledge of this."""

import operator
from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from pc_perception.ops.lanes.functions import (
    LANES,
    as_bits,
    filled,
    lane_count,
    lane_sum,
    lowest_bit,
    run_from,
    runs,
    truncated,
)

FAST = "contract", "reassoc", "nsz", "arcp"


class Lanes(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


class Run(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Run({width})")


class Runs(types.SimpleIteratorType):
    def __init__(self, width: int) -> None:
        super().__init__(f"Runs({width})", Run(width))


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, kind.width))


@register_model(Run)
class _RunModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Run) -> None:
        super().__init__(manager, kind, cgutils.intp_t)


@register_model(Runs)
class _RunsModel(models.StructModel):
    def __init__(self, manager: Any, kind: Runs) -> None:
        members = [("next", types.EphemeralPointer(types.intp)), ("count", types.intp)]
        super().__init__(manager, kind, members)


def _define(function: Any, result: Callable[..., Any], *forms: tuple) -> Callable[[Any], Any]:
    """`result` maps the arguments' types to the result's, or to None if the call is not ours."""

    @infer_global(function)
    class Template(AbstractTemplate):
        key, prefer_literal = function, True

        def generic(self, given: tuple, keywords: dict) -> Any:
            fits = any(len(given) == len(f) and all(map(isinstance, given, f)) for f in forms)
            kind = result(*given) if fits else None
            return kind and kind(*given)

    def register(emit: Any) -> Any:
        for form in forms:
            lower_builtin(function, *form)(emit)
        return emit

    return register


# Making runs.


def _width(given: Any = None) -> int:
    return LANES if given is None else given.literal_value


_INDEX_AND_WIDTH = (types.Integer,), (types.Integer, types.IntegerLiteral)


@_define(runs, lambda _, *width: Runs(_width(*width)), *_INDEX_AND_WIDTH)
def _runs(context: Any, builder: Any, call: Any, values: Any) -> Any:
    state = cgutils.create_struct_proxy(call.return_type)(context, builder)
    state.next = cgutils.alloca_once_value(builder, cgutils.intp_t(0))
    state.count = context.cast(builder, values[0], call.args[0], types.intp)
    return state._getvalue()


@lower_builtin("iternext", Runs)
@iternext_impl(RefType.UNTRACKED)
def _next_run(context: Any, builder: Any, call: Any, values: Any, result: Any) -> None:
    state = cgutils.create_struct_proxy(call.args[0])(context, builder, values[0])
    start, width = builder.load(state.next), cgutils.intp_t(call.args[0].yield_type.width)
    last = builder.sub(state.count, width)
    result.set_valid(builder.icmp_signed("<", start, state.count))
    result.yield_(builder.select(builder.icmp_signed("<", start, last), start, last))
    builder.store(builder.add(start, width), state.next)


@_define(run_from, lambda _, *width: Run(_width(*width)), *_INDEX_AND_WIDTH)
def _run_from(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return context.cast(builder, values[0], call.args[0], types.intp)


# Arithmetic. As in torch, a plain number does not widen the lanes that it meets.


def _common(*kinds: Any) -> Lanes:
    first = next(each for each in kinds if isinstance(each, Lanes))
    is_real = any(isinstance(getattr(each, "dtype", each), types.Float) for each in kinds)
    return Lanes(types.float32 if is_real else first.dtype, first.width)


def _converted(context: Any, builder: Any, value: Any, kind: Any, wanted: Lanes) -> Any:
    vector = context.get_value_type(wanted)
    if not isinstance(kind, Lanes):
        lane = context.cast(builder, value, kind, wanted.dtype)
        first = builder.insert_element(vector(ir.Undefined), lane, cgutils.int32_t(0))
        return builder.shuffle_vector(
            first, first, ir.VectorType(cgutils.int32_t, wanted.width)(None)
        )
    if kind == wanted:
        return value
    return (builder.uitofp if kind.dtype == types.boolean else builder.sitofp)(value, vector)


def _alike(context: Any, builder: Any, values: Any, kinds: Any, wanted: Lanes) -> list[Any]:
    return [_converted(context, builder, *each, wanted) for each in zip(values, kinds, strict=True)]


def _llvm(builder: Any, name: str, values: Any, result: Any = None) -> Any:
    lanes = values[-1]
    kind = ir.FunctionType(result or lanes.type, [each.type for each in values])
    suffix = f"v{lanes.type.count}{lanes.type.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
    return builder.call(function, values, fastmath=("nnan", *FAST) if result else ())


_OPERANDS = Lanes, types.Number
_PAIRS = [pair for pair in product(_OPERANDS, repeat=2) if Lanes in pair]


def _arithmetic(functions: Iterable[Any], on_reals: str, on_integers: str) -> None:
    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        a, b = _alike(context, builder, values, call.args, call.return_type)
        if call.return_type.dtype == types.float32:
            return getattr(builder, on_reals)(a, b, flags=FAST)
        return getattr(builder, on_integers)(a, b)

    for function in functions:
        _define(function, _common, *_PAIRS)(emit)


def _comparison(function: Any, sign: str, picks: bool = False) -> None:
    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        common = _common(*call.args)
        a, b = _alike(context, builder, values, call.args, common)
        compare = builder.fcmp_ordered if common.dtype == types.float32 else builder.icmp_signed
        return builder.select(compare(sign, a, b), b, a) if picks else compare(sign, a, b)

    def result(a: Any, b: Any) -> Lanes:
        return _common(a, b) if picks else Lanes(types.boolean, _common(a, b).width)

    _define(function, result, *_PAIRS)(emit)


_arithmetic([operator.add, operator.iadd], "fadd", "add")
_arithmetic([operator.sub], "fsub", "sub")
_arithmetic([operator.mul], "fmul", "mul")
_arithmetic([operator.truediv], "fdiv", "")
_arithmetic([operator.and_, operator.iand], "", "and_")
_arithmetic([operator.or_], "", "or_")
_comparison(operator.lt, "<")
_comparison(operator.le, "<=")
_comparison(operator.eq, "==")
_comparison(operator.ge, ">=")
_comparison(operator.gt, ">")
# These pick the second operand if the comparison holds, so a NaN in the first passes through.
_comparison(torch.clamp_max, ">", picks=True)
_comparison(torch.clamp_min, "<", picks=True)
_comparison(torch.minimum, ">", picks=True)
_comparison(torch.maximum, "<", picks=True)
_comparison(max, "<", picks=True)


def _unary(function: Any, name: str) -> None:
    _define(function, _common, (Lanes,))(
        lambda _, builder, call, values: _llvm(builder, name, values)
    )


_unary(abs, "fabs")
_unary(torch.sqrt, "sqrt")
_unary(torch.floor, "floor")


@_define(torch.where, lambda _, a, b: _common(a, b), *((Lanes, *pair) for pair in _PAIRS))
def _where(context: Any, builder: Any, call: Any, values: Any) -> Any:
    options = _alike(context, builder, values[1:], call.args[1:], call.return_type)
    return builder.select(values[0], *options)


@_define(
    filled,
    lambda _, *width: Lanes(types.float32, _width(*width)),
    (types.Number,),
    (types.Number, types.IntegerLiteral),
)
def _filled(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return _converted(context, builder, values[0], call.args[0], call.return_type)


@_define(truncated, lambda lanes: Lanes(types.int32, lanes.width), (Lanes,))
def _truncated(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return builder.fptosi(values[0], context.get_value_type(call.return_type))


# From lanes to one number.


def _reduction(function: Any, name: str, *start: Any) -> None:
    @_define(function, lambda _: types.float32, (Lanes,))
    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return _llvm(builder, f"vector.reduce.{name}", [*start, *values], ir.FloatType())


_reduction(torch.amin, "fmin")
_reduction(torch.amax, "fmax")
_reduction(lane_sum, "fadd", ir.FloatType()(0))


@_define(as_bits, lambda _: types.intp, (Lanes,))
def _as_bits(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return builder.zext(builder.bitcast(values[0], ir.IntType(call.args[0].width)), cgutils.intp_t)


@_define(lane_count, lambda _: types.intp, (Lanes,))
def _lane_count(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return builder.ctpop(_as_bits(context, builder, call, values))


@_define(lowest_bit, lambda _: types.intp, (types.Integer,))
def _lowest_bit(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return builder.cttz(
        context.cast(builder, values[0], call.args[0], types.intp), cgutils.false_bit
    )


# Indexing, of arrays with one axis. A run needs a contiguous one.


def _indexed(array: Any, index: Any) -> Lanes | None:
    fits = array.ndim == 1 and (array.layout == "C" or isinstance(index, Lanes))
    return Lanes(array.dtype, index.width) if fits else None


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    array = context.make_array(kind)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, kind, array, [index])


def _run_address(context: Any, builder: Any, call: Any, values: Any) -> Any:
    vector = ir.VectorType(context.get_data_type(call.args[0].dtype), call.args[1].width)
    first = _address(context, builder, call.args[0], *values[:2])
    return builder.bitcast(first, vector.as_pointer())


@_define(operator.getitem, _indexed, (types.Array, Run))
def _load(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return builder.load(_run_address(context, builder, call, values), align=1)


@_define(operator.getitem, _indexed, (types.Array, Lanes))
def _gather(context: Any, builder: Any, call: Any, values: Any) -> Any:
    lanes = context.get_value_type(call.return_type)(ir.Undefined)
    for lane in map(cgutils.int32_t, range(call.return_type.width)):
        index = builder.sext(builder.extract_element(values[1], lane), cgutils.intp_t)
        value = builder.load(_address(context, builder, call.args[0], values[0], index))
        lanes = builder.insert_element(lanes, value, lane)
    return lanes


def _stored(array: Any, run: Any, lanes: Any) -> Any:
    fits = _indexed(array, run) and type(array.dtype) is type(lanes.dtype)
    return types.none if fits and run.width == lanes.width else None


@_define(operator.setitem, _stored, (types.Array, Run, Lanes))
def _store(context: Any, builder: Any, call: Any, values: Any) -> Any:
    address = _run_address(context, builder, call, values)
    # A boolean takes a byte in memory, and integers may be stored narrower.
    resize = builder.zext if call.args[2].dtype == types.boolean else builder.trunc
    builder.store(resize(values[2], address.type.pointee), address, align=1)
    return context.get_dummy_value()
