"""Lgamma and Digamma. Each has one method for registers or float32, and a coarser one for float16 over UB."""

import math
from collections.abc import Callable, Sequence

from ascend_emu.api.formula import Formula, Value, Values
from ascend_emu.api.routines.pointwise import unary
from ascend_emu.api.routines.series import floor, horner, quiet_nan, saturated
from ascend_emu.api.routines.sines import cosine, sine, tangent
from ascend_emu.dtypes import F16, F32, S32, DType
from ascend_emu.isa.enums import RoundMode
from ascend_emu.sizes.questions import up

Piece = tuple[float, Callable[[Value], Value]]  # a function, for arguments below that bound

# The vendor's figures. Those of its register form are largely fdlibm's.
# fmt: off
_RECIPROCAL = (0.00358751555905, -0.00547128543258, -0.0446271263063, 0.167317703366, -0.0421359799802,
               -0.655867278576, 0.577215373516)
_ROUND_ONE = (0.0458826646209, 0.103739671409, 0.122803635895, 0.127524212003, 0.143216684461, 0.169343575835,
              0.207407936454, 0.27058750391, 0.400685429573, 0.82246696949, 0.577215671539)
_ROUND_TWO = (4.95984932058e-5, -2.20894842641e-4, 5.41314249858e-4, -0.00120451697148, 0.00288425176404,
              -0.00738275796175, 0.0205813199282, -0.067352488637, 0.322467029095, 0.422784328461)
_PAST_THREE = ((-748.890319824, -12349.7421875, -41061.375, -48310.6640625, -143033.40625),
               (-259.250976562, -10777.1796875, -92685.046875, -206353.578125))
_STIRLING = (7.77830660809e-4, -0.00277765537612, 0.0833332762122)
_SINE = (-1.9574658654164523e-4, 0.00833270326256752, -0.16666662693023682)
_COSINE = (2.4279579520225525e-5, -0.0013887860113754869, 0.04166672751307488, -0.4999999701976776, 1)

_PAST_ONE = ((0.013381091853678766, 0.22896372806469245, 0.9777175279633727, 1.4549225013723477, 0.6328270640250934,
              -0.07721566490153287),
             (0.003217092422824239, 0.10422264559336913, 0.7692851504566728, 2.128489763798934, 2.4559779371304113, 1))
_MINIMUM = 1.4616321449683622, -0.12148629053584961, -3.638676997039505e-18  # where it lies; its value, in two parts
_ROUND_MINIMUM = (
    (3.1563207090362595e-4, -0.0014034646998923284, 0.006100538702462913, -0.032788541075985965, 0.48383612272381005),
    (-3.1275416837512086e-4, 8.81081882437654e-4, -0.0036845201678113826, 0.01797067508118204, -0.1475877229945939),
    (3.355291926355191e-4, -5.385953053567405e-4, 0.0022596478090061247, -0.010314224129834144, 0.06462494023913339),
)
_MINIMUM_ERROR = (1.08704044e-7, -6.47978282e-7, 1.45738871e-6, -1.47723704e-6, 5.73642027e-7)
_PAST_TWO = ((3.194753265841009e-5, 0.0018402845140733772, 0.02664227030336386, 0.14635047265246445, 0.325778796408931,
              0.21498241596060885, -0.07721566490153287),
             (7.326684307446256e-6, 7.779424963818936e-4, 0.01864591917156529, 0.17193386563280308, 0.7219355475671381,
              1.3920053346762105, 1))
_LONG_STIRLING = (-0.0016309293409657527, 8.363399189962821e-4, -5.9518755745034e-4, 7.936505586430196e-4,
                  -0.0027777777772877554, 0.08333333333333297)

_BERNOULLI = (691 / 32760, 1 / 132, 1 / 240, 1 / 252, 1 / 120, 1 / 12)
_TANGENT = (0.0093383789065, 0.00326538085938, 0.0242919921875, 0.053466796875, 0.133377909660, 0.333332300186)
# fmt: on


def _piecewise(v: Values, a: Value, pieces: Sequence[Piece], beyond: Value) -> Value:
    for bound, function in reversed(pieces):
        beyond = v.Select(a < bound, function(a), beyond)
    return beyond


def _positive_over_ub(v: Values, a: Value) -> Value:
    def stirling(a: Value) -> Value:
        half, inverse = (a - 0.5) * (v.Ln(a) * 0.5), v.Reciprocal(a)
        return horner(inverse * inverse, _STIRLING) * inverse + 0.91893851757 + half + half - a

    pieces: list[Piece] = [
        (0.7, lambda a: v.Ln(horner(a, _RECIPROCAL) * a * a + a) * -1),
        (1.5, lambda a: horner(a * -1 + 1, _ROUND_ONE) * (a * -1 + 1)),
        (3, lambda a: horner(a - 2, _ROUND_TWO) * (a - 2)),
        (5.8, lambda a: horner(a - 3, _PAST_THREE[0]) / horner(a - 3, _PAST_THREE[1]) + (a - 3)),
        (math.inf, stirling),
    ]
    return _piecewise(v, a, pieces, a)


def _lgamma_over_ub(v: Values, x: Value) -> Value:
    a = abs(x)
    y = _positive_over_ub(v, a)
    quarters = floor(v, a + a + 0.5)
    is_odd, angle = quarters - floor(v, quarters * 0.5) * 2 >= 0.5, (quarters * -0.5 + a) * math.pi
    square = angle * angle
    product = abs(v.Select(is_odd, horner(square, _COSINE), horner(square, _SINE) * square * angle + angle)) * a
    reflected = v.Ln(product) * -1 + 1.1447298526763916 + y * -1
    reflected = v.Select(v.Differs(floor(v, a), a) & (product < math.inf), reflected, math.inf)
    return v.Select(x < 0, v.Select(a < 1e-19, v.Ln(a) * -1, reflected), y) + 0


def _lgamma_of_half(v: Values, x: Value) -> Value:
    def positive(a: Value) -> Value:
        """Nemes' formula at a + 4, brought back by the recurrence."""
        inverse = 1 / (t := a + 4)
        root = v.Ln(inverse * math.pi * 2) * 0.5
        y = (v.Ln(1 / (t * 12 + inverse * -0.1) + t) - 1) * t + root
        return y - (v.Ln(a) + v.Ln(a + 1) + v.Ln(a + 2) + v.Ln(a + 3))

    reflected = positive(x * -1 + 1) * -1 + v.Ln(math.pi / abs(sine(v, (x - floor(v, x)) * math.pi)))
    return v.Select(abs(x) >= 65504, 655040, v.Select(x < 0, reflected, positive(x)) + 0)


def _past_one(t: Value) -> Value:
    return horner(t, _PAST_ONE[0]) * t / horner(t, _PAST_ONE[1]) + t * -0.5


def _below_one(a: Value) -> Value:
    t, q = a - 1.0348905219959115, 0.20700451798849123 / a
    f = -0.577911391162728 / (-0.3713263607336305 - q)
    return (0.10589227895856956 - (-1.7736742652812825 / (f - (q + 1.8253839945289898)) + f) * t) * (
        q - 0.3808607740435038
    ) - t


def _round_minimum(a: Value) -> Value:
    t = a - _MINIMUM[0]
    first, second, third = (horner(t * t * t, each) for each in _ROUND_MINIMUM)
    y = t * t * first - (_MINIMUM[2] - (t * third + second) * (t * t * t))
    return y + _MINIMUM[1] + horner(a, _MINIMUM_ERROR)


def _below_two(a: Value) -> Value:
    below = 4.56346777685429 - a / -2.351768784938553 + 11.072315459770081 / (a - 2)
    return (a - 2) * ((a + 1.5704527182920263) / below + 0.422784325282832)


def _above_two(a: Value) -> Value:
    t = (shifted := a - 0.9987077407790342) - 1.0012922592272755
    q = 1.7427676919841077 / (shifted / t)
    return t / (2.4477420497054303 - (q + 0.18634242386907246 / (2.2595210499965988 - q)))


def _below_two_and_a_half(a: Value) -> Value:
    t, q = a - 2.0000069063575214, -0.08525477083158943 - -0.7681154946764155 / (a * -1 - 1.7452430203554998)
    return t * (0.5071375856257216 - q * (q + t))


def _below_three(a: Value) -> Value:
    first, second = -2.225444571099429, -2.7949471270267456
    q = 0.14449865133660186 / (a * -1 + 0.2566236573575009 + first) - 0.017787316457839795
    total = q + (a + (a + first + second))
    return a + first - total * q * (total + second)


def _sine_of_half_turns(t: Value) -> Value:
    """For t up to a half."""
    offset, square = 0.9452154240716536, t * t
    c = (b := square * 0.27798021173736565) - offset
    inner = ((c + 0.96602443393936) * c - 0.01134864151666764) * -3.605483266634817 + b - 5.189778155221027
    return (offset - (inner * square + 1.323678940948241) * c + offset) * t


def _lgamma_in_registers(v: Values, x: Value) -> Value:
    def by_recurrence(a: Value) -> Value:
        t, product = a - floor(v, a), v.Duplicate(1, F32)
        for step in range(2, 7):
            product = v.Select(floor(v, a) > step, product * (t + step), product)
        return t * 0.5 + horner(t, _PAST_TWO[0]) * t / horner(t, _PAST_TWO[1]) + v.Ln(product)

    def stirling(a: Value) -> Value:
        return horner(1 / a * (1 / a), _LONG_STIRLING) * (1 / a) + 0.4189385332046727 + (v.Ln(a) - 1) * (a - 0.5)

    pieces: list[Piece] = [
        (0.23163998, lambda a: v.Select(a <= 2.0**-70, v.Ln(a) * -1, _past_one(a) - v.Ln(a))),
        (0.7, _below_one),
        (1.2316322, lambda a: v.Select(a == 1, 0, _past_one(a - 1))),
        (1.7316313, _round_minimum),
        (2, _below_two),
        (2.2, _above_two),
        (2.5, _below_two_and_a_half),
        (3, _below_three),
        (8, by_recurrence),
        (2.0**58, stirling),
    ]
    a = abs(x)
    y, fraction = _piecewise(v, a, pieces, (v.Ln(a) - 1) * x), a - floor(v, a)
    sin = _sine_of_half_turns(v.Select(fraction < 0.5, fraction, 1 - fraction))
    y = v.Select(x < -(2.0**-70), math.log(math.pi) - v.Ln(abs(sin)) - v.Ln(a) - y, y)
    return v.Select(x == x, v.Select(x == -math.inf, math.inf, y), quiet_nan(v))


@Formula
def lgamma(v: Values, x: Value) -> Value:
    """dst = ln |gamma(src)|."""
    method = _lgamma_in_registers if v.in_registers else _lgamma_of_half if x.dtype == F16 else _lgamma_over_ub
    return saturated(v, method(v, v.Widen(x)), x.dtype)


def _by_steps(v: Values, x: Value, steps: int) -> Value:
    """The asymptotic series so many steps on, brought back by the recurrence."""
    inverse = 1 / (x + steps)
    y, square = v.Ln(x + steps) - inverse * 0.5, inverse * inverse
    if steps == 3:
        y = y - square * (1 / 12) - square * square * (1 / 120) - square * square * square * (1 / 252)
    else:
        series = square * (1 / 12)
        for term in _BERNOULLI:
            series = square * (term - series)
        y = y - series
    total = 1 / x
    for step in range(1, steps):
        total = total + 1 / (x + step)
    return y - total


def _reflection(v: Values, x: Value) -> Value:
    """-pi / tan(pi x)."""
    quarters = v.Cast(x + x, S32, RoundMode.CAST_ROUND)
    angle = (x + x - v.Cast(quarters, F32)) * (math.pi / 2)
    tan = horner(angle * angle, _TANGENT) * (angle * angle) * angle + angle
    return v.Select(v.Cast(quarters & 1, F32) < 0.5, -1 / tan, tan) * math.pi


@Formula
def digamma(v: Values, x: Value) -> Value:
    """dst = the derivative of ln gamma at src."""
    steps, x = 3 if x.dtype == F16 and not v.in_registers else 10, v.Widen(x)
    if steps == 10:
        reflected = _by_steps(v, x * -1 + 1, steps) + _reflection(v, x)
    else:
        angle = (x - floor(v, x)) * math.pi
        cotangent = math.pi / tangent(v, angle)
        cotangent = v.Select(x < -1e-4, cotangent, cosine(v, angle) * math.pi / sine(v, x * -math.pi))
        reflected = _by_steps(v, x * -1 + 1, steps) - cotangent
    reflected = v.Select((x <= -(2.0**23)) | (x == v.Truncate(x, RoundMode.CAST_ROUND)), math.nan, reflected)
    return v.Select(x < 0, reflected, _by_steps(v, x, steps)) + 0


def _two_planes_of_half(dtype: DType, count: int, available: int, is_second: bool) -> int:
    return 4 * (up(count, 16) + count) if dtype == F16 else 0


Lgamma = unary("Lgamma", lgamma, in_registers=lambda dtype, count, available, is_second: 4 * count)
Digamma = unary("Digamma", digamma, in_registers=_two_planes_of_half)
