#include "plait/tasks/inference/program.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "plait/core/threads.h"
#include "plait/kernels/cpu/frozen_lstm.h"
#include "plait/ops/views.h"
#include "plait/tasks/inference/instructions.h"

namespace plait::inference {
namespace {

using frozen::Step;
using kernels::Precision;

template <class... Actions>
bool is_one_of(const Step& step) {
  return (std::holds_alternative<Actions>(step.action) || ...);
}

// For each step, whether a token's row reaches the scores of any other token, or of its sequence.
std::vector<bool> reaches_others(const frozen::Graph& graph) {
  std::vector<bool> reaches(graph.steps.size());
  for (size_t index = reaches.size(); index-- > 0;) {
    if (!reaches[index] && !is_one_of<frozen::Window, frozen::Pool, frozen::Recur>(graph.steps[index]))
      continue;
    for (const size_t input : graph.steps[index].inputs) reaches[input] = true;
  }
  return reaches;
}

class Writer {
 public:
  explicit Writer(const Model& model)
      : lexicon_(model.lexicon),
        keys_(word_keys(model)),
        precision_(model.quantized ? Precision::int8 : Precision::float32) {}

  Program write(const frozen::Graph& graph) {
    const std::vector<bool> reaches = reaches_others(graph);
    for (const Step& step : graph.steps) {
      inputs_.clear();
      for (const size_t input : step.inputs) inputs_.push_back(results_[input]);
      reaches_others_ = reaches[results_.size()];
      results_.push_back(std::visit([&](const auto& action) { return write(action, step); }, step.action));
    }
    for (const size_t head : graph.heads) {
      const Slot& scores = results_[head];
      program_.heads.push_back(joined({scores}, scores.level == Level::word ? Level::token : scores.level));
    }
    program_.word_rows = joined(cached_, Level::word);
    return std::move(program_);
  }

 private:
  // The level of slots side by side.
  static Level level_of(const std::vector<Slot>& slots) {
    const auto [lowest, highest] = std::ranges::minmax(slots, {}, &Slot::level);
    return lowest.level == highest.level ? lowest.level : Level::token;
  }

  // Appends `instruction_for(slot)`, for a new slot.
  template <class Make>
  Slot emit(Level level, int64_t width, const Make& instruction_for) {
    int64_t& widths = program_.widths[static_cast<size_t>(level)];
    const Slot slot{level, width, std::exchange(widths, widths + width)};
    (depends_on_word_alone(level) ? program_.for_words : program_.for_tokens)
        .push_back(instruction_for(slot));
    return slot;
  }

  // Gives a word's slot a place in the cache if tokens read it.
  Slot seen_from(Level level, Slot slot) {
    if (slot.level != Level::word || level == Level::word) return slot;
    slot.cached_column = 0;
    for (const Slot& earlier : cached_) {
      if (earlier.widths_before == slot.widths_before) return slot;
      slot.cached_column += earlier.width;
    }
    cached_.push_back(slot);
    return slot;
  }

  Slot joined(std::vector<Slot> parts, Level level) {
    if (parts.size() == 1 && parts[0].level == level) return parts[0];
    int64_t width = 0;
    for (Slot& part : parts) {
      part = seen_from(level, part);
      width += part.width;
    }
    return emit(level, width, [&](Slot y) { return join(parts, y); });
  }

  Slot sum(const Slot& a, const Slot& b) {
    const Level level = level_of({a, b});
    return emit(level, a.width, [&](Slot y) { return add(seen_from(level, a), seen_from(level, b), y); });
  }

  Slot whole_product(const std::vector<Slot>& parts, const Tensor& weight, const Tensor& bias) {
    const Slot x = joined(parts, level_of(parts));
    // What the cache keeps is worked out too seldom to gain from integers.
    const auto packed = std::make_shared<const kernels::FrozenWeight>(
        weight, depends_on_word_alone(x.level) ? Precision::float32 : precision_);
    return emit(x.level, packed->columns(), [&](Slot y) -> Instruction {
      return [x, y, packed, bias](const Call& call) {
        packed->multiply(call.data(x), call.rows(x.level),
                         {call.data(y), y.width, bias ? bias.data<float>() : nullptr});
      };
    });
  }

  // The inputs that depend on the word alone have a product of their own, which the cache keeps.
  Slot product(const Tensor& weight, const Tensor& bias) {
    std::array<std::vector<Slot>, 2> parts;
    std::array<Tensors, 2> weights;
    int64_t row = 0;
    for (const Slot& input : inputs_) {
      const size_t side = input.level == Level::word ? 0 : 1;
      parts[side].push_back(input);
      weights[side].push_back(slice(weight, 0, row, row + input.width));
      row += input.width;
    }
    if (parts[0].empty() || parts[1].empty()) return whole_product(inputs_, weight, bias);
    const Slot of_word = whole_product(parts[0], concatenate(weights[0]), bias);
    return sum(of_word, whole_product(parts[1], concatenate(weights[1]), {}));
  }

  Slot write(const frozen::Lookup& lookup, const Step& step) {
    return emit(step.rows == frozen::Rows::character ? Level::character : Level::word, step.width,
                [&](Slot y) { return look_up(lookup, step.feature, y); });
  }
  Slot write(frozen::Given /*given*/, const Step& step) {
    return emit(Level::token, step.width, read_value_marks);
  }
  Slot write(const frozen::Dense& dense, const Step& /*step*/) { return product(dense.weight, dense.bias); }
  Slot write(frozen::Add /*add*/, const Step& /*step*/) { return sum(inputs_[0], inputs_[1]); }

  template <class Action>
  Slot write(const Action& action, const Step& step) {
    Level level = level_of(inputs_);
    if (level == Level::word && is_one_of<frozen::Window, frozen::Pool>(step)) level = Level::token;
    const Slot x = joined(inputs_, level);
    if (is_one_of<frozen::Pool>(step)) level = level == Level::character ? Level::word : Level::sequence;
    return emit(level, step.width, [&](Slot y) { return apply(action, x, y); });
  }

  struct Pass {
    std::shared_ptr<kernels::FrozenLstm> lstm;
    Slot input;
    int64_t column = 0;
    bool ends_at_unread_marker = false;
  };

  Slot write(const frozen::Recur& recur, const Step& step) {
    std::vector<Pass> passes;
    int64_t column = 0;
    for (const LstmPass& given : recur.passes) {
      const Slot input = seen_from(Level::token, product(given.input_weight, given.bias));
      const auto lstm = std::make_shared<kernels::FrozenLstm>(
          kernels::LstmPass{given.input_weight, given.recurrent_weight, given.bias, given.backwards,
                            given.initial_state, given.peepholes, given.projection},
          precision_, input.level == Level::word ? keys_ : 0);
      const int32_t last_marker = given.backwards ? lexicon_.begin() : lexicon_.end();
      passes.push_back({lstm, input, std::exchange(column, column + lstm->width()),
                        last_marker != data::kNoId && !reaches_others_});
      if (input.level != Level::word) continue;
      program_.openings.emplace_back([lstm, input](const float* begin, const float* end) {
        if (const float* row = lstm->backwards() ? end : begin) lstm->open_with(row + input.cached_column);
      });
    }
    return emit(Level::token, step.width, [&](Slot y) -> Instruction {
      return [passes, y](const Call& call) {
        parallel_for(std::ssize(passes), [&](int64_t index) {
          const Pass& pass = passes[index];
          const auto input_of = [&](int64_t token) { return call.row(pass.input, Level::token, token); };
          pass.lstm->run({.offsets = call.token_offsets,
                          .input_of = input_of,
                          .keys = call.keys,
                          .output = {call.data(y) + pass.column, y.width},
                          .skips_last = pass.ends_at_unread_marker && !call.wants_markers});
        });
      };
    });
  }

  const text::Lexicon& lexicon_;
  int64_t keys_;
  Precision precision_;
  Program program_;
  std::vector<Slot> results_;  // of each step
  std::vector<Slot> cached_;
  // Of the step in hand.
  std::vector<Slot> inputs_;
  bool reaches_others_ = true;
};

}  // namespace

Program write_program(const Model& model) {
  const frozen::Graph graph = freeze(model);
  // Folding would round int8 weights a second time.
  return Writer(model).write(model.quantized ? graph : frozen::with_scales_folded(graph));
}

}  // namespace plait::inference
