#include "plait/kernels/cpu/lstm_cell.h"

#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/kernels/cpu/lstm_cell.cpp"
#include <hwy/foreach_target.h>

#include "plait/kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::kernels::HWY_NAMESPACE {
namespace {

template <class T>
struct GateMath : VectorMath<T> {};

// Gates saturate, and need an absolute error near 1e-7, not a relative one. That takes a third of the work.
template <>
struct GateMath<float> : VectorMath<float> {
  // Keeps NaN. Min and Max give their second operand for it on x86, and drop it on Arm.
  static HWY_INLINE Value clamped(Value x, Value limit) {
    if constexpr (HWY_ARCH_X86) return hn::Max(negate(limit), hn::Min(limit, x));
    return select(abs(x) > limit, hn::CopySignToAbs(limit, x), x);
  }
  static HWY_INLINE Value exp(Value x) {
    x = clamped(x, constant(87));
    // Adding 1.5 * 2^23 leaves the nearest whole number in the lowest bits, here with the exponent's bias.
    const Value shifter = constant(0x1.8p23 + 127);
    const Value shifted = fma(x, constant(std::numbers::log2e), shifter);
    const Value rest = fma(shifted - shifter, constant(-std::numbers::ln2), x);
    Value series = constant(1.0 / 720);
    for (const double coefficient : {1.0 / 120, 1.0 / 24, 1.0 / 6, 1.0 / 2, 1.0, 1.0})
      series = fma(series, rest, constant(coefficient));
    return series * hn::BitCast(kTag<float>, hn::ShiftLeft<23>(hn::BitCast(kTag<uint32_t>, shifted)));
  }
  static HWY_INLINE Value tanh(Value x) {
    const Value power = exp(x + x);
    return (power - constant(1)) / (power + constant(1));
  }
};

template <class T, class At>
HWY_INLINE Gates<GateMath<T>> load_gates(At at, const T* row, int64_t width) {
  return {at.load(row), at.load(row + width), at.load(row + 2 * width), at.load(row + 3 * width)};
}

template <class T, class At>
HWY_INLINE void store_gates(At at, const Gates<GateMath<T>>& gates, T* row, int64_t width) {
  at.store(gates.input, row);
  at.store(gates.candidate, row + width);
  at.store(gates.forget, row + 2 * width);
  at.store(gates.output, row + 3 * width);
}

template <class T, class At>
HWY_INLINE Peepholes<GateMath<T>> load_peepholes(At at, const T* rows, int64_t width) {
  return {at.load(rows), at.load(rows + width), at.load(rows + 2 * width)};
}

template <class T, bool kPeepholes, class At, class Token>
HWY_INLINE Gates<GateMath<T>> activated_gates(At at, const Token& token, Vector<T> before) {
  using M = GateMath<T>;
  const Gates<M> x = load_gates(at, token.from_input, token.width);
  const Gates<M> h = load_gates(at, token.from_state, token.width);
  const Gates<M> z = {x.input + h.input, x.candidate + h.candidate, x.forget + h.forget, x.output + h.output};
  return kPeepholes ? activate<M>(z, load_peepholes(at, token.peepholes, token.width), before)
                    : activate<M>(z);
}

template <class T, bool kPeepholes>
void cell_forward(CellForward<T> token) {
  using M = GateMath<T>;
  // Two loops, because one long chain of dependent steps would leave the processor idle.
  for_each_vector<T>(token.width, [&](auto at) PLAIT_VECTOR_LAMBDA {
    const Vector<T> before = at.load(token.cell_before);
    const Gates<M> gates = activated_gates<T, kPeepholes>(at, token, before);
    store_gates(at, gates, token.gates, token.width);
    at.store(next_cell<M>(gates, before), token.cell);
  });
  for_each_vector<T>(token.width, [&](auto at) PLAIT_VECTOR_LAMBDA {
    at.store(at.load(token.gates + 3 * token.width) * M::tanh(at.load(token.cell)), token.hidden);
  });
}

template <bool kPeepholes>
void cell_inference(const CellInference& given) {
  using M = GateMath<float>;
  const CellInference token = given;
  for_each_vector<float>(token.width, [&](auto at) PLAIT_VECTOR_LAMBDA {
    const Vector<float> before = at.load(token.cell_before);
    const Gates<M> gates = activated_gates<float, kPeepholes>(at, token, before);
    at.store(gates.output, token.hidden);
    at.store(next_cell<M>(gates, before), token.cell);
  });
  for_each_vector<float>(token.width, [&](auto at) PLAIT_VECTOR_LAMBDA {
    at.store(at.load(token.hidden) * M::tanh(at.load(token.cell)), token.hidden);
  });
}

template <class T, bool kPeepholes>
void cell_backward(CellBackward<T> token) {
  using M = GateMath<T>;
  for_each_vector<T>(token.width, [&](auto at) PLAIT_VECTOR_LAMBDA {
    const Gates<M> gates = load_gates(at, token.gates, token.width);
    const Vector<T> before = at.load(token.cell_before);
    const Vector<T> cell = at.load(token.cell);
    const Vector<T> d_hidden = at.load(token.d_output) + at.load(token.d_hidden);
    Vector<T> d_cell = at.load(token.d_cell);
    const Gates<M> d_gates = kPeepholes
                                 ? gate_gradients<M>(gates, load_peepholes(at, token.peepholes, token.width),
                                                     before, cell, d_hidden, d_cell)
                                 : gate_gradients<M>(gates, before, cell, d_hidden, d_cell);
    store_gates(at, d_gates, token.d_gates, token.width);
    at.store(d_cell, token.d_cell);
  });
}

template <class T>
LstmCell<T> describe_cell(bool peepholes) {
  if (peepholes) return {cell_forward<T, true>, cell_backward<T, true>};
  return {cell_forward<T, false>, cell_backward<T, false>};
}

}  // namespace
}  // namespace plait::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::kernels {

template <class T>
LstmCell<T> lstm_cell(bool peepholes) {
  return PLAIT_FOR_TARGET(describe_cell<T>)(peepholes);
}

auto lstm_cell_for_inference(bool peepholes) -> void (*)(const CellInference& token) {
  return peepholes ? PLAIT_FOR_TARGET(cell_inference<true>) : PLAIT_FOR_TARGET(cell_inference<false>);
}

template LstmCell<float> lstm_cell(bool);
template LstmCell<double> lstm_cell(bool);

}  // namespace plait::kernels
#endif
