// Optimizers, files and minibatches.

#include "plait/core/format.h"
#include "plait/data/minibatches.h"
#include "plait/io/ctf.h"
#include "plait/io/safetensors.h"
#include "plait/io/word_list.h"
#include "plait/ops/views.h"
#include "plait/optim/optimizer.h"
#include "python/native/define.h"
#include "python/native/selection.h"

namespace plait::python {
namespace {

// `minibatches` refers to `sequences`, which here hold only their offsets.
struct Dealer {
  std::shared_ptr<const data::Sequences> sequences;
  data::Minibatches minibatches;
};

}  // namespace

using Optimizer = Shared<optim::Optimizer>;
using Minibatches = Shared<Dealer>;

PLAIT_CONVERT_CLASS(Optimizer, "plait._core.optim.Optimizer");
PLAIT_CONVERT_CLASS(optim::Schedule, "plait._core.optim.Schedule");
PLAIT_CONVERT_CLASS(Minibatches, "plait._core.data.Minibatches");

template <>
struct Convert<optim::Group> {
  static Hints hints() { return {"plait.optim.Group", ""}; }
  static optim::Group from(const Argument& argument) {
    const nb::tuple items = items_of_tuple(argument, 4);
    return {selection_of(argument.function, items[0], items[1]),
            from_python<std::optional<double>>({items[2], argument.function, "rate_factor"}),
            from_python<std::optional<double>>({items[3], argument.function, "weight_decay"})};
  }
};

template <>
struct Convert<optim::StepOptions> {
  static Hints hints() { return {"tuple[object, ...]", ""}; }
  static optim::StepOptions from(const Argument& argument) {
    const nb::tuple items = items_of_tuple(argument, 6);
    const Callback schedule({items[0], argument.function, "schedule"});
    return {[schedule](int64_t step) { return schedule.call<double>(step); },
            from_python<double>({items[1], argument.function, "max_norm"}),
            from_python<double>({items[2], argument.function, "average_decay"}),
            from_python<bool>({items[3], argument.function, "lazy"}),
            from_python<std::vector<optim::Group>>({items[4], argument.function, "groups"}),
            from_python<NamedRoles>({items[5], argument.function, "roles"})};
  }
};

namespace {

template <class T, class Options, class... Settings>
Optimizer make_optimizer(const NamedTensors& parameters, const optim::StepOptions& step,
                         Settings... settings) {
  return {std::make_shared<T>(parameters, Options{settings...}, step)};
}

Ragged stream_as_batch(const io::CtfStream& stream) {
  const Layout layout = Layout::from_offsets(asarray(stream.sequence_offsets));
  if (stream.spec.kind == io::StreamKind::one_hot)
    return {astype(asarray(stream.indices), DType::int64), layout};
  const Tensor rows = Tensor::empty({{stream.samples(), stream.spec.width}});
  auto* next = rows.mutable_data<float>();
  for (int64_t sample = 0; sample < stream.samples(); ++sample)
    next = std::ranges::copy(stream.expand(sample), next).out;
  return {rows, layout};
}

std::vector<Ragged> read_streams(const Path& path,
                                 const std::vector<std::tuple<std::string, std::string, int64_t>>& streams) {
  std::vector<io::StreamSpec> specs;
  for (const auto& [name, kind, width] : streams) {
    if (width < 1) fail("read_ctf: expected the width of {} to be at least 1, got {}", name, width);
    using enum io::StreamKind;
    specs.push_back({name, kind == "ids" ? one_hot : kind == "sparse" ? sparse : dense, width});
  }
  std::vector<Ragged> batches;
  for (const io::CtfStream& stream : io::read_ctf(path.bytes, specs).streams)
    batches.push_back(stream_as_batch(stream));
  return batches;
}

}  // namespace

void define_optim(const Scope& scope) {
  const Scope schedule =
      scope.add_class<optim::Schedule>("Schedule", "The factor on the learning rate at each step.");
  schedule.def("__call__(self, step)", "",
               [](const optim::Schedule& factor, int64_t step) { return factor(step); });
  scope.def("linear_schedule(steps, warmup_steps=0, final_factor=0.0)",
            "Rises in a line to 1 over the warm-up, then falls in a line to `final_factor` at `steps`.",
            optim::linear_schedule);
  scope.def("cosine_schedule(steps, warmup_steps=0, final_factor=0.0)",
            "Rises in a line to 1 over the warm-up, then falls along half a cosine.", optim::cosine_schedule);
  scope.def("exponential_schedule(decay, steps=1)",
            "Shrinks smoothly, by the factor `decay` in every `steps` steps.", optim::exponential_schedule);

  const Scope optimizer = scope.add_class<Optimizer>("Optimizer", "Updates parameters in place.");
  optimizer.def("step(self, gradients, tokens)", "",
                [](const Optimizer& own, const NamedTensors& gradients, int64_t tokens) {
                  own.pointer->step(gradients, tokens);
                });
  optimizer.def("steps(self)", "", [](const Optimizer& own) { return own.pointer->steps(); });
  optimizer.def("learning_rate(self)", "", [](const Optimizer& own) { return own.pointer->learning_rate(); });
  optimizer.def("averages(self)", "",
                [](const Optimizer& own) { return NamedTensors(own.pointer->averages()); });
  optimizer.def("state(self)", "", [](const Optimizer& own) { return own.pointer->state(); });
  optimizer.def("load_state(self, state)", "",
                [](const Optimizer& own, const NamedTensors& state) { own.pointer->load_state(state); });
  scope.def("SGD(parameters, options, learning_rate, momentum, nesterov)", "",
            make_optimizer<optim::SGD, optim::SGDOptions, double, double, bool>);
  scope.def("Adam(parameters, options, learning_rate, beta1, beta2, epsilon)", "",
            make_optimizer<optim::Adam, optim::AdamOptions, double, double, double, double>);
  scope.def("AdamW(parameters, options, learning_rate, beta1, beta2, epsilon, weight_decay)", "",
            make_optimizer<optim::AdamW, optim::AdamWOptions, double, double, double, double, double>);
  scope.def(
      "FSAdagrad(parameters, options, learning_rate, momentum, momentum_tokens, variance_time_constant, "
      "clip)",
      "", make_optimizer<optim::FSAdagrad, optim::FSAdagradOptions, double, double, double, double, double>);
}

void define_data(const Scope& scope) {
  scope.def("read_ctf(path, streams)", "A batch for each stream's name, kind and width.", read_streams);
  scope.def(
      "read_word_list(path)", "The name on each line of a file. Its id is its place in the list.",
      [](const Path& path) { return std::vector<std::string>(io::read_word_list(path.bytes).names()); });
  scope.def("to_safetensors(tensors) -> bytes", "", [](const NamedTensors& tensors) -> nb::object {
    const std::string bytes = io::to_safetensors(tensors);
    return nb::bytes(bytes.data(), bytes.size());
  });
  scope.def("write_safetensors(path, tensors, float32_as='float32')",
            "Write a safetensors file, with float32 tensors as they are, or rounded to 'float16' or "
            "'bfloat16'. An old file stays whole until the new one is.",
            [](const Path& path, const NamedTensors& tensors, const std::string& float32_as) {
              io::write_safetensors(path.bytes, tensors, number_format(float32_as));
            });
  scope.def("read_safetensors(path)", "", [](const Path& path) { return io::read_safetensors(path.bytes); });
  scope.def("parse_safetensors(contents: bytes, file)", "", [](const Argument& contents, const Path& file) {
    if (!PyBytes_Check(contents.value.ptr())) contents.reject("bytes");
    const auto bytes = nb::borrow<nb::bytes>(contents.value);
    return io::parse_safetensors({bytes.c_str(), bytes.size()}, file.bytes);
  });

  const Scope minibatches =
      scope.add_class<Minibatches>("Minibatches", "Deals out the numbers of sequences.");
  minibatches.init(
      "__init__(self, layout, size, epoch_tokens, key)", "",
      [](const Layout& layout, int64_t size, int64_t epoch_tokens, const std::optional<Tensor>& key) {
        const auto sequences = std::make_shared<const data::Sequences>(
            data::Sequences{.offsets = layout.offsets().to_vector<int64_t>()});
        const data::MinibatchOptions options{size, epoch_tokens, key ? copy(*key) : Tensor()};
        return Minibatches{std::make_shared<Dealer>(Dealer{sequences, {*sequences, options}})};
      });
  // These keep the GIL, which guards the dealer's place.
  minibatches.def("successor(self) -> plait._core.data.Minibatches",
                  "A dealer of its own for the next epoch.", [](const Minibatches& own) -> nb::object {
                    const Minibatches next{std::make_shared<Dealer>(*own.pointer)};
                    next.pointer->minibatches.start_epoch();
                    return to_python(next);
                  });
  minibatches.def("next(self) -> list[int] | None", "None at the end of an epoch.",
                  [](const Minibatches& own) -> nb::object {
                    data::Minibatch minibatch;
                    return own.pointer->minibatches.next(minibatch) ? to_python(minibatch.sequences)
                                                                    : nb::none();
                  });
}

}  // namespace plait::python
