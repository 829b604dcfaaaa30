// The parts of plait.nn that are C++. The Python classes own these, and so the tree of modules stays in sight
// of the garbage collector.

#include "plait/core/format.h"
#include "plait/core/level.h"
#include "plait/core/load_state.h"
#include "plait/core/strided.h"
#include "plait/nn/attention.h"
#include "plait/nn/basic.h"
#include "plait/nn/batch_norm.h"
#include "plait/nn/convolution.h"
#include "plait/nn/crf.h"
#include "plait/nn/key_count.h"
#include "plait/nn/lookahead.h"
#include "plait/nn/positions.h"
#include "plait/nn/recurrence.h"
#include "plait/nn/recurrent.h"
#include "plait/nn/sampled.h"
#include "plait/nn/spelling.h"
#include "plait/ops/views.h"
#include "python/native/activation.h"
#include "python/native/define.h"
#include "python/native/layer.h"
#include "python/native/selection.h"
#include "python/native/sparse.h"

namespace plait::python {

using std::optional;

struct Variable {
  nn::VariablePtr pointer;
  // Neither a running statistic nor a frozen parameter is learned, but only the latter can be again.
  bool is_statistic = !pointer->learned && pointer->role == Role::other;
};

using Recorder = decltype(nn::Observation::record);
// The values that a layer observed, and what folds them into its running statistics.
using Observations = std::vector<std::tuple<Recorder, Tensors>>;

PLAIT_CONVERT_CLASS(Variable, "plait._core.nn.Variable");
PLAIT_CONVERT_CLASS(Recorder, "plait._core.nn.Recorder");

namespace {

template <class T, class... Settings>
Layer make(Settings... settings) {
  return {std::make_shared<T>(std::move(settings)...)};
}

nn::Initializer initializer_of(const Callback& callback) {
  return [callback](const Tensor& key, const Shape& shape, DType dtype) {
    Tensor value = callback.call<Tensor>(key, shape, dtype);
    if (value.shape() != shape) {
      fail("build: expected the initializer to give the shape {}, got {}", to_string(shape),
           to_string(value.shape()));
    }
    return value;
  };
}

std::vector<nn::VariablePtr> pointers_of(const std::vector<Variable>& variables) {
  std::vector<nn::VariablePtr> pointers;
  for (const Variable& variable : variables) pointers.push_back(variable.pointer);
  return pointers;
}

class PythonCell final : public nn::Cell {
 public:
  PythonCell(std::vector<int64_t> widths, const std::vector<Variable>& variables, Callback prepare,
             Callback step)
      : widths_(std::move(widths)), prepare_(std::move(prepare)), step_(std::move(step)) {
    for (const Variable& variable : variables) variables_.push_back({"", variable.pointer});
  }

  std::vector<nn::NamedVariable> variables() const override { return variables_; }
  std::vector<int64_t> state_widths() const override { return widths_; }
  Tensor prepare(const Tensor& x, nn::Context& context) const override {
    return call(prepare_, {x}, context).at(0);
  }
  Tensors step(const Tensor& x, const Tensors& state, nn::Context& context) const override {
    Tensors inputs = state;
    inputs.insert(inputs.begin(), x);
    return call(step_, inputs, context);
  }

 private:
  static Tensors call(const Callback& method, const Tensors& inputs, nn::Context& context) {
    const auto [results, keys_made, observations] = method.call<std::tuple<Tensors, int64_t, Observations>>(
        inputs, context.building() ? optional(context.dtype()) : std::nullopt, context.training(),
        context.key(), context.key() ? nn::KeyCount::total(context) : Tensor());
    for (int64_t made = 0; made < keys_made; ++made) context.next_key();
    for (const auto& [record, values] : observations) context.observe({values, record});
    return results;
  }

  std::vector<int64_t> widths_;
  std::vector<nn::NamedVariable> variables_;
  Callback prepare_;
  Callback step_;
};

void define_variable(const Scope& scope) {
  const Scope recorder =
      scope.add_class<Recorder>("Recorder", "Folds observed values into running statistics.");
  recorder.def("update_statistics(self, values)", "", [](const Recorder& record, const Tensors& values) {
    require_no_transform("update_statistics");
    record(values);
  });

  const Scope variable = scope.add_class<Variable>("Variable", "A tensor that a layer owns.");
  variable.init("__init__(self, learned, role='other')", "", [](bool learned, Role role) {
    return Variable{std::make_shared<nn::Variable>(nn::Variable{{}, learned, role}), !learned};
  });
  variable.property("role(self) -> plait._types.Role", "",
                    [](const Variable& v) { return to_python(v.pointer->role); });
  variable.property("frozen(self) -> bool", "",
                    [](const Variable& v) { return to_python(!v.pointer->learned && !v.is_statistic); });
  variable.def("set_frozen(self, frozen) -> None", "It leaves a running statistic as it is.",
               [](const Variable& v, bool frozen) -> nb::object {
                 require_no_transform(frozen ? "freeze" : "unfreeze");
                 v.pointer->learned = !frozen && !v.is_statistic;
                 return nb::none();
               });
  scope.def("select(caller, variables, names, roles)", "The names of the variables that a selection takes.",
            [](const std::string& caller, const NamedRoles& variables, const Argument& names,
               const Argument& roles) {
              const Selection selection = selection_of(caller, names.value, roles.value);
              selection.require_names_among(caller, variables);
              std::vector<std::string> taken;
              for (const auto& [name, role] : variables) {
                if (selection.takes(name, role)) taken.push_back(name);
              }
              return taken;
            });
  variable.property("learned(self) -> bool", "",
                    [](const Variable& v) { return to_python(v.pointer->learned); });
  variable.property("identity(self) -> int", "Equal for handles on one variable.", [](const Variable& v) {
    return to_python(uint64_t{reinterpret_cast<uintptr_t>(v.pointer.get())});
  });
  variable.property("value(self) -> plait._core.Tensor | None",
                    "What layers read now; None until it is built.", [](const Variable& v) {
                      return to_python(v.pointer->value ? nn::Substitution::current(v.pointer) : Tensor());
                    });
  variable.def("initialize(self, value) -> None", "Makes `value` its own tensor, unless it has one.",
               [](const Variable& v, const Tensor& value) -> nb::object {
                 require_no_transform("Variable");
                 if (!v.pointer->value) v.pointer->value = value;
                 return nb::none();
               });
  variable.def("move_to(self, device) -> None", "", [](const Variable& v, Device device) -> nb::object {
    v.pointer->move_to(device);
    return nb::none();
  });
  variable.def("assigner(self)", "What overwrites the value with an observed one.", [](const Variable& v) {
    return Recorder([pointer = v.pointer](const Tensors& values) {
      load_state_into("variable", {{"the value", pointer->value}}, {{"the value", values.at(0)}});
    });
  });
  scope.def("substitute(variables, values, function)", "Calls `function` while layers read other values.",
            [](const std::vector<Variable>& variables, const Tensors& values, const Callback& function) {
              const nn::Substitution substitution(pointers_of(variables), values);
              return function.call<nb::object>();
            });
  scope.def("load_state(own, state)", "Overwrites a model's tensors.",
            [](const NamedTensors& own, const NamedTensors& state) { load_state_into("model", own, state); });
  scope.def("glorot_uniform(key, shape, dtype)", "", [](const Tensor& key, const Shape& shape, DType dtype) {
    return nn::glorot_uniform()(key, shape, dtype);
  });
}

// `earlier` counts the keys that the Python context has made so far.
nb::object lend(bool training, const optional<Tensor>& key, const optional<Tensor>& earlier,
                const optional<DType>& building, const Callback& function) {
  const Tensor given = key.value_or(Tensor());
  const Context lent{std::make_shared<nn::Context>(
      building ? nn::Context::for_building(given, *building)
               : nn::Context(training ? nn::Mode::training : nn::Mode::inference, given))};
  optional<nn::KeyCount> count;
  if (earlier) count.emplace(*lent.pointer, *earlier);
  const auto result = function.call<nb::object>(lent);
  Observations observations;
  for (const auto& [values, record] : lent.pointer->observations()) observations.emplace_back(record, values);
  return to_python(std::tuple(result, lent.pointer->keys_made(), observations));
}

// One lasts for a single call of a built-in layer, so no two threads ever share it.
void define_context(const Scope& scope) {
  const Scope context = scope.add_class<Context>("Context", "What one call of a built-in layer gets.");
  scope.def(
      "lend(training, key, earlier, building, function)",
      "Calls `function` with a context. Gives its result, the number of keys made, and the observations.",
      lend);
  context.def("next_key(self)", "", [](const Context& own) { return own.pointer->next_key(); });
  context.def(
      "read(self, variable, shape, initializer)", "",
      [](const Context& own, const Variable& variable, const Shape& shape, const Callback& initializer) {
        return own.pointer->read(variable.pointer, shape, initializer_of(initializer));
      });
}

template <class... RowWise>
Tensor call_on_tensor(const nn::Layer& layer, const Tensor& x, nn::Context& context) {
  Tensor result;
  const auto try_as = [&](const auto* known) { result = known != nullptr ? (*known)(x, context) : result; };
  (try_as(dynamic_cast<const RowWise*>(&layer)), ...);
  if (!result) fail<TypeError>("expected a Ragged, got a tensor of {}", to_string(x.spec()));
  return result;
}

void define_layer(const Scope& scope) {
  const Scope layer = scope.add_class<Layer>("Layer", "A built-in layer.");
  layer.def("call(self, x, context)", "",
            [](const Layer& own, const Rows& x, const Context& context) -> Rows {
              if (const auto* ragged = std::get_if<Ragged>(&x))
                return (*own.pointer)(*ragged, *context.pointer);
              return call_on_tensor<nn::Dense, nn::LayerNorm, nn::Dropout, nn::SampledOutput>(
                  *own.pointer, std::get<Tensor>(x), *context.pointer);
            });
  layer.def("call_sparse(self, x, context)", "For an Embedding or a Dense.",
            [](const Layer& own, const sparse::Matrix& x, const Context& context) {
              const auto* table = dynamic_cast<const nn::Embedding*>(own.pointer.get());
              if (table != nullptr) return (*table)(x, *context.pointer);
              return (*as<nn::Dense>(own, "only Embedding and Dense take a sparse matrix"))(x,
                                                                                            *context.pointer);
            });
  layer.def("attend(self, x, memory, context)", "For a CrossAttention.",
            [](const Layer& own, const Ragged& x, const Ragged& memory, const Context& context) {
              return (*as<nn::CrossAttention>(own, "attend: expected a CrossAttention"))(x, memory,
                                                                                         *context.pointer);
            });
  layer.def("normalize_sum(self, x, residual, context)", "For a LayerNorm.",
            [](const Layer& own, const Rows& x, const Rows& residual, const Context& context) {
              const auto norm = as<nn::LayerNorm>(own, "normalize_sum: expected a LayerNorm");
              if (x.index() != residual.index())
                fail<TypeError>("LayerNorm: expected x and the residual to be two batches or two tensors");
              return std::visit(
                  [&]<class Kind>(const Kind& rows) {
                    return Rows((*norm)(rows, std::get<Kind>(residual), *context.pointer));
                  },
                  x);
            });
  layer.def("loss(self, hidden, true_classes, context)", "For a sampled output.",
            [](const Layer& own, const Tensor& hidden, const Tensor& classes, const Context& context) {
              return as<nn::SampledOutput>(own, "loss: expected a sampled output")
                  ->loss(hidden, classes, *context.pointer);
            });
  layer.def("top_k(self, hidden, k, context)", "For a sampled output.",
            [](const Layer& own, const Tensor& hidden, int64_t k, const Context& context) {
              const TopK best = as<nn::SampledOutput>(own, "top_k: expected a sampled output")
                                    ->top_k(hidden, k, *context.pointer);
              return std::tuple(best.values, best.indices);
            });
  layer.def("variables(self)", "", [](const Layer& own) {
    std::vector<std::tuple<std::string, Variable>> all;
    for (const auto& [name, variable] : own.pointer->variables()) all.emplace_back(name, Variable{variable});
    return all;
  });
  layer.def("transitions(self, context)", "For a CRF.", [](const Layer& own, const Context& context) {
    return as<nn::CRF>(own, "transitions: expected a CRF")->transitions(*context.pointer);
  });
}

void define_layer_types(const Scope& scope) {
  scope.def("Embedding(vocabulary_size, width, initializer)", "",
            [](int64_t size, int64_t width, const Callback& initializer) {
              return make<nn::Embedding>(size, width, initializer_of(initializer));
            });
  scope.def("Dense(width, activation, bias)", "", make<nn::Dense, int64_t, nn::Activation, bool>);
  scope.def("LayerNorm(epsilon)", "", make<nn::LayerNorm, double>);
  scope.def("BatchNorm(time_constant, epsilon, corpus)", "",
            [](double time_constant, double epsilon, bool corpus) {
              return make<nn::BatchNorm>(nn::BatchNormOptions{time_constant, epsilon, corpus});
            });
  scope.def("Dropout(rate)", "", make<nn::Dropout, double>);
  scope.def("Stabilizer()", "", make<nn::Stabilizer>);
  scope.def("Lookahead()", "", make<nn::Lookahead>);
  scope.def("Positions(learned)", "", make<nn::Positions, int64_t>);
  scope.def("Spelling(characters, width, character_width, window)", "",
            make<nn::Spelling, int64_t, int64_t, int64_t, int64_t>);
  scope.def("First()", "", make<nn::First>);
  scope.def("Last()", "", make<nn::Last>);
  scope.def("MaxPool()", "", make<nn::MaxPool>);
  scope.def("MeanPool()", "", make<nn::MeanPool>);
  scope.def("Conv1d(width, size, activation, causal)", "",
            make<nn::Conv1d, int64_t, int64_t, nn::Activation, bool>);
  scope.def("SelfAttention(width, heads, causal, dropout)", "",
            make<nn::SelfAttention, int64_t, int64_t, bool, double>);
  scope.def("CrossAttention(width, heads, dropout)", "", make<nn::CrossAttention, int64_t, int64_t, double>);
  scope.def("LSTM(width, initial_state, backwards, peepholes, self_stabilize, cell_width)", "",
            [](int64_t width, double initial_state, bool backwards, bool peepholes, bool self_stabilize,
               int64_t cell_width) {
              return make<nn::LSTM>(
                  width, nn::LstmOptions{initial_state, backwards, peepholes, self_stabilize, cell_width});
            });
  scope.def("Bidirectional(forward, backward)", "", [](const Layer& forward, const Layer& backward) {
    constexpr std::string_view kExpected = "Bidirectional: expected two LSTMs";
    return make<nn::Bidirectional>(as<nn::LSTM>(forward, kExpected), as<nn::LSTM>(backward, kExpected));
  });
  scope.def("GRU(width, initial_state, backwards)", "",
            [](int64_t width, double initial_state, bool backwards) {
              return make<nn::GRU>(width, nn::RecurrenceOptions{backwards, initial_state});
            });
  scope.def(
      "Recurrence(state_widths, variables, prepare, step, initial_state, backwards, compiled)", "",
      [](const std::vector<int64_t>& widths, const std::vector<Variable>& variables, const Callback& prepare,
         const Callback& step, double initial_state, bool backwards, bool compiled) {
        return make<nn::Recurrence>(std::make_shared<PythonCell>(widths, variables, prepare, step),
                                    nn::RecurrenceOptions{backwards, initial_state, compiled});
      });
  scope.def("SampledSoftmax(sampler)", "", make<nn::SampledSoftmax, sampling::Sampler>);
  scope.def("NCE(sampler)", "", make<nn::NCE, sampling::Sampler>);
  scope.def("CRF(tags, allowed)", "", [](int64_t tags, const optional<Tensor>& allowed) {
    return make<nn::CRF>(tags, allowed ? copy(*allowed) : Tensor());
  });
}

}  // namespace

void define_nn(const Scope& nn) {
  define_variable(nn);
  define_context(nn);
  define_layer(nn);
  define_layer_types(nn);
}

}  // namespace plait::python
