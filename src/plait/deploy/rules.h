#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "plait/core/role.h"
#include "plait/ops/lstm.h"
#include "plait/transforms/scan.h"

// The operations that a served model may hold. A new one takes a row in rules.cpp, and one in
// onnx_operations.cpp.
namespace plait::deploy {

// An operation with its arguments. They may come from a file, so all that reads them checks them.
struct Call {
  std::string_view name;
  Attributes attributes;
  Tensors inputs;
  std::span<const Layout> layouts;  // those whose offsets may be among the inputs
  const ScanStep* step = nullptr;   // of a scan

  double number(std::string_view attribute) const;
  int64_t integer(std::string_view attribute) const;
  std::vector<int64_t> integers(std::string_view attribute) const;
  int axis() const;
  // Undefined if there are fewer inputs.
  Tensor optional(size_t input) const { return input < inputs.size() ? inputs[input] : Tensor(); }
  const Layout& layout(size_t input) const;
  // The first two inputs.
  Ragged ragged() const { return {inputs[0], layout(1)}; }
};

struct Rule {
  std::string_view name;
  // A letter for each input: r for rows, l for a layout, a for rows or a constant, and c, t or w for a
  // constant, a table or a weight. Those after a '?' may be left out, and a '*' repeats the last.
  std::string_view operands;
  // Calls the public function again.
  Tensors (*apply)(const Call& call);

  // '\0' past the last.
  char operand(size_t input) const;
  Role role(size_t input) const;
  // Whether a row of a result depends on other rows of its sequence.
  bool mixes_rows() const { return operands.find('l') != std::string_view::npos; }
};

// Throws, and names the operation, if there is none.
const Rule& rule_for(std::string_view operation);

// The check of a serving Recorder: the operation has a rule, and keeps the sequences of a batch apart.
void require_rule(const Operation& operation, Inputs inputs, const Specs& results);

Tensors apply(const Call& call);

// Those of a call of "lstm".
std::vector<LstmPass> lstm_passes(const Call& call);

}  // namespace plait::deploy
