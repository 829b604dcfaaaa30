#pragma once

#include <memory>
#include <string>
#include <vector>

#include "plait/deploy/row_graph.h"
#include "plait/io/value.h"
#include "plait/nn/layer.h"

namespace plait::deploy {

// A recorded model as data: its operations in a document, and its constants as variables. It holds no code,
// and runs only operations that have a rule. docs/formats.md specifies the document.
class StoredGraph final : public nn::Module {
 public:
  // Its variables have no values yet. `file` names the document in errors.
  StoredGraph(io::Value document, const std::string& file);
  StoredGraph(const StoredGraph&) = delete;
  StoredGraph& operator=(const StoredGraph&) = delete;
  ~StoredGraph() override;

  // With copies of the model's constants. Those among `known` keep their names.
  static std::shared_ptr<StoredGraph> of(const RowGraph& model, const NamedTensors& known);

  const io::Value& document() const { return document_; }

  // Calls the operations again. Throws if they do not fit the arguments, or each other.
  Tensors operator()(const Arguments& arguments) const;

 private:
  struct Program;

  io::Value document_;
  std::vector<nn::VariablePtr> constants_;
  std::unique_ptr<const Program> program_;
};

}  // namespace plait::deploy
