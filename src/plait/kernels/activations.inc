// The activations of a linear layer and their derivatives. It is included as formulas.inc is, and after it.

template <class M, Activation kActivation>
PLAIT_INLINE Value<M> activated(Value<M> x) {
  if constexpr (kActivation == Activation::none) return x;
  if constexpr (kActivation == Activation::relu) return evaluate<M, Formula::relu>(x);
  if constexpr (kActivation == Activation::tanh) return evaluate<M, Formula::tanh>(x);
  if constexpr (kActivation == Activation::sigmoid) return evaluate<M, Formula::sigmoid>(x);
  if constexpr (kActivation == Activation::gelu) return x * evaluate<M, Formula::normal_cdf>(x);
}

template <class M>
PLAIT_INLINE Value<M> gelu_slope(Value<M> x) {
  const Value<M> density = M::exp(x * x * M::constant(-0.5)) * M::constant(0.39894228040143267794);
  return M::fma(x, density, evaluate<M, Formula::normal_cdf>(x));
}

// The gradient before an activation. `saved` is GELU's slope, or else the activation's result.
template <class M, Activation kActivation>
PLAIT_INLINE Value<M> pulled_back(Value<M> saved, Value<M> gradient) {
  const Value<M> zero = M::constant(0);
  const Value<M> one = M::constant(1);
  if constexpr (kActivation == Activation::none) return gradient;
  if constexpr (kActivation == Activation::relu) return M::select(saved <= zero, zero, gradient);
  if constexpr (kActivation == Activation::tanh) return gradient * (one - saved * saved);
  if constexpr (kActivation == Activation::sigmoid) return gradient * (saved * (one - saved));
  if constexpr (kActivation == Activation::gelu) return gradient * saved;
}

// Calls `body.template operator()<activation>()`. With no default, a new activation that is missing here
// does not compile.
template <class Body>
PLAIT_INLINE void visit_activation(Activation activation, const Body& body) {
  switch (activation) {
    case Activation::none:
      return body.template operator()<Activation::none>();
    case Activation::relu:
      return body.template operator()<Activation::relu>();
    case Activation::tanh:
      return body.template operator()<Activation::tanh>();
    case Activation::sigmoid:
      return body.template operator()<Activation::sigmoid>();
    case Activation::gelu:
      return body.template operator()<Activation::gelu>();
  }
}
