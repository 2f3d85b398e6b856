// The runs in which the scalar unit's share matters. They are in C++, since only its arithmetic is counted.

#include "kernel_operator.h"
using namespace AscendC;

// A double-buffered queue, with the array at its other end.
template <typename T, TPosition position> struct Stream {
    TQue<position, 1> queue;
    GlobalTensor<T> array;
    uint32_t count;

    __aicore__ Stream(TPipe& pipe, GM_ADDR address, uint32_t tile, uint8_t buffers = 2) : count(tile) {
        array.SetGlobalBuffer((__gm__ T*)address);
        pipe.InitBuffer(queue, buffers, tile * sizeof(T));
    }
    __aicore__ DataCopyExtParams Burst() { return {1, uint32_t(count * sizeof(T)), 0, 0, 0}; }
    __aicore__ LocalTensor<T> Blank() { return queue.template AllocTensor<T>(); }
    __aicore__ void Free(LocalTensor<T> tile) { queue.FreeTensor(tile); }
    __aicore__ LocalTensor<T> Load(uint32_t at) {
        LocalTensor<T> tile = Blank();
        DataCopyPad(tile, array[at], Burst(), DataCopyPadExtParams<T>{});
        queue.EnQue(tile);
        return queue.template DeQue<T>();
    }
    __aicore__ void Store(uint32_t at, LocalTensor<T> tile) {
        queue.EnQue(tile);
        tile = queue.template DeQue<T>();
        DataCopyPad(array[at], tile, Burst());
        Free(tile);
    }
};
template <typename T> using In = Stream<T, TPosition::VECIN>;
template <typename T> using Out = Stream<T, TPosition::VECOUT>;

template <typename T> __aicore__ LocalTensor<T> Scratch(TPipe& pipe, uint32_t count) {
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, count * sizeof(T));
    return buffer.Get<T>();
}

template <HardEvent event> __aicore__ void Await() {
    SetFlag<event>(EVENT_ID7);
    WaitFlag<event>(EVENT_ID7);
}

// y = 1 - x on bytes, by way of float16. `split` holds each core's tiles, and those of all.
__global__ __aicore__ void negate(GM_ADDR x, GM_ADDR y, __gm__ uint32_t* split) {
    constexpr uint32_t TILE = 8192;
    TPipe pipe;
    In<uint8_t> xs(pipe, x, TILE);
    Out<uint8_t> ys(pipe, y, TILE);
    auto wide = Scratch<half>(pipe, 3 * TILE), ones = wide[TILE], difference = wide[2 * TILE];
    const uint32_t share = split[0], tiles = split[1], first = GetBlockIdx() * share;
    for (uint32_t tile = first; tile < first + share && tile < tiles; tile++) {
        auto source = xs.Load(tile * TILE), result = ys.Blank();
        Cast(wide, source, RoundMode::CAST_NONE, TILE);
        Duplicate(ones, half(1), TILE);
        Sub(difference, ones, wide, TILE);
        Cast(result, difference, RoundMode::CAST_NONE, TILE);
        xs.Free(source);
        ys.Store(tile * TILE, result);
    }
}

// y = (a == b), a byte for each element.
__global__ __aicore__ void unpack_bits(GM_ADDR a, GM_ADDR b, GM_ADDR y, uint32_t count) {
    TPipe pipe;
    In<half> as(pipe, a, count), bs(pipe, b, count);
    Out<uint8_t> ys(pipe, y, count);
    auto left = as.Load(0), right = bs.Load(0);
    auto result = ys.Blank();
    for (uint32_t at = 0; at < count; at += 128) {
        auto bits = result[at];
        Compare(bits, left[at], right[at], CMPMODE::EQ, 128);
        for (int32_t byte = 15; byte >= 0; byte--) {
            const uint8_t packed = bits.GetValue(byte);
            for (uint32_t bit = 0; bit < 8; bit++) {
                bits.SetValue(byte * 8 + bit, packed >> bit & 1);
            }
        }
    }
    ys.Store(0, result);
    as.Free(left);
    bs.Free(right);
}

// y = flag ? a : b
__global__ __aicore__ void choose(GM_ADDR flag, GM_ADDR a, GM_ADDR b, GM_ADDR y, uint32_t count) {
    TPipe pipe;
    In<uint8_t> flags(pipe, flag, count);
    In<half> as(pipe, a, count), bs(pipe, b, count);
    Out<half> ys(pipe, y, count);
    auto given = flags.Load(0);
    auto left = as.Load(0), right = bs.Load(0), result = ys.Blank();
    Cast(result, given, RoundMode::CAST_NONE, count);
    for (uint32_t i = 0; i < count; i++) {
        const float test = result.GetValue(i);
        const half first = left.GetValue(i), second = right.GetValue(i);
        result.SetValue(i, test != 0.0f ? first : second);
    }
    ys.Store(0, result);
    flags.Free(given);
    as.Free(left);
    bs.Free(right);
}

// y = the elements of a and b in turn, four pairs at a time.
template <typename T, typename Pair>
__global__ __aicore__ void interleave(GM_ADDR a, GM_ADDR b, GM_ADDR y, uint32_t count) {
    TPipe pipe;
    In<T> as(pipe, a, count), bs(pipe, b, count);
    Out<Pair> ys(pipe, y, count);
    auto low = as.Load(0), high = bs.Load(0);
    auto result = ys.Blank();
    constexpr int WIDTH = 8 * sizeof(T);
    for (uint32_t i = 0; i < count; i += 4) {
        const Pair lows[] = {low.GetValue(i), low.GetValue(i + 1), low.GetValue(i + 2), low.GetValue(i + 3)};
        const Pair highs[] = {high.GetValue(i), high.GetValue(i + 1), high.GetValue(i + 2), high.GetValue(i + 3)};
        result.SetValue(i, highs[0] << WIDTH | lows[0]);
        result.SetValue(i + 1, highs[1] << WIDTH | lows[1]);
        result.SetValue(i + 2, highs[2] << WIDTH | lows[2]);
        result.SetValue(i + 3, highs[3] << WIDTH | lows[3]);
    }
    ys.Store(0, result);
    as.Free(low);
    bs.Free(high);
}

__global__ __aicore__ void histogram(GM_ADDR x, GM_ADDR y, uint32_t count, int32_t bins, float low, float high) {
    TPipe pipe;
    In<float> xs(pipe, x, count);
    Out<int32_t> ys(pipe, y, bins);
    auto counts = ys.Blank();
    Duplicate(counts, 0, bins);
    auto values = xs.Load(0);
    const float span = high - low;
    for (uint32_t i = 0; i < count; i++) {
        const float value = values.GetValue(i);
        if (low <= value && value <= high) {
            int32_t bin = (value - low) * bins / span;
            bin -= bin == bins;
            counts.SetValue(bin, counts.GetValue(bin) + 1);
        }
    }
    ys.Store(0, counts);
    xs.Free(values);
}

// Takes this core's rows one by one.
template <typename Step> __aicore__ void EachRow(uint32_t rows, In<half>& xs, Out<half>& ys, Step step) {
    const uint32_t core = GetBlockIdx(), share = rows / GetBlockNum(), extra = rows % GetBlockNum();
    const uint32_t first = core * share + (core < extra ? core : extra), end = first + share + (core < extra);
    for (uint32_t row = first; row < end; row++) {
        auto source = xs.Load(row * xs.count), result = ys.Blank();
        step(result, source);
        xs.Free(source);
        ys.Store(row * ys.count, result);
    }
}

__global__ __aicore__ void row_sum(GM_ADDR x, GM_ADDR y, uint32_t rows, uint32_t width) {
    TPipe pipe;
    In<half> xs(pipe, x, width);
    Out<half> ys(pipe, y, 1);
    auto work = Scratch<half>(pipe, width);
    EachRow(rows, xs, ys, [&](auto sum, auto row) { ReduceSum(sum, row, work, width); });
}

__global__ __aicore__ void row_fill(GM_ADDR x, GM_ADDR y, uint32_t rows, uint32_t width) {
    TPipe pipe;
    In<half> xs(pipe, x, 1);
    Out<half> ys(pipe, y, width);
    EachRow(rows, xs, ys, [&](auto row, auto value) { Duplicate(row, value.GetValue(0), width); });
}

#define ORDERED(call) call, PipeBarrier<PIPE_V>()

// Scales each row to length 1, and stores the index of each element's nearest level in four bits, with the length.
__global__ __aicore__ void quantise(GM_ADDR x, GM_ADDR level, GM_ADDR y, uint32_t rows, uint32_t share,
                                    uint32_t batch) {
    constexpr uint32_t WIDTH = 512, SLOT = 320, LEVELS = 16, MOST_ROWS = 12;
    TPipe pipe;
    In<float> xs(pipe, x, batch * WIDTH, 1);
    Out<uint8_t> ys(pipe, y, batch * SLOT, 1);
    auto plane = [&] { return Scratch<float>(pipe, batch * WIDTH); };
    auto unit = plane(), index = plane(), squares = plane(), step = plane(), ones = plane();
    auto narrow = Scratch<half>(pipe, batch * WIDTH);
    auto mask = Scratch<uint8_t>(pipe, batch * WIDTH / 8);
    auto work = Scratch<float>(pipe, WIDTH), sums = Scratch<float>(pipe, 16 * batch),
         levels = Scratch<float>(pipe, LEVELS);
    GlobalTensor<float> given;
    given.SetGlobalBuffer((__gm__ float*)level);
    DataCopy(levels, given, LEVELS);
    PipeBarrier<PIPE_ALL>();
    float borders[LEVELS - 1], lengths[MOST_ROWS];
    for (uint32_t k = 0; k < LEVELS - 1; k++) {
        borders[k] = 0.5f * (levels.GetValue(k) + levels.GetValue(k + 1));
    }
    ORDERED(Duplicate(ones, 1.0f, batch * WIDTH));
    const uint32_t first = GetBlockIdx() * share, end = first + share < rows ? first + share : rows;
    for (uint32_t top = first; top < end; top += batch) {
        const uint32_t height = top + batch < end ? batch : end - top, count = height * WIDTH;
        xs.count = count;
        ys.count = height * SLOT;
        auto source = xs.Load(top * WIDTH);
        auto slots = ys.Blank();
        ORDERED(Duplicate(slots.ReinterpretCast<half>(), half(0), ys.count / 2));
        ORDERED(Mul(squares, source, source, count));
        for (uint32_t row = 0; row < height; row++) {
            ReduceSum(sums[16 * row], squares[row * WIDTH], work, WIDTH);
        }
        Await<HardEvent::V_S>();
        for (uint32_t row = 0; row < height; row++) {
            lengths[row] = sqrt(sums.GetValue(16 * row) + 1e-16f);
            Muls(unit[row * WIDTH], source[row * WIDTH], 1 / lengths[row], WIDTH);
        }
        PipeBarrier<PIPE_V>();
        ORDERED(Duplicate(index, 0.0f, count));
        for (float border : borders) {
            ORDERED(CompareScalar(mask, unit, border, CMPMODE::GE, count));
            ORDERED(Select(step, mask, ones, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, count));
            ORDERED(Add(index, index, step, count));
        }
        ORDERED(CompareScalar(mask, index, 8.0f, CMPMODE::LT, count));
        ORDERED(Adds(step, index, -16.0f, count));
        ORDERED(Select(squares, mask, index, step, SELMODE::VSEL_TENSOR_TENSOR_MODE, count));
        ORDERED(Cast(narrow, squares, RoundMode::CAST_RINT, count));
        for (uint32_t row = 0; row < height; row++) {
            Cast(slots[row * SLOT].ReinterpretCast<int4b_t>(), narrow[row * WIDTH], RoundMode::CAST_RINT, WIDTH);
        }
        Await<HardEvent::V_S>();
        for (uint32_t row = 0; row < height; row++) {
            slots[row * SLOT + WIDTH / 2].ReinterpretCast<half>().SetValue(0, half(lengths[row]));
        }
        xs.Free(source);
        ys.Store(top * SLOT, slots);
    }
}
